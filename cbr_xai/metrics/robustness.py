"""AGREE's robustness: how little an attribution moves on the way to a row of the same outcome."""

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.errors import InputError
from cbr_xai.kernels import kernel
from cbr_xai.metrics.checks import cells, flags, kinds, numbers, scales, sizes, whole_number
from cbr_xai.tables.distance import differ, differs, gaps, ranges_of

SAME_WITHIN = 0.2 * (1 + 1e-9)  # standard deviations; inclusive in spite of rounding


def path(
    x: ArrayLike, anchor: ArrayLike, steps: int = 30, categorical: ArrayLike | None = None
) -> Matrix:
    """Even steps from ``x`` to ``anchor``. Categories and missing values switch half way."""
    start = cells(x, "x", ("d",))
    end = cells(anchor, "anchor", start.shape)
    line = np.linspace(start, end, whole_number(steps, "steps", least=2))
    switched = np.where(np.arange(steps)[:, None] < steps // 2, start, end)
    return np.where(kinds(categorical, len(start)) | np.isnan(end - start), switched, line)


def robustness(
    at_x: ArrayLike, along_path: ArrayLike, ranges: ArrayLike, power: float = 2
) -> float:
    """The area under 1 − (change in attribution) along a path: from 0 to 1, whatever the units.

    ``ranges`` are those of the attributions; a feature whose range is 0 adds no change.
    """
    start = numbers(at_x, "at_x", ("d",))
    later = numbers(along_path, "along_path", ("steps", len(start)))
    scale = sizes(ranges, "ranges", len(start))
    whole_number(len(later), "the number of rows in along_path", least=2)
    if not power > 0:
        raise InputError(f"power must be above 0, not {power!r}.")
    moved = np.minimum(np.abs(later - start) / np.where(scale > 0, scale, np.inf), 1.0)
    return float(np.trapezoid(1 - (moved**power).mean(axis=1)) / (len(later) - 1))


def sfs(
    x: ArrayLike, like_rows: ArrayLike, std: ArrayLike, categorical: ArrayLike | None = None
) -> Matrix:
    """The semi-factual score of each row with each feature as the key, (n, d).

    It is the share of features, the key aside, that match ``x``, plus the move in the key over
    the longest move that way. It is 0 where the key does not move or cannot be compared.
    """
    query = cells(x, "x", ("d",))
    rows = cells(like_rows, "like_rows", ("n", len(query)), empty=True)
    categories = kinds(categorical, len(query))
    return sfs_scores(query, rows, sizes(std, "std", len(query)), categories)


def sfs_scores(x: Vector, rows: Matrix, std: Vector, categorical: Mask) -> Matrix:
    """``sfs`` on arrays that need no checking."""
    scores, within = np.zeros(rows.shape), SAME_WITHIN * std * ~categorical
    _sfs(x, rows, within, categorical, np.zeros((2, len(x))), scores)
    return scores


@kernel
def _sfs(
    x: Vector, rows: Matrix, within: Vector, categorical: Mask, longest: Matrix, scores: Matrix
) -> None:
    for r in range(len(rows)):
        for n in range(len(x)):
            way = int(rows[r, n] > x[n])
            longest[way, n] = np.fmax(longest[way, n], abs(rows[r, n] - x[n]))
    for r in range(len(rows)):
        matches = 0
        for n in range(len(x)):
            matches += _matches(x[n], rows[r, n], within[n])
        for n in range(len(x)):
            reach = abs(rows[r, n] - x[n]) / longest[int(rows[r, n] > x[n]), n]
            if categorical[n]:
                reach = 1.0 * (rows[r, n] != x[n] and not np.isnan(rows[r, n]))
            if reach > 0:
                scores[r, n] = (matches - _matches(x[n], rows[r, n], within[n])) / len(x) + reach


def _matches(own: float, other: float, within: float) -> bool:
    return not differ(own, other) or abs(other - own) <= within


def most_distant_neighbour(
    x: ArrayLike,
    like_rows: ArrayLike,
    std: ArrayLike,
    categorical: ArrayLike | None = None,
    keys: ArrayLike | None = None,
) -> tuple[int, int] | None:
    """The row and key feature with the best ``sfs``; the earlier row wins a tie.

    ``keys`` marks the features that may be the key. None if no row differs in any of them.
    """
    scores = sfs(x, like_rows, std, categorical)
    if keys is not None:
        scores *= flags(keys, "keys", scores.shape[1:])
    return divmod(int(scores.argmax()), scores.shape[1]) if scores.any() else None


def boundary_anchor(
    x: ArrayLike,
    like_rows: ArrayLike,
    unlike_rows: ArrayLike,
    span: ArrayLike,
    categorical: ArrayLike | None = None,
) -> int | None:
    """The like row, other than ``x``, that is nearest to the nearest unlike row of ``x``."""
    query = cells(x, "x", ("d",))
    like = cells(like_rows, "like_rows", ("n", len(query)), empty=True)
    unlike = cells(unlike_rows, "unlike_rows", ("n", len(query)), empty=True)
    scale = scales(span, categorical, len(query))
    others = np.flatnonzero(differs(query, like).any(axis=1))
    if not (len(others) and len(unlike)):
        return None
    across = unlike[gaps(query, unlike, *scale).sum(axis=1).argmin()]
    return int(others[gaps(across, like[others], *scale).sum(axis=1).argmin()])


def realism(rows: ArrayLike, perturbed: ArrayLike, categorical: ArrayLike | None = None) -> float:
    """How far perturbed rows stray from real ones, column by column. 0 is the same distribution.

    Numbers use the Wasserstein distance over the range of ``rows``; categories and the share of
    missing values use total variation.
    """
    real = cells(rows, "rows", ("n", "d"))
    made = cells(perturbed, "perturbed", ("n", real.shape[1]))
    ranges, categories = scales(ranges_of(real), categorical, real.shape[1])
    columns = zip(real.T, made.T, ranges, categories, strict=True)
    return float(np.mean([_column_distance(*column) for column in columns]))


def _column_distance(real: Vector, made: Vector, span: float, category: bool) -> float:
    first, second = np.sort(real[~np.isnan(real)]), np.sort(made[~np.isnan(made)])
    present = len(first) / len(real), len(second) / len(made)
    missing = abs(present[0] - present[1])
    if not min(present):
        return missing
    values = np.union1d(first, second)
    up_to = first.searchsorted(values, "right"), second.searchsorted(values, "right")
    if category:
        shares = np.diff(up_to[0] / len(real) - up_to[1] / len(made), prepend=0)
        return float(np.abs(shares).sum() + missing) / 2
    between = np.abs(up_to[0] / len(first) - up_to[1] / len(second))[:-1] @ np.diff(values)
    return float(missing + min(present) * between / span)
