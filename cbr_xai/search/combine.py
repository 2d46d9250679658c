"""Combinations of single moves that should be durable if their gains add up."""

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import copy_into, kernel, lowest_bit, rank_in
from cbr_xai.search.moves import Moves
from cbr_xai.search.objective import Objective, asked
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.pool import Pool

_BITS = 63  # of the whole number that names a combination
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


def _combine(pool: Pool, moves: Moves, among: Mask, each: int) -> Matrix:
    if not len(usable := among[moves.features].nonzero()[0]):
        return np.empty((0, len(moves.base)))
    lists = len(SEARCH.reaches) + 3, max(2 * SEARCH.beam, len(SEARCH.reaches) * each)
    rows = np.empty((SEARCH.sizes * lists[1], len(moves.base)))
    room = np.empty(lists), np.empty(lists, np.int64), np.empty(lists[0], np.intp)
    rows = rows[
        : _beam(pool.objective, moves, usable[: min(SEARCH.moves, _BITS)], each, *room, rows)
    ]
    if (pool.scores.durability >= SEARCH.durable).any():
        return rows
    return np.concatenate([rows, _ladder(moves, usable)])


@kernel
def _beam(
    objective: Objective,
    moves: Moves,
    usable: Indices,
    each: int,
    values: Matrix,
    sets: Indices,
    counts: Indices,
    rows: Matrix,
) -> int:
    """Grow combinations a move at a time, keeping those that promise the lowest objective.

    A combination has a bit for each usable move. ``values``, ``sets`` and ``counts`` hold ranked
    lists: one for each reach, then those that fall short, those being grown, and all that reach.
    """
    short = len(SEARCH.reaches)
    growing, reaching, fields = short + 1, short + 2, objective.effort.scale.fields.of
    counts[growing] = found = 0
    for move in range(len(usable)):
        if moves.shares[usable[move]] < SEARCH.reaches[-1] and counts[growing] < 2 * SEARCH.beam:
            sets[growing, counts[growing]] = 1 << move
            counts[growing] += 1
    for size in range(2, SEARCH.sizes + 1):
        for line in range(len(counts)):
            if line != growing:
                counts[line] = 0
        for old in sets[growing, : counts[growing]]:
            for new in range(len(usable)):
                if old >> new & 1:
                    continue
                field, members = fields[moves.features[usable[new]]], old | 1 << new
                share = effort = gains = 0.0
                rest, in_field = members, 0
                while rest:
                    move, rest = usable[lowest_bit(rest)], rest & (rest - 1)
                    share, effort = share + moves.shares[move], effort + moves.efforts[move]
                    gains += objective.gains[moves.features[move]]
                    in_field += fields[moves.features[move]] == field
                if in_field > 1:  # two moves of one field cannot both be made
                    continue
                support = gains / objective.most[size - 1]
                if share < 1:
                    promise = asked(objective, (effort + 0.02 * size) / share, size, support)
                    _list(values, sets, counts, short, SEARCH.beam, promise, members)
                value = asked(objective, effort, size, support)
                for reach in range(short):
                    if share >= SEARCH.reaches[reach]:
                        _list(values, sets, counts, reach, each, value, members)
        for reach in range(short):
            for i in range(counts[reach]):
                _list(
                    values, sets, counts, reaching, short * each, values[reach, i], sets[reach, i]
                )
        for members in sets[reaching, : counts[reaching]]:
            _write(moves, usable, members, rows[found])
            found += 1
        counts[growing] = counts[short]
        for i in range(counts[short]):
            sets[growing, i] = sets[short, i]
    return found


def _list(
    values: Matrix, sets: Indices, counts: Indices, line: int, most: int, value: float, members: int
) -> None:
    """Rank a combination in one of the lists, unless it is there already."""
    if counts[line] == most and value >= values[line, most - 1]:
        return
    for known in sets[line, : counts[line]]:
        if known == members:
            return
    counts[line] = rank_in(values[line], sets[line, :most], counts[line], value, members)


def _write(moves: Moves, usable: Indices, members: int, row: Vector) -> None:
    copy_into(row, moves.base)
    for bit in range(len(usable)):
        if members >> bit & 1:
            row[moves.features[usable[bit]]] = moves.values[usable[bit]]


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
