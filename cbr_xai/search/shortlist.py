"""Picking among scored candidates: the best of each kind, and options that differ."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.kernels import kernel, rank_in
from cbr_xai.problem.effort import Effort, list_changes
from cbr_xai.search.parameters import SEARCH

_MINOR, _CORE = 1, 2  # how a candidate changes a field


def leaders(values: Vector, kinds: Vector, count: int) -> Indices:
    """The place of the lowest finite value of each kind, for at most ``count``, lowest first."""
    places = np.empty(count, np.intp)
    return places[: _lead(values, kinds, np.empty(count), places)]


def unlike(effort: Effort, rows: Matrix, values: Vector, count: int, aversion: float) -> Indices:
    """The first row, then the best whose fields neither contain nor are part of a chosen one's.

    Each pays ``aversion`` times its overlap with every row that was chosen before it.
    """
    chosen = np.empty(min(count, len(rows)), np.intp)
    marks = np.zeros((len(rows), len(effort.scale.fields.names)), np.int8)
    return chosen[: _choose(effort, rows, values.copy(), float(aversion), marks, chosen)]


@kernel
def _lead(values: Vector, kinds: Vector, lowest: Vector, places: Indices) -> int:
    count = 0
    for r in range(len(values)):
        if not values[r] < (lowest[-1] if count == len(places) else np.inf):
            continue
        at = 0
        while at < count and kinds[places[at]] != kinds[r]:
            at += 1
        if at == count:
            count = rank_in(lowest, places, count, values[r], r)
        elif values[r] < lowest[at]:  # it takes the place of its like, or one before that
            rank_in(lowest, places, at, values[r], r)
    return count


@kernel
def _choose(
    effort: Effort, rows: Matrix, left: Vector, aversion: float, marks: Indices, chosen: Indices
) -> int:
    most = 1
    for r in range(len(rows)):
        moved = 0
        for i in range(list_changes(effort, rows[r])[0]):
            moved += effort.efforts[i] > 0
        most = max(most, moved)
    for r in range(len(rows)):
        count, total = list_changes(effort, rows[r])
        for i in range(count):
            core = effort.efforts[i] / total >= min(SEARCH.negligible[1], 0.5 / most)
            if effort.efforts[i] > 0:
                marks[r, effort.scale.fields.of[effort.columns[i]]] = _CORE if core else _MINOR
    best = 0
    for turn in range(len(chosen)):
        chosen[turn] = best
        for r in range(len(rows)):
            overlap, nested = _overlap(marks[chosen[turn]], marks[r], _MINOR)
            nested = nested or _overlap(marks[chosen[turn]], marks[r], _CORE)[1]
            left[r] += np.inf if nested else aversion * overlap
        for r in range(len(rows)):
            best = r if r == 0 or left[r] < left[best] else best
        if left[best] == np.inf:
            return turn + 1
    return len(chosen)


def _overlap(one: Indices, other: Indices, least: int) -> tuple[float, bool]:
    """Of the fields with a mark: the share that both have, and whether one set holds the other."""
    first = second = both = 0
    for field in range(len(one)):
        a, b = one[field] >= least, other[field] >= least
        first, second, both = first + a, second + b, both + (a and b)
    return both / max(first + second - both, 1), both == min(first, second)
