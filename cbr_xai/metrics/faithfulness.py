"""Whether an attribution describes the model: change the row, and see what the model does.

``predict`` takes a batch of rows and returns one score for each, always for the same class.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.metrics.agreement import top_features
from cbr_xai.metrics.checks import (
    RowFunction,
    Seed,
    cells,
    flags,
    kinds,
    numbers,
    scales,
    whole_number,
)
from cbr_xai.tables.distance import ranges_of

NOISE = 0.1  # the standard deviation for prediction gaps, as a share of each range
SWITCH = NOISE * math.sqrt(2 / math.pi)  # a category changes with the noise's mean size


def masked_rows(x: ArrayLike, background: ArrayLike, masks: ArrayLike) -> Matrix:
    """``x`` with the masked features from each background row: (s × b, d), mask by mask."""
    query = cells(x, "x", ("d",))
    d = len(query)
    rows = cells(background, "background", ("b", d))
    hidden = flags(masks, "masks", ("s", d), empty=True)
    return np.where(hidden[:, None], rows, query).reshape(-1, d)


def deletion_masks(values: ArrayLike, depth: int = 5) -> Mask:
    """Masks of the top 1, 2, ... ``depth`` features by signed value, largest first."""
    array = numbers(values, "values", ("d",))
    places = (-array).argsort(kind="stable").argsort()
    return places <= np.arange(min(whole_number(depth, "depth"), len(array)))[:, None]


def deletion(
    predict: RowFunction, x: ArrayLike, values: ArrayLike, background: ArrayLike, depth: int = 5
) -> float:
    """The mean fall in score as the top 1, 2, ... features are replaced. High is good."""
    query = cells(x, "x", ("d",))
    masks = deletion_masks(numbers(values, "values", query.shape), depth)
    return float(_falls(predict, query, masked_rows(query, background, masks)).mean())


def infidelity(
    predict: RowFunction,
    x: ArrayLike,
    values: ArrayLike,
    background: ArrayLike,
    samples: int = 50,
    seed: Seed = 0,
) -> float | Vector:
    """How badly contributions foretell the fall when random features are replaced. Low is good.

    Several attributions, (m, d), are judged on the same perturbations in one model call.
    """
    query = cells(x, "x", ("d",))
    masks = np.random.default_rng(seed).random((whole_number(samples, "samples"), len(query))) < 0.5
    falls = _falls(predict, query, masked_rows(query, background, masks))
    return infidelity_from(values, masks, falls.reshape(samples, -1).mean(axis=1))


def infidelity_from(
    values: ArrayLike, perturbations: ArrayLike, falls: ArrayLike
) -> float | Vector:
    """Infidelity on the caller's perturbations I, (s, d), with ``falls`` = f(x) − f(x − I).

    The attribution is first scaled to fit, so its units do not matter. The scale is never
    negative, or an attribution would score the same as its opposite.
    """
    moves = numbers(perturbations, "perturbations", ("s", "d"))
    actual = numbers(falls, "falls", (len(moves),))
    foretold = numbers(values, "values", moves.shape[1:], ("m", moves.shape[1])) @ moves.T
    energy = np.square(foretold).sum(axis=-1)
    beta = np.maximum(foretold @ actual, 0) / np.where(energy > 0, energy, 1.0)
    errors: Vector = np.square(beta[..., None] * foretold - actual).mean(axis=-1)
    return float(errors) if foretold.ndim == 1 else errors


def max_sensitivity(
    explain: RowFunction,
    x: ArrayLike,
    span: ArrayLike,
    categorical: ArrayLike | None = None,
    radius: float = 0.02,
    draws: int = 10,
    seed: Seed = 0,
) -> float:
    """The largest relative change in attribution as numbers move within ``radius`` × range."""
    query = cells(x, "x", ("d",))
    ranges, categories = scales(span, categorical, len(query))
    noise = np.random.default_rng(seed).uniform(-1, 1, (whole_number(draws, "draws"), len(query)))
    rows = np.vstack([query, query + noise * radius * ranges * ~categories])
    values = numbers(explain(rows), "the result of explain", rows.shape)
    largest = np.linalg.norm(values[1:] - values[0], axis=1).max()
    return float(largest / (np.linalg.norm(values[0]) or 1.0))


def prediction_gaps(
    predict: RowFunction,
    x: ArrayLike,
    values: ArrayLike,
    background: ArrayLike,
    k: int,
    categorical: ArrayLike | None = None,
    samples: int = 100,
    seed: Seed = 0,
) -> tuple[float, float]:
    """PGI and PGU: the mean change in score under noise on the top ``k``, and on the rest.

    The background gives the ranges, and the other values that a category may take.
    """
    query = cells(x, "x", ("d",))
    rows = cells(background, "background", ("b", len(query)))
    top = np.isin(np.arange(len(query)), top_features(numbers(values, "values", query.shape), k))
    random = np.random.default_rng(seed)
    noisy = query + random.normal(
        0, NOISE, (whole_number(samples, "samples"), len(query))
    ) * ranges_of(rows)
    for j in np.flatnonzero(kinds(categorical, len(query))):
        others = np.setdiff1d(rows[~np.isnan(rows[:, j]), j], query[j])
        switched = random.choice(others, samples) if len(others) else query[j]
        noisy[:, j] = np.where(random.random(samples) < SWITCH, switched, query[j])
    falls = _falls(predict, query, masked_rows(query, noisy, np.array([top, ~top])))
    important, unimportant = np.abs(falls).reshape(2, samples).mean(axis=1)
    return float(important), float(unimportant)


def _falls(predict: RowFunction, x: Vector, rows: Matrix) -> Vector:
    scores = numbers(predict(np.vstack([x, rows])), "the result of predict", (len(rows) + 1,))
    falls: Vector = scores[0] - scores[1:]
    return falls
