"""The fields in which a candidate differs from a row, and the effort that each asks."""

import math

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import Passed, kernel
from cbr_xai.policy.fields import Fields
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differ


class EffortScale(Passed):
    """A number's position is the mean of its share of the range and its percentile.

    Equal values share the middle of their percentiles, so leaving a common 0 is not cheap.
    """

    fields: Fields
    whole: Mask  # such a change is made or not
    low: Vector
    span: Vector
    seen: Vector  # each column's distinct amounts in order, and then infinity
    below: Indices  # how many of the column's cells lie below each
    starts: Indices  # where each column's begin

    def __init__(self, problem: Problem) -> None:
        rules, schema = problem.rules, problem.schema
        rows = problem.rows[problem.sampled] if problem.sampled.any() else problem.rows
        self.amounts: Matrix = np.where(rules.is_code(rows), np.nan, rows)
        self.fields, self.span = rules.structure.fields, rules.span
        self.low = np.nan_to_num(np.fmin.reduce(self.amounts))
        self.whole = schema.categorical | self.fields.grouped[rules.fields]
        tallies = [np.unique(own[~np.isnan(own)], return_counts=True) for own in self.amounts.T]
        self.seen = np.concatenate([np.append(values, np.inf) for values, _ in tallies])
        self.below = np.concatenate([np.append(0, counts.cumsum()) for _, counts in tallies])
        self.starts = np.cumsum([0, *(len(values) + 1 for values, _ in tallies)])

    def positions(self, columns: Indices, values: Vector) -> Vector:
        positions = np.empty(len(values))
        _positions(self, columns, values, positions)
        return positions


def _position(scale: EffortScale, n: int, value: float) -> float:
    at, last = scale.starts[n], scale.starts[n + 1] - 1
    size = last - at + 1
    while size > 1:
        half = size >> 1
        at += half * (scale.seen[at + half - 1] < value)
        size -= half
    rank = (scale.below[at] + scale.below[min(at + (scale.seen[at] == value), last)]) / 2
    share = (value - scale.low[n]) / scale.span[n]
    return float(share + rank / max(scale.below[last], 1)) / 2


@kernel
def _positions(scale: EffortScale, columns: Indices, values: Vector, positions: Vector) -> None:
    for i in range(len(values)):
        positions[i] = _position(scale, columns[i], values[i])


class Effort(Passed):
    """One row's measure: the change in position, or 1 for a category or a value that was unknown.

    Each field's part is multiplied by its cost in the policy.
    """

    scale: EffortScale
    x: Vector
    positions: Vector  # NaN where the row's value is no amount
    costs: Vector  # 0 for a derived column, which nobody changes by itself
    # Where ``list_changes`` leaves a candidate's changes, one for each field:
    columns: Indices  # for a one-hot field, the column that is switched on, if one is
    efforts: Vector

    def __init__(self, query: Query) -> None:
        self.x, count = query.x, len(query.x)
        self.scale = query.problem.keep("effort scale", lambda: EffortScale(query.problem))
        self.costs = query.limits.cost * ~query.limits.derived
        amounts = np.where(self.scale.whole, np.nan, query.limits.amounts)
        self.positions = self.scale.positions(np.arange(count), amounts)
        self.columns, self.efforts = np.empty(count, np.intp), np.empty(count)

    def changes(self, row: Vector) -> tuple[Indices, Vector]:
        """A column and the effort for each field in which a candidate differs."""
        count = _count_changes(self, row)
        return self.columns[:count].copy(), self.efforts[:count].copy()

    def moved(self, row: Vector) -> Indices:
        """The columns that somebody must change."""
        columns, efforts = self.changes(row)
        return columns[efforts > 0]


def list_changes(effort: Effort, row: Vector) -> tuple[int, float]:
    """Fill ``effort.columns`` and ``effort.efforts``. Gives their number and the whole effort."""
    fields, count, total = effort.scale.fields, 0, 0.0
    for field in range(len(fields.grouped)):
        n = -1
        for at in range(fields.starts[field], fields.starts[field + 1]):
            member = fields.members[at]
            if differ(effort.x[member], row[member]) and (n < 0 or row[member] > row[n]):
                n = member
        if n < 0:
            continue
        moved = effort.positions[n]
        moved = moved if math.isnan(moved) else abs(_position(effort.scale, n, row[n]) - moved)
        effort.columns[count] = n
        effort.efforts[count] = (1.0 if math.isnan(moved) else moved) * effort.costs[n]
        total, count = total + effort.efforts[count], count + 1
    return count, total


@kernel
def _count_changes(effort: Effort, row: Vector) -> int:
    return list_changes(effort, row)[0]
