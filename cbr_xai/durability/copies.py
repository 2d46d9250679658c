"""Refitted copies of the user's model, which stand for the retrains to come."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.durability.margin import Margin
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.errors import ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.refit import refitted
from cbr_xai.models.tasks import ask_each, run
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query


@dataclass(frozen=True)
class Advised:
    """A row, candidates for it, and their margins on the problem's own model."""

    query: Query
    rows: Matrix
    margins: Vector
    options: int = 0  # how many of the first candidates were given as options


class Tried(NamedTuple):
    margins: Vector  # on the model that the copies are retrains of
    held: Vector  # the share of the copies that confirm each candidate


@dataclass(frozen=True)
class Copies:
    """Where the reference rows are a sample, copies differ from the model more than retrains do.

    They are then taken as retrains of a ``stand_in`` that was fitted on the whole sample.
    """

    retrained: list[ModelWrapper]
    stand_in: ModelWrapper | None

    def tried(self, advised: Sequence[Advised]) -> list[Tried | None]:
        """None for a row on whose candidates a copy failed."""
        models = [*self.retrained, *([self.stand_in] if self.stand_in else [])] if advised else []
        replies = [run(ask_each([own.rows for own in advised]), model) for model in models]
        return [self._tried(own, outputs) for own, *outputs in zip(advised, *replies, strict=True)]

    def _tried(self, own: Advised, replies: Sequence[Matrix | ModelError]) -> Tried | None:
        margin = Margin(own.query.goal)
        margins = [margin(outputs) for outputs in replies if not isinstance(outputs, ModelError)]
        if len(margins) < len(replies):
            return None
        base = margins.pop() if self.stand_in else own.margins
        return Tried(base, np.mean(np.array(margins) > 0, axis=0))


def fitted_copies(problem: Problem) -> Copies | None:
    """None if the target is unknown, or the model cannot be fitted again to the same effect."""
    labelled = np.array([row["label"] is not None for row in problem.references])
    places = np.flatnonzero(problem.sampled & labelled)
    size, count = int(DURABILITY.copy_share * len(places)), problem.settings.refits
    if size < 2 or not count:
        return None
    sample = problem.spec.table_rows > DURABILITY.larger_table * np.count_nonzero(problem.sampled)
    copies = []
    for number in range(count + sample):
        rng = np.random.default_rng([problem.seed, number])
        own = np.sort(rng.permutation(places)[:size]) if number < count else places
        copy = _copy(problem, own, int(rng.integers(2**31)))
        if copy is None or (not number and not _resembles(problem, copy, places)):
            return None
        copies.append(copy)
    return Copies(copies[:count], copies[-1] if sample else None)


def _copy(problem: Problem, places: Indices, seed: int) -> ModelWrapper | None:
    spec, frame = problem.spec, problem.schema.decode(problem.rows[places])
    targets = [problem.references[n]["label"] for n in places]
    model = refitted(problem.model, frame, targets, seed, labels=spec.labels, calling=spec.calling)
    if model is None:
        return None
    predictor = adapt(model, frame.head(8), labels=spec.labels, calling=spec.calling)
    return ModelWrapper(predictor, problem.schema)


def _resembles(problem: Problem, copy: ModelWrapper, places: Indices) -> bool:
    """A model that was fitted with weights, or on other rows, has copies that mislead."""
    try:
        gaps = (copy(problem.rows[places]) - problem.outputs[places]).mean(axis=0)
    except ModelError:
        return False
    return bool(np.abs(gaps).max() < DURABILITY.most_bias * problem.decision.spread)
