"""The durability of one row's candidates."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.durability.margin import Margin, log_odds, prior_law
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.durability.retraining import Retraining, move_key
from cbr_xai.problem.effort import Changes
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query

CERTAIN = [50.0, 1.0]  # the law under which all valid advice lasts; images take it


class Forecast:
    """``retraining`` holds what was learnt, if anything, with this row's neighbours as cases."""

    def __init__(self, query: Query, retraining: Retraining | None) -> None:
        problem, self._query = query.problem, query
        self.margin, self._moves = Margin(query.goal), None
        if problem.images or retraining is None:
            self._intercept, self._slope = CERTAIN if problem.images else prior_law(problem)
            return
        intercept, self._slope = retraining.laws[outcome_key(query)]
        self._intercept = intercept + retraining.shift + _local_shift(retraining)
        if retraining.moves:
            key = "move terms", tuple(retraining.moves.values())
            self._moves = problem.keep(key, lambda: _move_terms(problem, retraining))

    def terms(self, changes: Changes) -> Vector:
        """Each candidate's term for its kinds of move, weighted by their shares of its effort."""
        if self._moves is None:
            return np.zeros(changes.count)
        kinds = move_kinds(self._query, changes).clip(max=self._moves.shape[1] - 1)
        return changes.total(self._moves[changes.columns, kinds] * changes.shares)

    def durability(self, margins: Vector, terms: Vector) -> Vector:
        odds = np.exp(np.minimum(self._intercept + self._slope * margins + terms, 50.0))
        chances: Vector = odds / (1 + odds)
        return chances

    def needed(self, durability: float) -> float:
        """The margin that gives a usual move this durability."""
        return max((log_odds(durability) - self._intercept) / self._slope, 0.0)


def outcome_key(query: Query) -> str:
    return str(query.problem.decision.outcomes(query.output[None])[0])


def move_kinds(query: Query, changes: Changes) -> Indices:
    """For each changed cell, its kind as ``move_key`` takes it."""
    rises = changes.values > query.x[changes.columns]
    kinds = np.where(query.schema.categorical[changes.columns], changes.values, rises)
    return np.fmax(kinds, 0).astype(np.intp)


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
