"""Sweeps: try each feature alone at several values, and learn what each move gains."""

from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector, edited
from cbr_xai.counterfactuals.shortlist import effort
from cbr_xai.models.tasks import Task
from cbr_xai.problem.decision import Goal
from cbr_xai.problem.query import Query
from cbr_xai.problem.width import WIDE
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.pool import Pool
from cbr_xai.tables.distance import differs

_OFFSETS = np.array([0.02, 0.05, 0.1, 0.17, 0.27, 0.4, 0.6, 1.0])  # shares of the range


@dataclass
class Moves:
    """Single changes to ``base`` that bring the goal closer, with nothing cheaper doing as well."""

    base: Vector
    features: Indices
    values: Vector
    costs: Vector
    gains: Vector  # as shares of the way from the base to the goal


def sweep(pool: Pool, method: str, start: tuple[Vector, Vector] | None = None) -> Task[Moves]:
    """Sweep from the row, or from another ``start``: a row and its outputs."""
    query = pool.query
    base, output = start or (query.x, query.output)
    features, values = _grid(query)
    if len(base) > WIDE:
        features, values = yield from _promising(query, base, features, values)
    rows, margins = yield from pool.offer(edited(base, features, values), method)
    progress = _progress(query.goal, np.append(query.goal.margin(output[None]), margins))
    gains = (progress[1:] - progress[0]) / max(-progress[0], 1e-12)
    costs = np.maximum(effort(query, rows) - effort(query, base[None]), 0.0)
    values = rows[np.arange(len(rows)), features]
    # Ranked within each feature by cost, a move is kept if it gains more than all before it.
    order = np.lexsort((-gains, costs, features))
    order = order[(gains[order] > 1e-9) & differs(base[features], values)[order]]
    ladder = features[order] * len(order) + gains[order].argsort(kind="stable").argsort()
    kept = order[ladder == np.maximum.accumulate(ladder)]
    kept = kept[(np.diff(gains[kept], prepend=0) != 0) | (np.diff(features[kept], prepend=-1) != 0)]
    return Moves(base, features[kept], values[kept], costs[kept], gains[kept])


def _promising(
    query: Query, base: Vector, features: Indices, values: Vector
) -> Task[tuple[Indices, Vector]]:
    """A wide row's grid, cut to the features that do best at their furthest values."""
    if len(np.unique(features)) <= WIDE:
        return features, values
    ends = (np.diff(features, prepend=-1) != 0) | (np.diff(features, append=-1) != 0)
    tried = ends | query.schema.categorical[features]
    outputs = yield query.limits.project(edited(base, features[tried], values[tried]))
    best = np.full(len(base), -np.inf)
    np.maximum.at(best, features[tried], query.goal.margin(outputs))
    kept = np.isin(features, np.argsort(-best, kind="stable")[:WIDE])
    return features[kept], values[kept]


def _grid(query: Query) -> tuple[Indices, Vector]:
    """Values to try: numbers ever further off on both sides, and other categories."""
    schema, limits = query.schema, query.limits
    centre = np.where(np.isnan(query.x), (schema.low + schema.high) / 2, query.x)
    offsets = np.concatenate([-_OFFSETS[::-1], _OFFSETS])[:, None] * schema.span
    grid: Matrix = schema.snap(np.clip(centre + offsets, limits.low, limits.high))
    fresh = (grid != query.x) & (limits.free & ~schema.categorical)
    fresh[1:] &= grid[1:] != grid[:-1]
    features, steps = np.nonzero(fresh.T)
    choices = {position: codes[: SEARCH.categories] for position, codes in limits.choices.items()}
    positions = np.repeat(np.array(list(choices), dtype=np.intp), list(map(len, choices.values())))
    return np.append(features, positions), np.concatenate(
        [grid[steps, features], *choices.values()]
    )


def _progress(goal: Goal, margins: Vector) -> Vector:
    """Margins on a scale where the effects of features roughly add: log-odds for a classifier."""
    if goal.decision.labels is None:
        return margins
    ends = goal.margin(np.eye(len(goal.decision.labels)))
    above, below = np.maximum(margins - ends.min(), 0), np.maximum(ends.max() - margins, 0)
    grain = above[above > 1e-12].min(initial=0.02)  # a forest's 0 is one vote from 0.01
    odds: Vector = (above + grain) / (below + grain) * (ends.max() + grain) / (grain - ends.min())
    return np.log(odds)
