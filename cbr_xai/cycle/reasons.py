"""The reasons: run explainers on the row, test each against the model, and join them by AGREE."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.consensus.agree import aggregate
from cbr_xai.consensus.alignment import alignment_weights
from cbr_xai.cycle import panel
from cbr_xai.cycle.case import DISTRUSTED
from cbr_xai.cycle.select import ROW_FLOOR, Experience
from cbr_xai.errors import ModelError
from cbr_xai.metrics.faithfulness import deletion_masks, masked_rows
from cbr_xai.problem.arrays import Vector
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task, attempt, gather, metered
from cbr_xai.records import Cost

_DELETION_ROWS = 16
_ALIGNED_CASES = 10  # with fewer, a random explainer can align by chance


@dataclass
class Opinion:
    """One explainer's answer and what the tests made of it."""

    estimate: Estimate
    model_rows: int
    trust: float  # its robustness or alignment, measured here or on the neighbours
    faithfulness: float = 0.0
    robustness: float | None = None
    left_out: str | None = None
    weight: float = 0.0


def estimate(query: Query, name: str) -> Task[tuple[Estimate, int]]:
    """One explainer's checked answer, and the model rows it took."""
    before = query.cost["model_rows"]
    answer = panel.method(query.problem, "attribute", name)(query)
    cost: Cost = {"model_calls": 0, "model_rows": query.cost["model_rows"] - before}
    if isinstance(answer, Generator):
        answer = yield from metered(answer, cost)
    return panel.as_estimate(query, answer), cost["model_rows"]


def deletion_scores(
    query: Query, attributions: list[Vector], falls: dict[bytes, float]
) -> Task[list[float]]:
    """Each attribution's faithfulness. ``falls`` remembers the sets of features already tried."""
    masks = [deletion_masks(values) for values in attributions]
    keys = [[mask.tobytes() for mask in own] for own in masks]
    pairs = (pair for own in zip(keys, masks, strict=True) for pair in zip(*own, strict=True))
    if new := {key: mask for key, mask in pairs if key not in falls}:
        rows = masked_rows(query.x, query.background[:_DELETION_ROWS], list(new.values()))
        scores = query.goal.score((yield rows)).reshape(len(new), -1).mean(axis=1)
        falls.update(zip(new, (query.score - scores).tolist(), strict=True))
    return [sum(falls[key] for key in own) / len(own) for own in keys]


class Reasons:
    """``values`` is the consensus in score units: positive holds the row away from its goal."""

    def __init__(self, query: Query, experience: Experience) -> None:
        self.query, self.experience = query, experience
        self.opinions: dict[str, Opinion] = {}
        self.failures: dict[str, str] = {}
        self.values: Vector = np.zeros(len(query.x))
        self.faithfulness = 0.0
        self.path_flips: float | None = None  # share of the robustness path with another outcome
        self._falls: dict[bytes, float] = {}

    def hear(self, names: Sequence[str]) -> Task[None]:
        """Run those of the explainers that have not run yet. One that fails is only noted."""
        new = [name for name in names if name not in self.opinions and name not in self.failures]
        answers = yield from gather([attempt(estimate, self.query, name) for name in new])
        experience = self.experience
        for name, answer in zip(new, answers, strict=True):
            place = experience.names.index(name)
            if isinstance(answer, Exception):
                self.failures[name] = panel.failure(answer)
                continue
            found, rows = answer
            self.opinions[name] = opinion = Opinion(found, rows, experience.robustness[place])
            if experience.distrusted[place]:
                opinion.left_out = experience.passed_over(place)
        if self.opinions:
            self._join()
        elif rest := [name for name in experience.names if name not in self.failures]:
            yield from self.hear(rest)
        else:
            causes = "; ".join(f"{name} {cause}" for name, cause in self.failures.items())
            raise ModelError(f"no explainer worked: {causes}")

    def judge(self) -> Task[None]:
        """Measure every explainer's faithfulness, and join those that pass."""
        opinions = list(self.opinions.values())
        values = [opinion.estimate.values for opinion in opinions]
        *scores, _ = yield from deletion_scores(self.query, [*values, self.values], self._falls)
        for opinion, score in zip(opinions, scores, strict=True):
            opinion.faithfulness = score
        best = max((o.faithfulness for o in opinions if not o.left_out), default=0.0)
        for opinion, own in zip(opinions, values, strict=True):
            if len(own) > 1 and own.min() == own.max():
                opinion.left_out = "it gave every feature the same value"
            elif opinion.left_out in (None, DISTRUSTED) and (
                opinion.faithfulness < ROW_FLOOR * best and best > 0
            ):
                opinion.left_out = "it was below the faithfulness floor on this row"
        self._join()

    def confirm(self) -> Task[None]:
        """Measure the faithfulness of the consensus itself."""
        (self.faithfulness,) = yield from deletion_scores(self.query, [self.values], self._falls)

    def _join(self) -> None:
        opinions = list(self.opinions.values())
        values = np.array([opinion.estimate.values for opinion in opinions])
        kept = np.array([opinion.left_out is None for opinion in opinions])
        weights = self._trust(opinions) * kept
        weights = weights if weights.any() else kept if kept.any() else np.ones(len(kept))
        how = self.query.settings.aggregation
        if how != "weighted":
            weights = np.arange(len(kept)) == weights.argmax() if how == "max" else weights > 0
        weights = weights / weights.sum()
        for opinion, weight in zip(opinions, weights.tolist(), strict=True):
            opinion.weight = weight
        self.values = aggregate(values, weights, how) * (weights @ np.abs(values).sum(axis=1))

    def _trust(self, opinions: list[Opinion]) -> Vector:
        experience = self.experience
        if self.query.settings.weighting == "alignment":
            places = [experience.names.index(name) for name in self.opinions]
            stored = experience.values[experience.ran[:, places].all(axis=1)][:, places]
            if len(stored) >= _ALIGNED_CASES:
                return alignment_weights(stored.swapaxes(0, 1))
        return np.array([opinion.trust for opinion in opinions])
