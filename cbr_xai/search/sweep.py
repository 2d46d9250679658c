"""Sweeps: try each feature alone at several values, and learn what each move gains."""

import math
from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector, edited
from cbr_xai.kernels import clamp, kernel
from cbr_xai.models.tasks import Task
from cbr_xai.policy.cells import list_choices
from cbr_xai.policy.limits import Limits
from cbr_xai.problem.budget import affordable
from cbr_xai.problem.effort import Effort, EffortScale
from cbr_xai.problem.query import Query
from cbr_xai.problem.width import WIDE
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.rounding import Rounding

_STRIDES = (*(-n for n in SEARCH.strides[::-1]), *SEARCH.strides)


@dataclass(frozen=True)
class Sweep:
    """Rows that differ from ``base`` by one move each, and what the model says of them."""

    base: Vector
    output: Vector
    features: Indices
    rows: Matrix
    outputs: Matrix


def sweep(
    query: Query, effort: Effort, rounding: Rounding, base: Vector, output: Vector
) -> Task[Sweep]:
    features, values = _grid(query, effort)
    if len(base) > WIDE:
        features, values = yield from _promising(query, base, features, values)
    tried = affordable(query, len(features), SEARCH.sweep_share)
    features, values = features[tried], values[tried]
    rows = rounding.allowed(edited(base, features, values))
    values = rows[np.arange(len(rows)), features]
    fresh = (values != base[features]) & ~np.isnan(values)
    fresh[1:] &= (values[1:] != values[:-1]) | (features[1:] != features[:-1])
    outputs = (yield rows[fresh]) if fresh.any() else np.empty((0, len(output)))
    return Sweep(base, output, features[fresh], rows[fresh], outputs)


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
    kept = np.isin(features, np.argsort(-best, kind="stable")[: WIDE // 2])
    return features[kept], values[kept]


def _grid(query: Query, effort: Effort) -> tuple[Indices, Vector]:
    """Values to try: numbers ever more effort away on both sides, and other categories."""
    ladder = query.problem.keep("effort ladder", lambda: _ladder(effort.scale))
    most = len(query.x) * max(len(_STRIDES), SEARCH.categories)
    features, values = np.empty(most, np.intp), np.empty(most)
    count = _fill_grid(query.limits, effort.positions, ladder, features, values)
    return features[:count], values[:count]


@kernel
def _fill_grid(
    limits: Limits, positions: Vector, ladder: Matrix, features: Indices, values: Vector
) -> int:
    count, categorical = 0, limits.frame.categorical
    for n in range(len(positions)):
        position = 0.5 if math.isnan(positions[n]) else clamp(positions[n], 0.0, 1.0)
        own, last = int(np.rint(SEARCH.grid * position)), np.nan
        for step in range(len(_STRIDES) if limits.free[n] and not categorical[n] else 0):
            value = ladder[n, min(max(own + _STRIDES[step], 0), SEARCH.grid)]
            value = -np.inf if step == 0 else np.inf if step == len(_STRIDES) - 1 else value
            value = clamp(value, limits.low[n], limits.high[n])
            if value != limits.x[n] and value != last:
                features[count], values[count], count = n, value, count + 1
            last = value
    for n in range(len(positions)):
        room = values[count : count + SEARCH.categories]
        for _ in range(list_choices(limits, n, room) if categorical[n] else 0):
            features[count], count = n, count + 1
    return count


def _ladder(scale: EffortScale) -> Matrix:
    """For each column, its values at equal steps of position."""
    steps, ladder = np.linspace(0, 1, SEARCH.grid + 1), []
    for column, amounts in enumerate(scale.amounts.T):
        seen = np.unique(
            np.append(amounts[~np.isnan(amounts)], [0.0][: int(np.isnan(amounts).all())])
        )
        values = np.interp(steps, scale.positions(np.full(len(seen), column), seen), seen)
        ladder.append(values.round() if np.array_equal(seen, seen.round()) else values)
    return np.array(ladder)
