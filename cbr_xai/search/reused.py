"""Advice adapted from that of retrieved cases."""

import math
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.cases.case import Case
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.durability.retraining import Retraining
from cbr_xai.kernels import kernel
from cbr_xai.problem.effort import Effort
from cbr_xai.problem.query import Query
from cbr_xai.search.parameters import SEARCH
from cbr_xai.tables.distance import differ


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
    afters, befores = np.concatenate(advice), np.array([case.x for case in cases])
    turns = np.array([case.sign * query.goal.sign for case in cases])  # a goal may lie either way
    rows = np.empty((1 + len(SEARCH.reused_scales), *afters.shape))
    _adapt(effort, befores, turns, afters, owners, rows)
    return rows.reshape(-1, len(query.x)), np.concatenate([owners] * len(rows))


@kernel
def _adapt(
    effort: Effort, befores: Matrix, turns: Vector, afters: Matrix, owners: Indices, rows: Matrix
) -> None:
    for r in range(len(afters)):
        for n in range(len(effort.x)):
            before, after = befores[owners[r], n], afters[r, n]
            rows[0, r, n] = after if differ(before, after) else effort.x[n]
            for way in range(len(SEARCH.reused_scales)):
                moved = effort.x[n] + SEARCH.reused_scales[way] * turns[owners[r]] * (
                    after - before
                )
                whole = math.isnan(effort.positions[n]) or math.isnan(moved)
                rows[1 + way, r, n] = rows[0, r, n] if whole else moved


def _held(case: Case, retraining: Retraining | None) -> Matrix:
    """Its first option and its front, then its other options; without what retraining broke."""
    rows, options = case.advice, case.options
    order = [*range(min(options, 1)), *range(options, len(rows)), *range(1, options)]
    tested = retraining.cases.get(case.id) if retraining else None
    if tested and len(tested.held) == len(rows):
        order = [n for n in order if tested.held[n] >= DURABILITY.fragile]
    return rows.take(order[: SEARCH.reused], axis=0)
