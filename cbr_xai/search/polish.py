"""Polishing: drop, shrink, grow, trade and swap the changes of the leading candidates."""

from functools import cache
from itertools import permutations

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector, edited
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.pool import Pool


def variants(
    pool: Pool, seeds: Indices, fine: list[bool], spare: tuple[Indices, Vector]
) -> tuple[Matrix, list[str]]:
    """Rows near each seed, with its generator's name. ``spare`` are moves that may be added."""
    leaders, groups = pool.rows[seeds], []
    moves = pool.objective.effort.changes(leaders).moved()
    for row, moved, finely in zip(leaders, moves, fine, strict=True):
        rows = rescaled(pool, row, moved, _factors(len(moved), finely))
        if not finely and len(moved) <= SEARCH.paired:
            new = np.flatnonzero((spare[0][:, None] != moved).all(axis=1))[: SEARCH.swaps]
            lessened = rescaled(pool, row, moved, _lessened(len(moved))).repeat(len(new), axis=0)
            added = np.resize(new, len(lessened))
            rows = np.concatenate([rows, edited(lessened, spare[0][added], spare[1][added])])
        groups.append(rows)
    methods = [pool.methods[seed] for seed, own in zip(seeds, groups, strict=True) for _ in own]
    return np.concatenate(groups), methods


def rescaled(pool: Pool, row: Vector, moved: Indices, factors: Matrix) -> Matrix:
    """The row with each change multiplied. One that is no amount is kept or dropped."""
    x, before, after = pool.query.x, pool.query.x[moved], row[moved]
    whole = np.isnan(pool.objective.effort.positions[moved])
    cells = np.where(whole, after, before + factors * (after - before))
    rows = x[None].repeat(len(factors), axis=0)
    rows[:, moved] = np.where(factors == 1, after, np.where(factors > 0, cells, before))
    return rows


@cache
def _factors(count: int, fine: bool) -> Matrix:
    """Multipliers for ``count`` changes: scale all, scale one, or shrink one and grow others."""
    alone = np.eye(count, dtype=bool)
    scales, trades = (SEARCH.fine, SEARCH.trades[-2:]) if fine else (SEARCH.coarse, SEARCH.trades)
    parts = [np.full((1, count), factor) for factor in scales[1:]]
    if count > 1:
        parts += [np.where(alone, f, 1.0) for f in (scales if count <= 3 * SEARCH.paired else [0])]
    if 2 < count <= 3 * SEARCH.paired:
        parts += [np.where(alone, less, more) for less, more in trades]
    if 1 < count <= SEARCH.paired:
        lesser, greater = alone[np.array(list(permutations(range(count), 2))).T]
        parts += [np.where(lesser, less, np.where(greater, more, 1.0)) for less, more in trades]
    return np.concatenate(parts)


@cache
def _lessened(count: int) -> Matrix:
    """Multipliers that go with a new change: keep all, halve all, or drop one."""
    return np.vstack(
        [np.ones(count), np.full(count, 0.5), 1.0 - np.eye(count)[: count * (count > 1)]]
    )
