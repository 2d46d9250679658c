"""The durability of one row's candidates."""

import math

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.durability.margin import Margin, log_odds, prior_law
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.durability.retraining import Retraining, move_key
from cbr_xai.kernels import Passed, kernel
from cbr_xai.problem.effort import Effort, list_changes
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query

CERTAIN = [50.0, 1.0]  # the law under which all valid advice lasts; images take it


class Forecast(Passed):
    """``retraining`` holds what was learnt, if anything, with this row's neighbours as cases."""

    margin: Margin
    intercept: float
    slope: float
    moves: Matrix  # the terms, by column and kind of move
    categorical: Mask

    def __init__(self, query: Query, retraining: Retraining | None) -> None:
        problem, self.categorical = query.problem, query.schema.categorical
        goal, self.moves = query.goal, np.zeros((len(query.x), 1))
        self.margin = problem.keep(goal, lambda: Margin(goal)) if goal.classes else Margin(goal)
        if problem.images or retraining is None:
            self.intercept, self.slope = CERTAIN if problem.images else prior_law(problem)
            return
        intercept, self.slope = map(float, retraining.laws[outcome_key(query)])
        self.intercept = intercept + retraining.shift + _local_shift(retraining)
        if retraining.moves:
            key = "move terms", tuple(retraining.moves.values())
            self.moves = problem.keep(key, lambda: _move_terms(problem, retraining))

    def durability(self, effort: Effort, rows: Matrix, margins: Vector) -> Vector:
        chances = np.empty(len(rows))
        _durabilities(self, effort, rows, margins, chances)
        return chances

    def needed(self, durability: float) -> float:
        """The margin that gives a usual move this durability."""
        return max((log_odds(durability) - self.intercept) / self.slope, 0.0)


def outcome_key(query: Query) -> str:
    return str(query.problem.decision.outcomes(query.output[None])[0])


def move_kind(categorical: bool, before: float, after: float) -> int:
    """The kind of a change, as ``move_key`` takes it."""
    return (int(after) if after > 0 else 0) if categorical else int(after > before)


def durability_of(law: Forecast, effort: Effort, row: Vector, count: int, margin: float) -> float:
    """For a row whose changes were just listed. Each counts by its share of the effort."""
    terms, total = 0.0, 1e-300
    for i in range(count):
        n = effort.columns[i]
        kind = min(move_kind(law.categorical[n], effort.x[n], row[n]), law.moves.shape[1] - 1)
        terms, total = terms + law.moves[n, kind] * effort.efforts[i], total + effort.efforts[i]
    odds = math.exp(min(law.intercept + law.slope * margin + terms / total, 50.0))
    return odds / (1 + odds)


@kernel
def _durabilities(
    law: Forecast, effort: Effort, rows: Matrix, margins: Vector, chances: Vector
) -> None:
    for r in range(len(rows)):
        count = list_changes(effort, rows[r])[0]
        chances[r] = durability_of(law, effort, rows[r], count, margins[r])


def _local_shift(retraining: Retraining) -> float:
    """One step of Newton's method on the neighbours' evidence, from the shift that all share."""
    surplus = sum(tested.surplus for tested in retraining.cases.values())
    information = sum(tested.information for tested in retraining.cases.values())
    return surplus / (information + DURABILITY.local_prior)


def _move_terms(problem: Problem, retraining: Retraining) -> Matrix:
    """By column and kind. The last kind stands for any category that the table does not have."""
    features = problem.schema.features
    sizes = [feature.known if feature.kind == "category" else 2 for feature in features]
    terms = np.zeros((len(features), max(sizes) + 1))
    for own, feature, size in zip(terms, features, sizes, strict=True):
        own[:size] = [retraining.moves.get(move_key(feature, kind), 0.0) for kind in range(size)]
    return terms
