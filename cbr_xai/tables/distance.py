"""The one distance between coded rows, feature by feature."""

import math

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.kernels import kernel


def differ(a: float, b: float) -> bool:
    """``differs`` for one cell, in kernels."""
    return a != b and not (math.isnan(a) and math.isnan(b))


def differs(x: Vector | Matrix, rows: Matrix) -> Mask:
    """Which cells differ; two missing values are the same."""
    unequal: Mask = rows != x
    missing = np.isnan(x)
    return unequal & ~(missing & np.isnan(rows)) if missing.any() else unequal


def gaps(x: Vector | Matrix, rows: Matrix, span: Vector, categorical: Mask) -> Matrix:
    """Per feature: |change| / range; 1 for another category, or a value on one side only."""
    if not x.shape == rows.shape[-1:] == span.shape:
        x, rows, _ = np.broadcast_arrays(x, rows, span)
    sizes, width = np.empty(rows.shape, np.result_type(x, rows, span)), len(span)
    flat = (own.reshape(-1, width) for own in (x, rows, sizes))
    _gaps(span, categorical, *flat)
    return sizes


def distances(x: Vector | Matrix, rows: Matrix, span: Vector, categorical: Mask) -> Vector:
    """The sums of the gaps."""
    x, rows = np.asarray(x, float), np.asarray(rows, float)
    if (x.shape, rows.shape[1:]) != (span.shape, span.shape):
        return np.asarray(gaps(x, rows, span, categorical).sum(axis=-1))
    totals = np.empty(len(rows))
    _distances(span, categorical, x, rows, totals)
    return totals


def _gap(a: float, b: float, span: float, category: bool) -> float:
    size = abs(b - a) / span
    return 1.0 * differ(a, b) if category or math.isnan(size) else size


@kernel
def _gaps(span: Vector, categorical: Mask, xs: Matrix, rows: Matrix, sizes: Matrix) -> None:
    """``xs`` has one row, or one for each."""
    for r in range(len(rows)):
        for n in range(len(span)):
            sizes[r, n] = _gap(xs[min(r, len(xs) - 1), n], rows[r, n], span[n], categorical[n])


@kernel
def _distances(span: Vector, categorical: Mask, x: Vector, rows: Matrix, totals: Vector) -> None:
    for r in range(len(rows)):
        total = 0.0
        for n in range(len(span)):
            total += _gap(x[n], rows[r, n], span[n], categorical[n])
        totals[r] = total


def ranges_of(rows: Matrix) -> Vector:
    """Each column's largest value less its smallest, ignoring missing ones; 0 if it has none."""
    ranges: Vector = np.nan_to_num(np.fmax.reduce(rows) - np.fmin.reduce(rows))
    return ranges
