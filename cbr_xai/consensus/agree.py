"""AGREE: one attribution out of many."""

from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Vector
from cbr_xai.errors import InputError, suggest
from cbr_xai.metrics.agreement import normalise
from cbr_xai.metrics.checks import numbers, sizes

Aggregation: TypeAlias = Literal["weighted", "mean", "median", "max"]


def aggregate(attributions: ArrayLike, weights: ArrayLike, how: Aggregation = "weighted") -> Vector:
    """Join L1-normalised attributions, (m, d). ``max`` takes the explainer with most weight.

    A weight of 0 leaves an explainer out of every strategy; if all are 0, all count equally.
    The result is not normalised again: it shrinks where the explainers contradict each other.
    """
    values = normalise(numbers(attributions, "attributions", ("m", "d")))
    trust = sizes(weights, "weights", len(values))
    if not trust.any():
        trust = np.ones(len(values))
    joined: Vector
    if how == "weighted":
        joined = trust @ values / trust.sum()
    elif how == "mean":
        joined = values[trust > 0].mean(axis=0)
    elif how == "median":
        joined = np.median(values[trust > 0], axis=0)
    elif how == "max":
        joined = values[trust.argmax()]
    else:
        raise InputError(f"there is no aggregation {how!r}. {suggest(how, get_args(Aggregation))}")
    return joined
