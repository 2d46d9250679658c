"""How far two attributions tell the same story: Krishna et al.'s six measures and Roy's filter."""

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.metrics.checks import Shape, cells, numbers, whole_number

ATTRIBUTIONS: tuple[Shape, ...] = (("d",), ("m", "d"), ("m", "n", "d"))


def normalise(values: ArrayLike) -> Matrix:
    """Values whose magnitudes sum to 1 along the last axis. Signs are kept; zero stays zero."""
    array = numbers(values, "values", *ATTRIBUTIONS)
    total = np.abs(array).sum(axis=-1, keepdims=True)
    return array / np.where(total > 0, total, 1.0)


def top_features(values: ArrayLike, k: int) -> Indices:
    """Positions of the ``k`` largest magnitudes, largest first; the earlier column wins a tie."""
    return _top(numbers(values, "values", *ATTRIBUTIONS), k)


def average_ranks(values: ArrayLike) -> Vector:
    """Ranks from 1 for the smallest. Ties share their mean rank; NaN ranks last."""
    array = cells(values, "values", ("n",), empty=True)
    ordered = np.sort(array)
    return (ordered.searchsorted(array, "left") + ordered.searchsorted(array, "right") + 1) / 2


def feature_agreement(a: ArrayLike, b: ArrayLike, k: int) -> float | None:
    """The share of the top ``k`` features that both name."""
    return _shared(a, b, k, rank=False, sign=False)


def rank_agreement(a: ArrayLike, b: ArrayLike, k: int) -> float | None:
    """The share of the top ``k`` features that both put in the same place."""
    return _shared(a, b, k, rank=True, sign=False)


def sign_agreement(a: ArrayLike, b: ArrayLike, k: int) -> float | None:
    """The share of the top ``k`` features that both name with the same sign."""
    return _shared(a, b, k, rank=False, sign=True)


def signed_rank_agreement(a: ArrayLike, b: ArrayLike, k: int) -> float | None:
    """The share of the top ``k`` features with the same place and sign in both."""
    return _shared(a, b, k, rank=True, sign=True)


def rank_correlation(a: ArrayLike, b: ArrayLike) -> float | None:
    """Spearman's correlation of the magnitudes; undefined if either has them all equal."""
    first, second = (average_ranks(row) for row in np.abs(_pair(a, b)))
    return cosine(first - first.mean(), second - second.mean())


def pairwise_rank_agreement(a: ArrayLike, b: ArrayLike) -> float | None:
    """The share of feature pairs that both order alike by magnitude: above, below or tied."""
    pair = np.abs(_pair(a, b))
    if pair.shape[1] < 2 or not pair.any(axis=1).all():
        return None
    left, right = np.triu_indices(pair.shape[1], 1)
    first, second = np.sign(pair[:, left] - pair[:, right])
    return float(np.mean(first == second))


def cosine(a: ArrayLike, b: ArrayLike) -> float | None:
    """The cosine of the angle between two attributions."""
    first, second = normalise(_pair(a, b))
    length = np.sqrt((first @ first) * (second @ second))
    return float(np.clip(first @ second / length, -1, 1)) if length else None


def sign_agreement_matrix(attributions: ArrayLike, k: int) -> Matrix:
    """Sign agreement between every two explainers. One that is all zero agrees with none."""
    values = numbers(attributions, "attributions", ("m", "d"))
    signs = np.where(_in_top(values, k), np.sign(values), np.nan)  # NaN equals nothing
    shares: Matrix = (signs[:, None] == signs).sum(axis=2) / min(k, values.shape[1])
    return shares


def roy_filter(attributions: ArrayLike, k: int) -> Indices:
    """The features in every explainer's top ``k`` with one non-zero sign, strongest first."""
    values = normalise(numbers(attributions, "attributions", ("m", "d")))
    votes = (np.sign(values) * _in_top(values, k)).sum(axis=0)
    order = _top(np.abs(values).mean(axis=0), values.shape[1])
    return order[np.abs(votes[order]) == len(values)]


def _top(values: Matrix, k: int) -> Indices:
    return (-np.abs(values)).argsort(axis=-1, kind="stable")[..., : whole_number(k, "k")]


def _in_top(values: Matrix, k: int) -> Mask:
    inside = np.zeros(values.shape, bool)
    inside[np.arange(len(values))[:, None], _top(values, k)] = values.any(axis=1, keepdims=True)
    return inside


def _pair(a: ArrayLike, b: ArrayLike) -> Matrix:
    first = numbers(a, "a", ("d",))
    return np.array([first, numbers(b, "b", first.shape)])


def _shared(a: ArrayLike, b: ArrayLike, k: int, rank: bool, sign: bool) -> float | None:
    pair = _pair(a, b)
    first, second = _top(pair, k)
    if not pair.any(axis=1).all():
        return None
    shared = first == second if rank else np.isin(first, second)
    if sign:
        shared &= np.sign(pair[0, first]) == np.sign(pair[1, first])
    return float(shared.mean())
