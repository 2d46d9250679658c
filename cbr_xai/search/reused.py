"""Counterfactuals adapted from those of retrieved cases."""

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs

_SCALES = np.array([0.5, 1.0, 1.6, 3.0])[:, None, None]


def reused(query: Query, befores: Matrix, afters: Matrix, turns: Vector) -> Matrix:
    """Each case's changes made to this row: to the same values, and by the same amounts, scaled.

    The first suits models with fixed thresholds, such as trees; the second suits smooth ones.
    ``turns`` is -1 for a case whose goal lay the other way.
    """
    x = query.x
    same = np.where(differs(befores, afters), afters, x)
    shifted = x + _SCALES * turns[:, None] * (afters - befores)
    adapted = np.where(query.schema.categorical | np.isnan(shifted), same, shifted)
    return np.concatenate([same, *adapted])
