"""Combinations of single moves that should reach the goal if their gains add up."""

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.pool import Pool
from cbr_xai.search.sweep import Moves

_AIMS = np.array([0.6, 0.85, 1.0, 1.3])  # gains seldom add exactly, so aim short and long too
_RATES = np.geomspace(1, 1e-3, 20)[:, None]


def combine(pool: Pool, moves: Moves, among: Mask | None = None, each: int = 6) -> Matrix:
    """The cheapest few of each size and aim, on the features ``among`` if given."""
    among = np.ones(len(moves.base), dtype=bool) if among is None else among
    if not pool.rejected:
        return _combine(pool, moves, among, each)
    # Leaving one feature of every rejected set alone avoids them all. Each gets its turn.
    sets, parts = [np.flatnonzero(changed) for changed in pool.rejected], []
    for turn in range(max(map(len, sets))):
        allowed = among.copy()
        allowed[[own[turn % len(own)] for own in sets]] = False
        parts.append(_combine(pool, moves, allowed, each))
    return np.concatenate(parts)


def _combine(pool: Pool, moves: Moves, among: Mask, each: int) -> Matrix:
    usable = np.flatnonzero(among[moves.features])
    if not len(usable):
        return np.empty((0, len(moves.base)))
    costs = moves.costs / pool.scale + SEARCH.per_change
    best = usable[np.argsort(-np.minimum(moves.gains, 1)[usable] / costs[usable], kind="stable")]
    rows = [_rows(moves, picks) for picks in _beam(moves, costs, best[: SEARCH.moves], each)]
    if not len(pool):
        rows.append(_ladder(moves, costs, usable))
    return np.concatenate(rows) if rows else np.empty((0, len(moves.base)))


def _beam(moves: Moves, all_costs: Matrix, usable: Indices, each: int) -> list[Indices]:
    """Grow combinations a move at a time, keeping those that gain most for their cost."""
    features, gains, costs = moves.features[usable], moves.gains[usable], all_costs[usable]
    clash = features[:, None] == features
    names = 2.0 ** np.arange(len(usable))  # a combination's sum names it, whatever its order
    picks, found = np.flatnonzero(gains < _AIMS[-1])[: 2 * SEARCH.beam, None], []
    for _ in range(1, SEARCH.sizes):
        old, new = np.nonzero(~clash[picks].any(axis=1))
        if not len(old):
            break
        distinct = np.unique(names[picks].sum(axis=1)[old] + names[new], return_index=True)[1]
        picks = np.column_stack([picks[old[distinct]], new[distinct]])
        gain, cost = gains[picks].sum(axis=1), costs[picks].sum(axis=1)
        order = np.argsort(cost, kind="stable")
        enough = gain[order] >= _AIMS[:, None]
        found.append(usable[picks[order[(enough & (enough.cumsum(axis=1) <= each)).any(axis=0)]]])
        short = np.flatnonzero(gain < 1)
        picks = picks[short[np.argsort(-gain[short] / cost[short], kind="stable")[: SEARCH.beam]]]
    return found


def _rows(moves: Moves, picks: Indices) -> Matrix:
    rows = moves.base[None].repeat(len(picks), axis=0)
    rows[np.arange(len(picks))[:, None], moves.features[picks]] = moves.values[picks]
    return rows


def _ladder(moves: Moves, costs: Matrix, usable: Indices) -> Matrix:
    """Ever bolder combinations of any size: each feature's best move as effort gets cheaper."""
    features, gains, costs = moves.features[usable], moves.gains[usable], costs[usable]
    worth = gains - _RATES * (gains / costs).max() * costs
    steps, picks = np.nonzero(worth >= 0)
    order = np.argsort(worth[steps, picks], kind="stable")  # a feature's best is written last
    rows = np.tile(moves.base, (len(_RATES), 1))
    rows[steps[order], features[picks[order]]] = moves.values[usable][picks[order]]
    return rows
