"""Sweeps: try each feature alone at several values, and learn what each move gains."""

from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector, edited
from cbr_xai.durability.forecast import Forecast
from cbr_xai.models.tasks import Task
from cbr_xai.problem.budget import affordable
from cbr_xai.problem.effort import Effort, EffortScale
from cbr_xai.problem.query import Query
from cbr_xai.problem.width import WIDE
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.rounding import Rounding

_STRIDES = np.array([*(-n for n in SEARCH.strides[::-1]), *SEARCH.strides])[:, None]


@dataclass(frozen=True)
class Sweep:
    """Rows that differ from ``base`` by one move each, and what the model says of them."""

    base: Vector
    output: Vector
    features: Indices
    rows: Matrix
    outputs: Matrix


@dataclass(frozen=True)
class Moves:
    """Single changes to ``base`` that raise its margin, with nothing easier doing as well."""

    base: Vector
    margin: float
    features: Indices
    values: Vector
    efforts: Vector
    gains: Vector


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


def useful_moves(swept: Sweep, effort: Effort, forecast: Forecast) -> Moves:
    margins = forecast.margin(np.vstack([swept.output, swept.outputs]))
    efforts = effort.changes(np.vstack([swept.base, swept.rows])).effort
    gains, efforts = margins[1:] - margins[0], np.maximum(efforts[1:] - efforts[0], 1e-6)
    features = swept.features
    # Ranked within each feature by effort, a move is kept if it gains more than all before it.
    order = np.lexsort((-gains, efforts, features))
    order = order[gains[order] > 1e-9]
    ladder = (features[order] + gains[order] / (2 * gains.max(initial=1.0))).round(12)
    kept = order[ladder > np.maximum.accumulate(np.append(-1.0, ladder))[:-1]]
    values = swept.rows[kept, features[kept]]
    return Moves(swept.base, margins[0], features[kept], values, efforts[kept], gains[kept])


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
    schema, limits = query.schema, query.limits
    ladder = query.problem.keep("effort ladder", lambda: _ladder(effort.scale))
    own = np.rint(SEARCH.grid * np.nan_to_num(effort.positions, nan=0.5).clip(0, 1)).astype(np.intp)
    grid = ladder[(own + _STRIDES).clip(0, SEARCH.grid), np.arange(len(own))]
    grid[0], grid[-1] = limits.low, limits.high
    grid = np.minimum(np.maximum(grid, limits.low), limits.high)
    fresh = (grid != query.x) & (limits.free & ~schema.categorical)
    fresh[1:] &= grid[1:] != grid[:-1]
    features, steps = np.nonzero(fresh.T)
    choices = {position: codes[: SEARCH.categories] for position, codes in limits.choices.items()}
    positions = np.repeat(np.array(list(choices), dtype=np.intp), list(map(len, choices.values())))
    values = np.concatenate([grid[steps, features], *choices.values()])
    return np.append(features, positions), values


def _ladder(scale: EffortScale) -> Matrix:
    """For each column, its values at equal steps of position."""
    steps, ladder = np.linspace(0, 1, SEARCH.grid + 1), []
    for column, amounts in enumerate(scale.amounts.T):
        seen = np.unique(
            np.append(amounts[~np.isnan(amounts)], [0.0][: int(np.isnan(amounts).all())])
        )
        values = np.interp(steps, scale.positions(np.full(len(seen), column), seen), seen)
        ladder.append(values.round() if np.array_equal(seen, seen.round()) else values)
    return np.array(ladder).T
