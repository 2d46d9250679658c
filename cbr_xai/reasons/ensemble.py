"""The reasons: run explainers on the row, and join them by AGREE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.consensus.agree import aggregate
from cbr_xai.errors import ModelError
from cbr_xai.methods import registry
from cbr_xai.models.tasks import Task, attempt, gather
from cbr_xai.problem.players import adding_up
from cbr_xai.problem.query import Query
from cbr_xai.reasons.deletion import deletion_scores
from cbr_xai.reasons.weights import WeightedPanel
from cbr_xai.records.codes import Exclusion


@dataclass(frozen=True)
class ExplainerRun:
    """One explainer's answer."""

    estimate: Estimate
    model_rows: int
    excluded: Exclusion | None


class Reasons:
    """``values`` is the consensus in score units: positive holds the row away from its goal.

    ``weights``, ``shares`` and ``faithfulness_of`` are in the order of ``runs``.
    """

    def __init__(self, query: Query, panel: WeightedPanel) -> None:
        self.query, self.panel = query, panel
        self.baseline = float(query.goal.score(query.population.outputs).mean())
        self.runs: dict[str, ExplainerRun] = {}
        self.failures: dict[str, str] = {}
        self.weights: Vector = np.empty(0)
        self.shares: Matrix = np.empty((0, len(query.x)))  # L1-normalised values
        self.consensus: Vector = np.zeros(len(query.x))  # of the shares
        self.values: Vector = np.zeros(len(query.x))
        # The standard error of each value, as a weighted mean of the explainers' estimates.
        self.errors: Vector = np.zeros(len(query.x))
        self.faithfulness = 0.0
        self.faithfulness_of: list[float] = []

    def run_explainers(self, names: Sequence[str]) -> Task[None]:
        """Run those of the explainers that have not run yet. One that fails is only noted."""
        query, panel = self.query, self.panel
        new = [name for name in names if name not in self.runs and name not in self.failures]
        answers = yield from gather([attempt(registry.estimate, query, name) for name in new])
        for name, answer in zip(new, answers, strict=True):
            if isinstance(answer, Exception):
                self.failures[name] = registry.failure(answer)
                continue
            found, rows = answer
            excluded = panel.excluded.get(name)
            if name not in registry.BUILT_IN:
                if len(found.values) > 1 and found.values.min() == found.values.max():
                    excluded = "uniform"
                found = replace(found, values=query.players.gathered(found.values))
            self.runs[name] = ExplainerRun(found, rows, excluded)
        self.runs = {name: self.runs[name] for name in panel.names if name in self.runs}
        if self.runs:
            self._join()
        elif rest := [name for name in panel.names if name not in self.failures]:
            yield from self.run_explainers(rest)
        else:
            causes = "; ".join(f"{name} {cause}" for name, cause in self.failures.items())
            raise ModelError(f"no explainer worked: {causes}")

    def measure_faithfulness(self) -> Task[None]:
        values = [ran.estimate.values for ran in self.runs.values()]
        scores = yield from deletion_scores(self.query, [self.values, *values])
        self.faithfulness, *self.faithfulness_of = scores

    @property
    def spread(self) -> Vector:
        """By column, the weighted standard deviation of the explainers' shares."""
        freedom = 1 - self.weights @ self.weights
        squares = self.weights @ (self.shares - self.consensus) ** 2
        return np.sqrt(squares / freedom) if freedom > 1e-9 else np.zeros(len(squares))

    def _join(self) -> None:
        runs, how = self.runs.values(), self.query.settings.aggregation
        values = np.array([ran.estimate.values for ran in runs])
        sizes = np.abs(values).sum(axis=1)
        kept = np.array([ran.excluded is None for ran in runs])
        weights = self.panel.weights[list(map(self.panel.names.index, self.runs))] * kept
        weights = weights if weights.any() else kept if kept.any() else np.ones(len(kept))
        if how == "max":
            weights = np.arange(len(kept)) == weights.argmax()
        self.weights = weights / weights.sum()
        self.shares = values / np.where(sizes > 0, sizes, 1.0)[:, None]
        median = how == "median"  # the other aggregations are weighted means of the shares
        self.consensus = (
            aggregate(values, self.weights, how) if median else self.weights @ self.shares
        )
        gap = self.query.score - self.baseline
        self.values = adding_up(self.consensus * (self.weights @ sizes), gap)
        size = np.abs(self.values).sum() / (np.abs(self.consensus).sum() or 1.0)
        self.errors = size * np.sqrt(self.weights**2 @ (self.shares - self.consensus) ** 2)
