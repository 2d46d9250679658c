"""The cells in which candidates differ from a row, and the effort that each asks."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs

_APART = 4.0  # between the columns' stretches of the one sorted array


class EffortScale:
    """A number's position is the mean of its share of the range and its percentile.

    Equal values share the middle of their percentiles, so leaving a common 0 is not cheap.
    """

    def __init__(self, problem: Problem) -> None:
        rules, schema = problem.rules, problem.schema
        rows = problem.rows[problem.sampled] if problem.sampled.any() else problem.rows
        self.amounts: Matrix = np.where(rules.is_code(rows), np.nan, rows)
        self.span: Vector = rules.span
        self._low = np.nan_to_num(np.fmin.reduce(self.amounts))
        columns = np.arange(len(schema))
        self.grouped: Mask = np.bincount(rules.fields)[rules.fields] > 1
        self.whole: Mask = schema.categorical | self.grouped  # such a change is made or not
        keys = self._keys(columns, self.amounts)[1]
        self._counts = np.maximum((~np.isnan(keys)).sum(axis=0), 1)
        # Every column's distinct values in one sorted array, and how many cells lie below each.
        distinct, repeats = np.unique(keys[~np.isnan(keys)], return_counts=True)
        self._sorted, self._repeats = np.append(distinct, np.inf), np.append(repeats, 0)
        self._below = np.cumsum(self._repeats) - self._repeats
        self._starts = self._below[self._sorted.searchsorted(_APART * (columns - 0.5))]

    def _keys(self, columns: Indices, values: Matrix) -> tuple[Matrix, Matrix]:
        shares = (values - self._low[columns]) / self.span[columns]
        return shares, _APART * columns + np.minimum(np.maximum(shares, -1.5), 1.5)

    def positions(self, columns: Indices, values: Vector) -> Vector:
        shares, keys = self._keys(columns, values)
        at = self._sorted[:-1].searchsorted(keys)
        ranks = self._below[at] + (self._sorted[at] == keys) * self._repeats[at] / 2
        positions: Vector = (shares + (ranks - self._starts[columns]) / self._counts[columns]) / 2
        return positions


@dataclass(frozen=True)
class Changes:
    """One entry for each changed field of each candidate, in the order of the candidates."""

    count: int  # of candidates
    rows: Indices
    columns: Indices  # for a one-hot field, the column that is switched on, if one is
    values: Vector
    efforts: Vector  # 0 for a derived column, which nobody changes by itself
    shares: Vector  # of the candidate's effort
    effort: Vector  # by candidate

    def moved(self) -> list[Indices]:
        """For each candidate, the columns that somebody must change."""
        asked = self.efforts > 0
        ends = self.rows[asked].searchsorted(np.arange(self.count + 1)).tolist()
        columns = self.columns[asked]
        return [columns[start:end] for start, end in pairwise(ends)]

    def total(self, amounts: Vector | Mask) -> Vector:
        """An amount for each entry, summed by candidate."""
        return np.asarray(np.bincount(self.rows, amounts, self.count), dtype=float)


class Effort:
    """One row's measure: the change in position, or 1 for a category or a value that was unknown.

    Each field's part is multiplied by its cost in the policy.
    """

    def __init__(self, query: Query) -> None:
        self._x, rules = query.x, query.problem.rules
        self.scale = query.problem.keep("effort scale", lambda: EffortScale(query.problem))
        self._fields = rules.fields if self.scale.grouped.any() else None
        self._costs = query.limits.cost * ~query.limits.derived
        amounts = np.where(self.scale.whole | rules.is_code(query.x[None])[0], np.nan, query.x)
        # NaN where the row's value is no amount.
        self.positions: Vector = self.scale.positions(np.arange(len(amounts)), amounts)

    def changes(self, rows: Matrix) -> Changes:
        owners, columns = np.nonzero(differs(self._x, rows))
        values = rows[owners, columns]
        if self._fields is not None:
            keys = owners * len(self._x) + self._fields[columns]
            order = np.lexsort((-values, keys))
            kept = order[np.diff(keys[order], prepend=-1) != 0]
            owners, columns, values = owners[kept], columns[kept], values[kept]
        moved = np.abs(self.scale.positions(columns, values) - self.positions[columns])
        efforts = np.where(np.isnan(moved), 1.0, moved) * self._costs[columns]
        effort = np.asarray(np.bincount(owners, efforts, len(rows)), dtype=float)
        shares = efforts / (effort[owners] + 1e-300)
        return Changes(len(rows), owners, columns, values, efforts, shares, effort)
