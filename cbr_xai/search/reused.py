"""Advice adapted from that of retrieved cases."""

from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.cases.case import Case
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.durability.retraining import Retraining
from cbr_xai.problem.effort import Effort
from cbr_xai.problem.query import Query
from cbr_xai.search.parameters import SEARCH
from cbr_xai.tables.distance import differs

_SCALES = np.array(SEARCH.reused_scales)[:, None, None]


def reused(
    query: Query, effort: Effort, cases: Sequence[Case], retraining: Retraining | None
) -> tuple[Matrix, Indices]:
    """The cases' changes made to this row, and for each the place of its case.

    Each is tried to the same values, which suits models with fixed thresholds such as trees, and
    by the same amounts, scaled, which suits smooth ones.
    """
    advice = [_held(case, retraining) for case in cases]
    owners = np.repeat(np.arange(len(cases)), list(map(len, advice)))
    if not len(owners):
        return np.empty((0, len(query.x))), owners
    x, afters = query.x, np.concatenate(advice)
    befores = np.array([case.x for case in cases])[owners]
    turns = np.array([case.sign for case in cases])[owners, None] * query.goal.sign
    same = np.where(differs(befores, afters), afters, x)
    shifted = x + _SCALES * turns * (afters - befores)  # a goal may have lain the other way
    adapted = np.where(np.isnan(effort.positions) | np.isnan(shifted), same, shifted)
    return np.concatenate([same, *adapted]), np.tile(owners, 1 + len(_SCALES))


def _held(case: Case, retraining: Retraining | None) -> Matrix:
    """Its first option and its front, then its other options; without what retraining broke."""
    rows, options = np.concatenate([case.options, case.front]), len(case.options)
    order = [*range(min(options, 1)), *range(options, len(rows)), *range(1, options)]
    tested = retraining.cases.get(case.id) if retraining else None
    if tested and len(tested.held) == len(rows):
        order = [n for n in order if tested.held[n] >= DURABILITY.fragile]
    return rows[order[: SEARCH.reused]]
