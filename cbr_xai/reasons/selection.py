"""Selection by retrieval: the neighbours say which explainers are worth running."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.cases.case import FAITHFULNESS, ROBUSTNESS, ROWS, TRUSTED, Case
from cbr_xai.methods.registry import PACKAGED
from cbr_xai.problem.query import Query
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.records.codes import EXCLUSIONS


class NeighbourStats:
    """How each explainer fared on the neighbours, counting only those where it ran."""

    def __init__(self, names: tuple[str, ...], cases: Sequence[Case], width: int) -> None:
        self.names, self.cases = names, cases
        tables = [case.table(names) for case in cases]
        self.values = np.array([values for values, _ in tables]).reshape(-1, len(names), width)
        results = np.array([results for _, results in tables]).reshape(-1, len(names), 4)
        measured = ~np.isnan(results)
        results = np.where(measured, results, 0.0)
        self.ran: Mask = measured[:, :, FAITHFULNESS]
        means = results.sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
        self.robustness: Vector = np.where(
            measured[:, :, ROBUSTNESS].any(axis=0), means[:, ROBUSTNESS], 1.0
        )
        self.rows: Vector = means[:, ROWS]
        self._scores = results[:, :, FAITHFULNESS]
        best, own = self._scores.max(axis=1, initial=0.0) @ self.ran, self._scores.sum(axis=0)
        self.faithfulness: Vector = np.divide(own, best, out=np.ones(len(names)), where=best > 0)
        self.known: Mask = self.ran.sum(axis=0) >= REASONS.fewest_cases
        self.distrusted: Mask = self.known & (
            (means[:, TRUSTED] < 0.5) | (self.faithfulness < REASONS.member_floor)
        )
        self.distrusted &= (self.known & ~self.distrusted).any()  # someone has to explain
        self.usable: Mask = self.known & ~self.distrusted
        light = self.usable & [name not in PACKAGED for name in names]
        self.usable = light if light.any() else self.usable

    def choose(
        self, query: Query, top_candidates: Mask, cost_gaps: Vector
    ) -> tuple[list[str], float]:
        """The two or three explainers likeliest to support the advice, and the support expected.

        ``top_candidates`` are the changes of the best candidates so far, and ``cost_gaps`` how
        much more each costs than the best. Only the neighbours' stored values are scored against
        them; the explainers that then run never see a counterfactual.
        """
        usable = np.flatnonzero(self.usable)
        usable = np.sort(
            usable[np.argsort(-self.faithfulness[usable], kind="stable")[: REASONS.largest_panel]]
        )
        subsets = _subsets(len(usable))
        faithful = subsets @ self.faithfulness[usable]
        subsets = subsets[faithful >= min(REASONS.subset_floor, faithful.max())]
        complete = (~self.ran[:, usable] @ subsets.T) == 0  # case, subset
        weights = complete / (np.arange(len(self.cases)) + 4.0)[:, None] + 1e-12
        gains = np.maximum(self._foreseen(query, usable, subsets, weights), 0.0) * query.limits.free
        if not len(top_candidates):
            top_candidates = np.array([case.changed for case in self.cases]) & query.limits.free
            cost_gaps = np.zeros(len(top_candidates))
        most = np.sort(gains)[:, :, ::-1].cumsum(axis=2) + 1e-12
        support = (
            gains @ top_candidates.T / most[:, :, top_candidates.sum(axis=1) - 1] - cost_gaps
        ).max(axis=2)
        expected = (weights * support).sum(axis=0) / weights.sum(axis=0)
        worth = expected - REASONS.per_thousand_rows * (subsets > 0) @ self.rows[usable] / 1000
        best = (worth * complete.any(axis=0)).round(9).argmax()
        return [self.names[n] for n in usable[subsets[best] > 0]], float(expected[best])

    def _foreseen(self, query: Query, usable: Indices, subsets: Matrix, weights: Matrix) -> Matrix:
        """Each subset's consensus on each case, adapted to the row: shape (case, subset, feature).

        A feature's attribution depends most on its own value, so each moves towards the mean of
        the cases that are like the row in that feature.
        """
        scores = self._scores[:, None, usable]
        best = np.where(subsets > 0, scores, -np.inf).max(axis=2, keepdims=True)
        shares = subsets * ((scores >= REASONS.row_floor * best) | (best <= 0))
        joined = (shares / shares.sum(axis=2, keepdims=True)) @ self.values[:, usable]
        schema, deviation = query.schema, query.problem.deviation
        units = np.where(schema.categorical, 1.5, schema.span / np.where(deviation, deviation, 1))
        gaps = schema.gaps(query.x, np.array([case.x for case in self.cases])) * units
        likeness = weights[:, :, None] * (np.exp(-2 * gaps) + 1e-9)[:, None]
        adapted: Matrix = (likeness * joined).sum(axis=0) / likeness.sum(axis=0)
        return REASONS.adapted * adapted + (1 - REASONS.adapted) * joined

    def passed_over(self, place: int) -> str:
        """Why an explainer was not chosen."""
        if not self.known[place]:
            return "it ran on too few of the similar cases to judge"
        if self.distrusted[place]:
            return EXCLUSIONS["distrusted"]
        if not self.usable[place]:
            return "its package is slow to load, so it runs with the whole panel only"
        return "others promised more support for their cost, above the faithfulness floor"


@cache
def _subsets(count: int) -> Matrix:
    """Every pair and triple, as equal shares; a lone explainer is its own subset."""
    subsets = [subset for size in (min(2, count), 3) for subset in combinations(range(count), size)]
    return np.array([np.isin(np.arange(count), subset) / len(subset) for subset in subsets])
