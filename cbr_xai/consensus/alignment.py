"""Case alignment: trust an explainer if the rows it finds alike look alike to the others too."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.errors import InputError
from cbr_xai.metrics.agreement import normalise, sign_agreement_matrix
from cbr_xai.metrics.checks import cells, numbers, scales, whole_number
from cbr_xai.tables.distance import gaps, ranges_of

FLOOR = 1e-8  # keeps one empty neighbourhood from erasing the other two scores
CONSTANT = 1e-9  # normalised attributions that vary less than this say nothing about the row


class InputAlignment(NamedTuple):
    """For each row x, with u its nearest unlike row."""

    like: Vector  # of x with its like neighbours; high is good
    unlike: Vector  # of u with its like neighbours; high is good
    across: Vector  # of x with the like neighbours of u; low is good
    robustness: Vector  # the geometric mean of like, unlike and 1 − across


def local_alignment(attributions: ArrayLike, k: int = 5, scaled: bool = True) -> Matrix:
    """[q, A, B]: how close, to explainer B, are the ``k`` rows nearest to q for explainer A.

    ``attributions`` is (m, n, d). ``scaled=False`` weighs neighbours by raw distance, as
    published, which depends on the attributions' units.
    """
    values = numbers(attributions, "attributions", ("m", "n", "d"))
    whole_number(values.shape[1], "the number of rows in attributions", least=2)
    return np.array([aligned for aligned, _ in _by_row(values, k, scaled)])


def alignment_matrix(attributions: ArrayLike, k: int = 5, scaled: bool = True) -> Matrix:
    """The mean of ``local_alignment`` over the rows, (m, m). It is not symmetric."""
    matrix: Matrix = local_alignment(attributions, k, scaled).mean(axis=0)
    return matrix


def confidence(matrix: ArrayLike) -> Vector:
    """The mean of each explainer's row and column of an alignment matrix, global or local."""
    table = numbers(matrix, "matrix", ("m", "m"))
    if table.shape[0] != table.shape[1]:
        raise InputError(f"matrix has shape {table.shape}. Give a square one.")
    means: Vector = (table.sum(axis=0) + table.sum(axis=1) - table.diagonal()) / (
        2 * len(table) - 1
    )
    return means


def alignment_weights(attributions: ArrayLike, k: int = 5) -> Vector:
    """Weights, summing to 1, from each explainer's attributions for the same rows, (m, n, d).

    Plain confidence favours a constant explainer, to which all rows are close, and cannot tell
    an explainer from its negation. So a pair scores only its alignment beyond chance, times its
    sign agreement, and no explainer vouches for itself.
    """
    values = normalise(numbers(attributions, "attributions", ("m", "n", "d")))
    k = whole_number(k, "k")
    trusted = np.ptp(values, axis=1).max(axis=1) > CONSTANT
    if not trusted.any():
        return np.full(len(values), 1 / len(values))
    values = values[trusted]
    m, n, d = values.shape
    # If every row were a neighbour, neighbours could be no closer than chance.
    aligned, chance = zip(*_by_row(values, min(k, n // 2), scaled=True), strict=True)
    expected = np.mean(chance, axis=0)
    lift = (np.mean(aligned, axis=0) - expected) / (1 - expected)
    top = min(d, max(3, -(-d // 4)))
    signs = np.mean([sign_agreement_matrix(values[:, q], top) for q in range(n)], axis=0)
    scores = confidence(np.maximum(lift + lift.T, 0) * signs * (1 - np.eye(m)))
    weights = np.zeros(len(trusted))
    weights[trusted] = scores if scores.any() else 1.0
    return weights / weights.sum()


def input_alignment(
    rows: ArrayLike,
    outcomes: ArrayLike,
    attributions: ArrayLike,
    k: int = 5,
    categorical: ArrayLike | None = None,
) -> InputAlignment:
    """The 2026 variant, for one explainer: alike rows should have alike attributions."""
    inputs = cells(rows, "rows", ("n", "d"))
    values = numbers(attributions, "attributions", inputs.shape)
    labels = np.asarray(outcomes)
    n, d = inputs.shape
    if labels.shape != (n,):
        raise InputError(f"outcomes has shape {labels.shape}. Give shape ({n},).")
    k = whole_number(k, "k")
    input_scale = scales(ranges_of(inputs), categorical, d)
    value_scale = scales(ranges_of(values), None, d)

    def distances(q: int) -> Vector:
        gower: Vector = gaps(inputs[q], inputs, *input_scale).mean(axis=1)
        return gower

    def score(q: int, neighbours: Indices) -> float:
        if not len(neighbours):
            return 0.0
        close = _closeness(gaps(values[q], values, *value_scale).mean(axis=1))
        return float(_shares(1 - distances(q)[neighbours]) @ close[neighbours])

    nearest_like, nearest_unlike = [], []
    for q in range(n):
        order = distances(q).argsort(kind="stable")
        alike = labels[order] == labels[q]
        nearest_like.append(order[alike & (order != q)][:k])
        nearest_unlike.append(order[~alike][:1])
    like = np.array([score(q, nearest_like[q]) for q in range(n)])
    unlike, across = np.zeros(n), np.zeros(n)
    for q in range(n):
        for u in nearest_unlike[q]:
            unlike[q], across[q] = like[u], score(q, nearest_like[u])
    product = np.maximum([like, unlike, 1 - across], FLOOR).prod(axis=0)
    return InputAlignment(like, unlike, across, np.cbrt(product))


def _by_row(values: Matrix, k: int, scaled: bool) -> Iterator[tuple[Matrix, Vector]]:
    """For each row, its alignment matrix, and what each column would be with random neighbours."""
    k = whole_number(k, "k")
    for q in range(values.shape[1]):
        distances = np.delete(np.linalg.norm(values - values[:, q, None], axis=2), q, axis=1)
        close = _closeness(distances)
        nearest = distances.argsort(axis=1, kind="stable")[:, :k]
        weights = _shares(np.take_along_axis(close if scaled else 1 - distances, nearest, axis=1))
        yield np.einsum("ak,bak->ab", weights, close[:, nearest]), close.mean(axis=1)


def _closeness(distances: Matrix) -> Matrix:
    """1 at no distance, and 0 at the largest."""
    farthest = distances.max(axis=-1, keepdims=True)
    return 1 - distances / np.where(farthest > 0, farthest, 1.0)


def _shares(weights: Matrix) -> Matrix:
    """Weights that sum to 1; equal if none is positive."""
    positive = np.maximum(weights, 0)
    positive += ~positive.any(axis=-1, keepdims=True)
    shares: Matrix = positive / positive.sum(axis=-1, keepdims=True)
    return shares
