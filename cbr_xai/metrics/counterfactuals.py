"""The quality of counterfactuals, and how far they disagree in size and direction."""

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.metrics.checks import RowFunction, Seed, cells, flags, kinds, scales, whole_number
from cbr_xai.tables.distance import differs, gaps

SIZE_SHARE = 0.3  # of disagreement; direction has the rest
TOLERANCE = 1e-12  # relative; a smaller step is rounding error, not a change
OVERSHOOT = 0.02  # of a feature's range


def changed_features(candidates: ArrayLike, x: ArrayLike) -> Mask:
    """Which features each candidate changes, (n, d)."""
    return _changed(*_rows(candidates, x))


def proximity(
    candidates: ArrayLike, x: ArrayLike, span: ArrayLike, categorical: ArrayLike | None = None
) -> Vector:
    """Gower's distance from ``x`` to each candidate."""
    rows, query = _rows(candidates, x)
    distances: Vector = gaps(query, rows, *scales(span, categorical, len(query))).mean(axis=1)
    return distances


def sparsity(candidates: ArrayLike, x: ArrayLike) -> Vector:
    """The share of features that each candidate changes."""
    shares: Vector = changed_features(candidates, x).mean(axis=1)
    return shares


def disagreement(
    candidates: ArrayLike,
    bases: ArrayLike,
    x: ArrayLike,
    span: ArrayLike,
    categorical: ArrayLike | None = None,
) -> Matrix:
    """0.3 × size + 0.7 × direction, between each candidate and each base, (n, m)."""
    rows, query = _rows(candidates, x)
    others = cells(bases, "bases", ("m", len(query)), empty=True)
    ranges, categories = scales(span, categorical, len(query))
    size = gaps(rows[:, None], others, ranges, categories)
    direction = _opposed(rows, others, query, categories)
    total: Matrix = (SIZE_SHARE * size + (1 - SIZE_SHARE) * direction).sum(axis=2) / len(query)
    return total


def direction_disagreement(
    candidates: ArrayLike, bases: ArrayLike, x: ArrayLike, categorical: ArrayLike | None = None
) -> Matrix:
    """Of the features that either changes, the share moved differently, (n, m); 0 if none.

    Unlike ``disagreement``, it does not shrink as untouched columns are added.
    """
    rows, query = _rows(candidates, x)
    others = cells(bases, "bases", ("m", len(query)), empty=True)
    opposed = _opposed(rows, others, query, kinds(categorical, len(query))).sum(axis=2)
    touched = (_changed(rows, query)[:, None] | _changed(others, query)).sum(axis=2)
    shares: Matrix = opposed / np.maximum(touched, 1)
    return shares


def remoteness(
    candidates: ArrayLike,
    rows: ArrayLike,
    span: ArrayLike,
    categorical: ArrayLike | None = None,
    k: int = 5,
) -> Vector:
    """Each candidate's mean distance (the sum of the gaps) to its ``k`` nearest ``rows``."""
    data = cells(rows, "rows", ("r", "d"))
    points = cells(candidates, "candidates", ("n", data.shape[1]), empty=True)
    scale = scales(span, categorical, data.shape[1])
    k = min(whole_number(k, "k"), len(data))
    distances = (gaps(point, data, *scale).sum(axis=1) for point in points)
    return np.array([np.partition(each, k - 1)[:k].mean() for each in distances])


def stability(
    is_valid: RowFunction,
    candidates: ArrayLike,
    x: ArrayLike,
    span: ArrayLike,
    categorical: ArrayLike | None = None,
    draws: int = 20,
    seed: Seed = 0,
) -> Vector:
    """Each candidate's share still valid when changed numbers overshoot by up to 2% of range."""
    rows, query = _rows(candidates, x)
    ranges, categories = scales(span, categorical, len(query))
    if not len(rows):
        return np.zeros(0)
    onwards = np.nan_to_num(np.sign(rows - query)) * (_changed(rows, query) & ~categories)
    noise = np.random.default_rng(seed).uniform(
        0, OVERSHOOT, (whole_number(draws, "draws"), len(query))
    )
    tried = (rows[:, None] + onwards[:, None] * noise * ranges).reshape(-1, len(query))
    valid = flags(is_valid(tried), "the result of is_valid", (len(tried),))
    shares: Vector = valid.reshape(len(rows), draws).mean(axis=1)
    return shares


def coverage(found: ArrayLike) -> float | None:
    """The share of queries with a good counterfactual, given how many each one got."""
    counts = cells(found, "found", ("queries",), empty=True)
    return float(np.mean(counts > 0)) if len(counts) else None


def relative_distance(
    candidates: ArrayLike,
    x: ArrayLike,
    case: ArrayLike,
    span: ArrayLike,
    categorical: ArrayLike | None = None,
) -> float | None:
    """The closest candidate's distance, over that between the two rows of the reused ``case``."""
    rows, query = _rows(candidates, x)
    pair = cells(case, "case", (2, len(query)))
    apart = proximity(pair[1:], pair[0], span, categorical)[0]
    if not (len(rows) and apart):
        return None
    return float(proximity(rows, query, span, categorical).min() / apart)


def _rows(candidates: ArrayLike, x: ArrayLike) -> tuple[Matrix, Vector]:
    query = cells(x, "x", ("d",))
    return cells(candidates, "candidates", ("n", len(query)), empty=True), query


def _changed(rows: Matrix, x: Vector) -> Mask:
    rounding = np.abs(rows - x) <= TOLERANCE * np.maximum(np.abs(x), 1.0)
    changed: Mask = differs(x, rows) & ~rounding
    return changed


def _opposed(rows: Matrix, others: Matrix, x: Vector, categorical: Mask) -> Mask:
    """Where two rows move differently. Filling or emptying a cell is a direction of its own."""
    both = np.concatenate([rows, others])
    moves = np.where(categorical, both, np.sign(both - x))
    moves[np.isnan(moves)] = np.inf
    moves[~_changed(both, x)] = -np.inf
    opposed: Mask = moves[: len(rows), None] != moves[len(rows) :]
    return opposed
