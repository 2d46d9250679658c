"""Advice is shown to one person, so it must not spell out a value that points to another."""

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.records import IMAGE_KEY
from cbr_xai.tables.schema import Schema

_DIGITS = 3  # an income of 53,200 is anybody's; one of 53,211 is somebody's
_EXCEPTION = 0.1  # where more of the rows have a category to themselves, as with shops, all stay


def coarsened(schema: Schema, rows: Matrix, up: Mask | bool) -> Matrix:
    """Numbers moved up or down to a few significant digits, of their own or of their range."""
    size = np.fmin(np.abs(rows), schema.span)
    scale = 10.0 ** (_DIGITS - 1 - np.floor(np.log10(np.where(size > 0, size, 1.0))))
    count = (rows * scale).round(6)
    coarse = np.where(up, np.ceil(count), np.floor(count)) / scale
    return np.where((scale < schema.ticks) & ~schema.categorical, schema.snap(coarse), rows)


def privacy_rounded(schema: Schema, x: Vector, rows: Matrix, held: Vector | None = None) -> Matrix:
    """Rows with their changes to ``x`` coarsened: all, or those to one of the sorted ``held``."""
    copied = rows != x
    if held is not None:
        snapped = schema.snap(rows)
        copied &= held[np.searchsorted(held, snapped).clip(max=len(held) - 1)] == snapped
    return np.where(copied, coarsened(schema, rows, rows > x), rows)


def shared_range(schema: Schema, spelt_out: Mask) -> tuple[Vector, Vector]:
    """The range seen, without an extreme number or a category that only one row has.

    The categories of features that the policy has ``spelt_out`` are no secret.
    """
    ends = np.array([schema.low, schema.high])
    lone = np.array([np.count_nonzero(schema.rows == end, axis=0) == 1 for end in ends])
    inward = coarsened(schema, ends, np.array([[True], [False]]))
    low, high = np.where(lone, inward, ends).clip(schema.low, schema.high)
    for n in np.flatnonzero(lone[1] & schema.categorical & ~spelt_out).tolist():
        feature, codes = schema.features[n], schema.rows[:, n]
        if feature.known > 2 and not str(feature.categories[0]).startswith(IMAGE_KEY):
            counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
            if (alone := np.count_nonzero(counts == 1)) < _EXCEPTION * len(codes):
                high[n] -= alone  # the commonest come first
    return low, high
