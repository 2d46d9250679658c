"""Combinations of single moves that should be durable if their gains add up."""

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.search.objective import Objective
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.pool import Pool
from cbr_xai.search.sweep import Moves

_REACHES = np.array(SEARCH.reaches)[:, None]
_RATES = np.geomspace(1, 1e-3, 16)[:, None]


def combine(pool: Pool, moves: Moves, among: Mask, each: int) -> Matrix:
    """The best few of each size and reach, on the features ``among``."""
    if not pool.rejected:
        return _combine(pool, moves, among, each)
    # Leaving one feature of every rejected set alone avoids them all. Each gets its turn.
    sets, parts = [np.flatnonzero(changed) for changed in pool.rejected], []
    for turn in range(max(map(len, sets))):
        allowed = among.copy()
        allowed[[own[turn % len(own)] for own in sets]] = False
        parts.append(_combine(pool, moves, allowed, each))
    return np.concatenate(parts)


def ranked(objective: Objective, moves: Moves) -> tuple[Indices, Vector]:
    """The moves from most to least promising, and the share of the way that each goes."""
    way = max(objective.forecast.needed(SEARCH.aim) - moves.margin, 1e-6)
    shares, backing = moves.gains / way, objective.gains[moves.features] / objective.most[0]
    promise = objective.asked((moves.efforts + 0.02) / np.minimum(shares, 1), 1, backing)
    return np.argsort(promise, kind="stable"), shares


def _combine(pool: Pool, moves: Moves, among: Mask, each: int) -> Matrix:
    order, shares = ranked(pool.objective, moves)
    usable = order[among[moves.features[order]]]
    if not len(usable):
        return np.empty((0, len(moves.base)))
    found = _beam(pool.objective, moves, shares, usable[: SEARCH.moves], each)
    rows = [_rows(moves, picks) for picks in found]
    if not (pool.scores.durability >= SEARCH.durable).any():
        rows.append(_ladder(moves, usable))
    return np.concatenate(rows) if rows else np.empty((0, len(moves.base)))


def _beam(
    objective: Objective, moves: Moves, all_shares: Vector, usable: Indices, each: int
) -> list[Indices]:
    """Grow combinations a move at a time, keeping those that promise the lowest objective."""
    features = moves.features[usable]
    fields = objective.query.problem.rules.fields[features]
    clash = fields[:, None] == fields
    # A combination's last total names it, whatever the order of its moves.
    parts = np.array(
        [
            all_shares[usable],
            moves.efforts[usable],
            objective.gains[features],
            2.0 ** np.arange(len(usable)),
        ]
    )
    picks, found = np.flatnonzero(parts[0] < _REACHES[-1])[: 2 * SEARCH.beam, None], []
    totals = parts[:, picks[:, 0]]
    for size in range(2, SEARCH.sizes + 1):
        old, new = np.nonzero(~clash[picks].any(axis=1))
        if not len(old):
            break
        distinct = np.unique(totals[3, old] + parts[3, new], return_index=True)[1]
        old, new = old[distinct], new[distinct]
        picks, totals = np.column_stack([picks[old], new]), totals[:, old] + parts[:, new]
        share, effort, support = totals[0], totals[1], totals[2] / objective.most[size - 1]
        order = np.argsort(objective.asked(effort, size, support), kind="stable")
        enough = share[order] >= _REACHES
        found.append(usable[picks[order[(enough & (enough.cumsum(axis=1) <= each)).any(axis=0)]]])
        short = np.flatnonzero(share < 1)
        promise = objective.asked(
            (effort + 0.02 * size)[short] / share[short], size, support[short]
        )
        kept = short[np.argsort(promise, kind="stable")[: SEARCH.beam]]
        picks, totals = picks[kept], totals[:, kept]
    return found


def _rows(moves: Moves, picks: Indices) -> Matrix:
    rows = moves.base[None].repeat(len(picks), axis=0)
    rows[np.arange(len(picks))[:, None], moves.features[picks]] = moves.values[picks]
    return rows


def _ladder(moves: Moves, usable: Indices) -> Matrix:
    """Ever bolder combinations of any size: each feature's best move as effort counts for less."""
    features, gains, costs = (
        moves.features[usable],
        moves.gains[usable],
        moves.efforts[usable] + 0.03,
    )
    worth = gains - _RATES * (gains / costs).max() * costs
    steps, picks = np.nonzero(worth >= 0)
    order = np.argsort(worth[steps, picks], kind="stable")  # a feature's best is written last
    rows = moves.base[None].repeat(len(_RATES), axis=0)
    rows[steps[order], features[picks[order]]] = moves.values[usable][picks[order]]
    return rows
