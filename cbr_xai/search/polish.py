"""Polishing: drop, shrink, grow, trade and swap the changes of the leading candidates."""

import math
from functools import cache
from itertools import permutations

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.kernels import copy_into, kernel
from cbr_xai.problem.effort import Effort
from cbr_xai.search.parameters import SEARCH

Spare = tuple[Indices, Vector]  # moves that may be added: their columns and values
NO_SPARE: Spare = np.empty(0, np.intp), np.empty(0)


def variants(effort: Effort, row: Vector, fine: bool, spare: Spare) -> Matrix:
    """Rows near a candidate."""
    moved = effort.moved(row)
    factors = _factors(len(moved), fine)
    if fine or len(moved) > SEARCH.paired:
        return _rescaled(effort, row, moved, factors, factors[:0], NO_SPARE)
    return _rescaled(effort, row, moved, factors, _lessened(len(moved)), spare)


def shortened(effort: Effort, row: Vector) -> Matrix:
    """The candidate without each of its changes in turn, if it has several."""
    moved = effort.moved(row)
    factors = _dropped(len(moved))
    return _rescaled(effort, row, moved, factors, factors[:0], NO_SPARE)


def _rescaled(
    effort: Effort, row: Vector, moved: Indices, alone: Matrix, joined: Matrix, spare: Spare
) -> Matrix:
    """The changes times each line of ``alone``, then of ``joined`` beside each spare move."""
    rows = np.empty((len(alone) + len(joined) * SEARCH.swaps, len(row)))
    return rows[: _fill(effort, row, moved, alone, joined, *spare, rows)]


@kernel
def _fill(
    effort: Effort,
    row: Vector,
    moved: Indices,
    alone: Matrix,
    joined: Matrix,
    columns: Indices,
    values: Vector,
    rows: Matrix,
) -> int:
    count = len(alone)
    for line in range(count):
        _rescale(effort, row, moved, alone[line], rows[line])
    for line in range(len(joined)):
        end = count + SEARCH.swaps
        for move in range(len(columns)):
            new = count < end
            for n in moved:
                new = new and n != columns[move]
            if new:
                _rescale(effort, row, moved, joined[line], rows[count])
                rows[count, columns[move]], count = values[move], count + 1
    return count


def _rescale(effort: Effort, row: Vector, moved: Indices, factors: Vector, out: Vector) -> None:
    """The row with each change multiplied. One that is no amount is kept or dropped."""
    copy_into(out, effort.x)
    for i in range(len(moved)):
        n, factor = moved[i], factors[i]
        if factor > 0:
            whole = factor == 1 or math.isnan(effort.positions[n])
            out[n] = row[n] if whole else effort.x[n] + factor * (row[n] - effort.x[n])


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
    return np.vstack([np.ones(count), np.full(count, 0.5), _dropped(count)])


@cache
def _dropped(count: int) -> Matrix:
    """Multipliers that drop each of several changes in turn."""
    return 1.0 - np.eye(count)[: count if count > 1 else 0]
