"""Polishing: drop, shrink, trade and swap changes for as long as that lowers the objective."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import permutations

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector, edited
from cbr_xai.counterfactuals.shortlist import distinct
from cbr_xai.models.tasks import Task
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.pool import Pool
from cbr_xai.search.sweep import Moves
from cbr_xai.tables.distance import differs

_TRADES = [
    (0.0, 1.2),
    (0.0, 1.5),
    (0.0, 2.0),
    (0.0, 3.0),
    (0.0, 6.0),
    (0.5, 1.15),
    (0.5, 1.5),
    (0.5, 2.2),
    (0.8, 1.1),
    (0.8, 1.3),
]
_PARTS = 2


def polish(
    pool: Pool, seeds: Mapping[int, bool], moves: Moves | None, budgets: Sequence[int]
) -> Task[None]:
    """One round. ``seeds`` says for each candidate whether to try fine steps or coarse ones."""
    query, places = pool.query, np.array(list(seeds))
    groups = [_variants(pool, seed, None if fine else moves, fine) for seed, fine in seeds.items()]
    owners = np.repeat(np.arange(len(seeds)), list(map(len, groups)))
    rows = np.concatenate([pool.rows[places], *groups])
    objectives = pool.objective(*pool.sizes(rows), differs(query.x, rows))
    better = objectives[len(seeds) :] < objectives[owners] - SEARCH.worthwhile
    kept = []
    for number, room in enumerate(budgets):
        own = np.flatnonzero(better & (owners == number))
        if len(own) > room:  # the plain drops and shrinks come first, and matter most
            head, tail = room // 2, room - room // 2
            own = np.append(own[:head], own[head + np.arange(tail) * (len(own) - head) // tail])
        kept.append(own)
    chosen = np.concatenate(kept)
    rows = query.limits.project(rows[len(seeds) + chosen])
    fresh = distinct(np.concatenate([pool.rows[places], rows]))[len(seeds) :] - len(seeds)
    methods = [pool.methods[seed] for seed in places[owners[chosen[fresh]]].tolist()]
    yield from pool.offer(rows[fresh], methods)


def partial_rows(pool: Pool, seeds: Indices) -> Matrix:
    """A few rows part of the way to each seed: with one change dropped, or with all halved."""
    parts = [np.empty((0, len(pool.query.x)))]
    for seed in seeds:
        changed = np.flatnonzero(pool.changed[seed])
        dropped = 1.0 - np.eye(len(changed))[: _PARTS if len(changed) > 1 else 0]
        factors = np.vstack([dropped, np.full(len(changed), 0.5)])
        parts.append(_rescaled(pool, pool.rows[seed], changed, factors))
    return pool.query.limits.project(np.concatenate(parts))


def _variants(pool: Pool, seed: int, moves: Moves | None, fine: bool) -> Matrix:
    row, changed = pool.rows[seed], np.flatnonzero(pool.changed[seed])
    rows = _rescaled(pool, row, changed, _factors(len(changed), fine))
    if moves is None or len(changed) > SEARCH.paired:
        return rows
    spare = np.flatnonzero(~pool.changed[seed][moves.features])
    worth = np.minimum(moves.gains, 0.7) / (moves.costs / pool.scale + SEARCH.per_change)
    spare = spare[np.argsort(-worth[spare], kind="stable")[: SEARCH.swaps]]
    lessened = _rescaled(pool, row, changed, _lessened(len(changed))).repeat(len(spare), axis=0)
    added = np.resize(spare, len(lessened))
    return np.concatenate([rows, edited(lessened, moves.features[added], moves.values[added])])


def _rescaled(pool: Pool, row: Vector, changed: Indices, factors: Matrix) -> Matrix:
    """The row with each change multiplied. A category or a filled blank is kept or dropped."""
    query = pool.query
    before, after = query.x[changed], row[changed]
    low, high = query.limits.low[changed], query.limits.high[changed]
    whole = query.schema.categorical[changed] | np.isnan(before)
    cells = np.where(
        whole, after, np.minimum(np.maximum(before + factors * (after - before), low), high)
    )
    rows = query.x[None].repeat(len(factors), axis=0)
    rows[:, changed] = np.where(factors > 0, cells, before)
    return rows


@cache
def _factors(count: int, fine: bool) -> Matrix:
    """Multipliers for ``count`` changes: shrink all, shrink one, or shrink one and grow others."""
    alone = np.eye(count, dtype=bool)
    shrinks = SEARCH.fine if fine else SEARCH.coarse
    parts = [np.full((1, count), factor) for factor in shrinks[1:]]
    if count > 1:
        parts += [np.where(alone, factor, 1.0) for factor in shrinks]
    if count > 2:
        parts += [np.where(alone, less, more) for less, more in _TRADES]
    if 1 < count <= SEARCH.paired:
        lesser, greater = alone[np.array(list(permutations(range(count), 2))).T]
        parts += [np.where(lesser, less, np.where(greater, more, 1.0)) for less, more in _TRADES]
    return np.concatenate(parts)


@cache
def _lessened(count: int) -> Matrix:
    """Multipliers that make room for a new change."""
    alone = np.eye(count, dtype=bool)
    return np.concatenate([np.where(alone, factor, 1.0) for factor in (0.0, 0.4)])
