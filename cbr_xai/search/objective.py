"""The one objective that ranks all advice: MCF's, extended by durability and support."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Self

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.durability.forecast import Forecast
from cbr_xai.metrics.counterfactuals import SIZE_SHARE
from cbr_xai.problem.effort import Changes, Effort
from cbr_xai.problem.query import Query
from cbr_xai.search.parameters import SEARCH


@dataclass(frozen=True)
class Scores:
    """One number for each candidate in each field."""

    value: Vector  # of the objective; low is good
    effort: Vector
    margin: Vector
    durability: Vector
    fields: Vector  # the same for candidates that change the same fields
    identity: Vector  # the same for equal candidates

    def joined(self, more: Self) -> "Scores":
        names = (field.name for field in fields(self))
        return Scores(*(np.concatenate([getattr(self, n), getattr(more, n)]) for n in names))


class Objective:
    """log(effort) + changes + disagreement with the bases + want of support + risk of breaking.

    ``bases`` are the other generators' and the neighbours' advice for this row.
    """

    def __init__(
        self, query: Query, effort: Effort, forecast: Forecast, attribution: Vector, bases: Matrix
    ) -> None:
        self.query, self.effort, self.forecast = query, effort, forecast
        self.attribution, self.bases = attribution, bases
        limits, owners = query.limits, query.problem.rules.fields
        may_change = np.bincount(owners, limits.free | limits.derived) > 0
        gains = np.maximum(np.bincount(owners, attribution), 0.0) * may_change
        self.gains: Vector = gains[owners]  # by column: the positive attribution of its field
        most = np.sort(gains)[::-1].cumsum()
        self.most: Vector = np.where(most > 0, most, 1.0)  # on any 1, 2, ... fields
        self.least_effort = SEARCH.least_effort * float(limits.cost.min())
        self._labels = _labels(len(owners))[owners]
        self._base_moves = self._moves(np.arange(len(owners)), bases).T

    def scores(self, rows: Matrix, outputs: Matrix) -> Scores:
        changes = self.effort.changes(rows)
        margin = self.forecast.margin(outputs)
        durability = self.forecast.durability(margin, self.forecast.terms(changes))
        moved = changes.efforts > 0
        nudged = (
            moved
            & (changes.efforts < SEARCH.negligible[0])
            & (changes.shares < SEARCH.negligible[1])
        )
        value = self.asked(changes.effort, changes.total(moved), self.support(changes, ~nudged))
        value += SEARCH.nudge * changes.total(nudged)
        value += SEARCH.disagreement * self.disagreement(changes)
        value += SEARCH.broken * (1 - durability)
        value += SEARCH.shortfall * np.maximum(SEARCH.durable - durability, 0)
        labels = self._labels[changes.columns]
        identity = changes.total(labels * (2 + np.cos(changes.values) + changes.efforts))
        return Scores(
            value.round(9),
            changes.effort,
            margin,
            durability,
            changes.total(labels * moved),
            identity,
        )

    def asked(self, effort: Vector, count: Vector | int, support: Vector) -> Vector:
        """The terms that can be foreseen without the model."""
        value: Vector = np.log(effort + self.least_effort) + SEARCH.per_change * count
        return value + SEARCH.unsupported * (1 - support)

    def support(self, changes: Changes, counted: Mask | bool = True) -> Vector:
        """The share of the most positive attribution that so many fields could have."""
        gains = self.gains[changes.columns] * counted
        counts = np.bincount(changes.rows, minlength=changes.count)
        shares: Vector = np.minimum(changes.total(gains) / self.most[counts - 1], 1.0)
        return shares

    def disagreement(self, changes: Changes) -> Vector:
        """The mean size-and-direction disagreement with the bases, less that of changing nothing.

        It is summed over the features, not averaged, so that it does not fade in a wide table.
        """
        if not len(self.bases):
            return np.zeros(changes.count)
        theirs = self._base_moves[changes.columns]
        own = self._moves(changes.columns, changes.values)[:, None]
        whole = self.effort.scale.whole[changes.columns, None]
        size = np.where(whole, own != theirs, np.abs(own - theirs)) - np.minimum(np.abs(theirs), 1)
        opposed = np.where(whole, own != theirs, own * theirs <= 0) - (theirs != 0) * 1.0
        each = (SIZE_SHARE * size + (1 - SIZE_SHARE) * opposed).mean(axis=1)
        return changes.total(each * (changes.efforts > 0))

    def _moves(self, columns: Indices, values: Matrix) -> Matrix:
        """Signed shares of the range; for a category, its new code plus 1. No change is 0."""
        x, scale = self.query.x[columns], self.effort.scale
        amount = ~np.isnan(self.effort.positions[columns])
        shares = np.where(amount, (values - x) / scale.span[columns], 1.0).clip(-1, 1)
        moves = np.where(scale.whole[columns], values + 1, shares)
        return np.where((values == x) | np.isnan(values), 0.0, moves)


@cache
def _labels(width: int) -> Vector:
    """A whole number for each field, so unlike the others that a sum names a set of fields."""
    return np.random.default_rng(0).integers(1, 2**40, width).astype(float)
