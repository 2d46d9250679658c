"""The reasons: run explainers on the row, test each against the model, and join them by AGREE."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Vector
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.consensus.agree import aggregate
from cbr_xai.consensus.alignment import alignment_weights
from cbr_xai.errors import ModelError
from cbr_xai.methods import registry
from cbr_xai.metrics.faithfulness import deletion_masks, masked_rows
from cbr_xai.models.tasks import Task, attempt, gather
from cbr_xai.problem.query import Query
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.reasons.robustness import Robustness, measure_robustness
from cbr_xai.reasons.selection import NeighbourStats
from cbr_xai.records.codes import Exclusion


@dataclass
class ExplainerRun:
    """One explainer's answer and what the tests made of it."""

    estimate: Estimate
    model_rows: int
    trust: float  # its robustness or alignment, measured here or on the neighbours
    faithfulness: float = 0.0
    robustness: float | None = None
    excluded: Exclusion | None = None
    weight: float = 0.0


def deletion_scores(
    query: Query, attributions: list[Vector], falls: dict[bytes, float]
) -> Task[list[float]]:
    """Each attribution's faithfulness. ``falls`` remembers the sets of features already tried."""
    masks = [deletion_masks(values) for values in attributions]
    keys = [[mask.tobytes() for mask in own] for own in masks]
    pairs = (pair for own in zip(keys, masks, strict=True) for pair in zip(*own, strict=True))
    if new := {key: mask for key, mask in pairs if key not in falls}:
        rows = masked_rows(query.x, query.background[: REASONS.deletion_rows], list(new.values()))
        scores = query.goal.score((yield rows)).reshape(len(new), -1).mean(axis=1)
        falls.update(zip(new, (query.score - scores).tolist(), strict=True))
    return [sum(falls[key] for key in own) / len(own) for own in keys]


class Reasons:
    """``values`` is the consensus in score units: positive holds the row away from its goal."""

    def __init__(self, query: Query, stats: NeighbourStats) -> None:
        self.query, self.stats = query, stats
        self.runs: dict[str, ExplainerRun] = {}
        self.failures: dict[str, str] = {}
        self.values: Vector = np.zeros(len(query.x))
        self.faithfulness = 0.0
        self.path_flips: float | None = None  # share of the robustness path with another outcome
        self._falls: dict[bytes, float] = {}

    def run_explainers(self, names: Sequence[str]) -> Task[None]:
        """Run those of the explainers that have not run yet. One that fails is only noted."""
        new = [name for name in names if name not in self.runs and name not in self.failures]
        answers = yield from gather([attempt(registry.estimate, self.query, name) for name in new])
        stats = self.stats
        for name, answer in zip(new, answers, strict=True):
            place = stats.names.index(name)
            if isinstance(answer, Exception):
                self.failures[name] = registry.failure(answer)
                continue
            found, rows = answer
            self.runs[name] = ran = ExplainerRun(found, rows, stats.robustness[place])
            if stats.distrusted[place]:
                ran.excluded = "distrusted"
        if self.runs:
            self._join()
        elif rest := [name for name in stats.names if name not in self.failures]:
            yield from self.run_explainers(rest)
        else:
            causes = "; ".join(f"{name} {cause}" for name, cause in self.failures.items())
            raise ModelError(f"no explainer worked: {causes}")

    def filter_by_faithfulness(self) -> Task[None]:
        """Measure every explainer's faithfulness, and join those that pass."""
        runs = list(self.runs.values())
        values = [ran.estimate.values for ran in runs]
        *scores, _ = yield from deletion_scores(self.query, [*values, self.values], self._falls)
        for ran, score in zip(runs, scores, strict=True):
            ran.faithfulness = score
        best = max((o.faithfulness for o in runs if not o.excluded), default=0.0)
        for ran, own in zip(runs, values, strict=True):
            if len(own) > 1 and own.min() == own.max():
                ran.excluded = "uniform"
            elif ran.excluded in (None, "distrusted") and (
                ran.faithfulness < REASONS.row_floor * best and best > 0
            ):
                ran.excluded = "unfaithful"
        self._join()

    def test_robustness(self) -> Task[None]:
        """Measure each explainer's robustness, which becomes its weight."""
        values = {name: ran.estimate.values for name, ran in self.runs.items()}
        found: Robustness = yield from measure_robustness(self.query, values)
        self.path_flips = found.path_flips
        for name, ran in self.runs.items():
            ran.excluded = found.excluded.get(name, ran.excluded)
            if name in found.scores:
                ran.trust = ran.robustness = found.scores[name]

    def test_new_plugins(self) -> Task[None]:
        """A plugin that the neighbours know nothing of gets the tests of the whole panel."""
        for name, known in zip(self.stats.names, self.stats.known, strict=True):
            if name in self.runs and name not in registry.BUILT_IN and not known:
                return (yield from self.test_robustness())

    def score_consensus(self) -> Task[None]:
        """Measure the faithfulness of the consensus itself."""
        (self.faithfulness,) = yield from deletion_scores(self.query, [self.values], self._falls)

    def _join(self) -> None:
        runs = list(self.runs.values())
        values = np.array([ran.estimate.values for ran in runs])
        kept = np.array([ran.excluded is None for ran in runs])
        weights = self._trust(runs) * kept
        weights = weights if weights.any() else kept if kept.any() else np.ones(len(kept))
        how = self.query.settings.aggregation
        if how != "weighted":
            weights = np.arange(len(kept)) == weights.argmax() if how == "max" else weights > 0
        weights = weights / weights.sum()
        for ran, weight in zip(runs, weights.tolist(), strict=True):
            ran.weight = weight
        self.values = aggregate(values, weights, how) * (weights @ np.abs(values).sum(axis=1))

    def _trust(self, runs: list[ExplainerRun]) -> Vector:
        stats = self.stats
        if self.query.settings.weighting == "alignment":
            places = [stats.names.index(name) for name in self.runs]
            stored = stats.values[stats.ran[:, places].all(axis=1)][:, places]
            if len(stored) >= REASONS.aligned_cases:
                return alignment_weights(stored.swapaxes(0, 1))
        return np.array([ran.trust for ran in runs])
