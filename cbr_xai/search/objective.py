"""The one objective that ranks all advice: MCF's, extended by durability and support."""

import math

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.durability.forecast import Forecast, durability_of
from cbr_xai.durability.margin import margin_of
from cbr_xai.kernels import Passed, clamp, kernel
from cbr_xai.metrics.counterfactuals import SIZE_SHARE
from cbr_xai.problem.effort import Effort, list_changes
from cbr_xai.problem.query import Query
from cbr_xai.search.identity import identity_of, mixed
from cbr_xai.search.parameters import SEARCH

_VALUE, _EFFORT, _MARGIN, _DURABILITY, _SUPPORT, _FIELDS, _IDENTITY = _LINES = range(7)


class Scores:
    """One line of ``table`` for each of these, and one column for each candidate."""

    def __init__(self, table: Matrix | None = None) -> None:
        self.table = table = np.empty((len(_LINES), 0)) if table is None else table
        self.value: Vector = table[_VALUE]  # of the objective; low is good
        self.effort: Vector = table[_EFFORT]
        self.margin: Vector = table[_MARGIN]
        self.durability: Vector = table[_DURABILITY]
        self.support: Vector = table[_SUPPORT]
        self.fields: Vector = table[_FIELDS]  # the same for candidates that change the same fields
        self.identity: Vector = table[_IDENTITY]  # the same for equal candidates


class Objective(Passed):
    """log(effort) + changes + disagreement with the bases + want of support + risk of breaking.

    ``bases`` are the other generators' and the neighbours' advice for this row.
    """

    effort: Effort
    forecast: Forecast
    gains: Vector  # by column: the positive attribution of its field
    most: Vector  # on any 1, 2, ... fields
    least_effort: float
    base_moves: Matrix  # by column and base
    per_disagreement: float  # not compiled in, so that a benchmark can switch the term off

    def __init__(
        self, query: Query, effort: Effort, forecast: Forecast, attribution: Vector, bases: Matrix
    ) -> None:
        self.query, self.effort, self.forecast, self.bases = query, effort, forecast, bases
        limits, owners = query.limits, query.problem.rules.fields
        may_change = np.bincount(owners, limits.free | limits.derived) > 0
        gains = np.maximum(np.bincount(owners, attribution), 0.0) * may_change
        most = np.sort(gains)[::-1].cumsum()
        self.gains, self.most = gains[owners], np.where(most > 0, most, 1.0)
        self.least_effort = SEARCH.least_effort * float(limits.cost.min())
        self.base_moves, self.per_disagreement = np.empty(bases.T.shape), SEARCH.disagreement
        _fill_moves(effort, bases, self.base_moves)

    def scores(self, rows: Matrix, outputs: Matrix) -> Scores:
        table = np.empty((len(_LINES), len(rows)))
        _score(self, rows, outputs, table)
        return Scores(table)


def asked(objective: Objective, effort: float, count: int, support: float) -> float:
    """The terms that can be foreseen without the model."""
    value = math.log(effort + objective.least_effort) + SEARCH.per_change * count
    return value + SEARCH.unsupported * (1 - support)


@kernel
def _score(objective: Objective, rows: Matrix, outputs: Matrix, table: Matrix) -> None:
    effort, law = objective.effort, objective.forecast
    for r in range(len(rows)):
        row, margin = rows[r], margin_of(law.margin, outputs[r])
        count, total = list_changes(effort, row)
        moved = nudged = fields = 0
        gains = earned = disagreement = 0.0
        for i in range(count):
            n, own = effort.columns[i], effort.efforts[i]
            negligible = 0 < own < min(SEARCH.negligible[0], SEARCH.negligible[1] * total)
            gains += objective.gains[n]
            earned += 0.0 if negligible else objective.gains[n]
            if own > 0:
                moved, nudged = moved + 1, nudged + negligible
                fields = mixed(fields, effort.scale.fields.of[n])
                disagreement += _disagreement(objective, n, row[n])
        durability, most = durability_of(law, effort, row, count, margin), objective.most[count - 1]
        value = asked(objective, total, moved, min(earned / most, 1.0))
        value += SEARCH.nudge * nudged + objective.per_disagreement * disagreement
        value += SEARCH.broken * (1 - durability)
        value += SEARCH.shortfall * max(SEARCH.durable - durability, 0.0)
        table[_VALUE, r], table[_EFFORT, r] = np.rint(value * 1e9) / 1e9, total
        table[_MARGIN, r], table[_DURABILITY, r] = margin, durability
        table[_SUPPORT, r], table[_FIELDS, r] = min(gains / most, 1.0), fields
        table[_IDENTITY, r] = identity_of(effort.x, row)


def _disagreement(objective: Objective, n: int, value: float) -> float:
    """A cell's mean size-and-direction disagreement with the bases, less that of not changing it.

    It is summed over the features, not averaged, so that it does not fade in a wide table.
    """
    own, whole, total = _move(objective.effort, n, value), objective.effort.scale.whole[n], 0.0
    for theirs in objective.base_moves[n]:
        size = (1.0 * (own != theirs) if whole else abs(own - theirs)) - min(abs(theirs), 1.0)
        opposed = 1.0 * (own != theirs if whole else own * theirs <= 0) - 1.0 * (theirs != 0)
        total += SIZE_SHARE * size + (1 - SIZE_SHARE) * opposed
    return total / max(objective.base_moves.shape[1], 1)


def _move(effort: Effort, n: int, value: float) -> float:
    """A signed share of the range; for a category, its new code plus 1. No change is 0."""
    if value == effort.x[n] or math.isnan(value):
        return 0.0
    if effort.scale.whole[n]:
        return value + 1
    if math.isnan(effort.positions[n]):
        return 1.0
    return clamp((value - effort.x[n]) / effort.scale.span[n], -1.0, 1.0)


@kernel
def _fill_moves(effort: Effort, bases: Matrix, moves: Matrix) -> None:
    for n in range(len(moves)):
        for base in range(len(bases)):
            moves[n, base] = _move(effort, n, bases[base, n])
