"""The one distance between coded rows, feature by feature."""

import math

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector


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
    sizes: Matrix = np.abs(rows - x) / span
    np.copyto(sizes, np.sign(sizes), where=categorical)
    unknown = np.isnan(sizes)
    return np.where(unknown, differs(x, rows), sizes) if unknown.any() else sizes


def ranges_of(rows: Matrix) -> Vector:
    """Each column's largest value less its smallest, ignoring missing ones; 0 if it has none."""
    ranges: Vector = np.nan_to_num(np.fmax.reduce(rows) - np.fmin.reduce(rows))
    return ranges
