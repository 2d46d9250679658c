"""Finding out which advice survives retraining: on refitted copies, and after a real update."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector, evenly_spaced
from cbr_xai.cases.workspace import View
from cbr_xai.durability.fit import Trials, fitted_law, trials_of
from cbr_xai.durability.forecast import Forecast
from cbr_xai.durability.margin import Margin
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.durability.retraining import Retraining, Tested
from cbr_xai.errors import CbrXaiError, ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.refit import refitted
from cbr_xai.models.tasks import Task, ask_each, run, run_each
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.problem.effort import Effort
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.records import Record
from cbr_xai.search.advice import Advice
from cbr_xai.search.opening import open_search
from cbr_xai.search.parameters import SEARCH
from cbr_xai.store.casebase import CaseBase


@dataclass(frozen=True)
class _Advised:
    """A row, candidates for it, and their margins on the problem's own model."""

    query: Query
    rows: Matrix
    margins: Vector


class Study:
    """One problem's model beside its refitted copies, which live only as long as this object."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _copies(self) -> list[ModelWrapper]:
        """None at all unless every one could be fitted and resembles the model."""
        problem, spec = self._problem, self._problem.spec
        places = np.flatnonzero(
            problem.sampled & [r["label"] is not None for r in problem.references]
        )
        size, copies = int(DURABILITY.copy_share * len(places)), []
        for number in range(problem.settings.refits if size > 1 else 0):
            rng = np.random.default_rng([problem.seed, number])
            own = np.sort(rng.permutation(places)[:size])
            frame, seed = problem.schema.decode(problem.rows[own]), int(rng.integers(2**31))
            targets = [problem.references[n]["label"] for n in own]
            model = refitted(
                problem.model, frame, targets, seed, labels=spec.labels, calling=spec.calling
            )
            if model is None:
                return []
            predictor = adapt(model, frame.head(8), labels=spec.labels, calling=spec.calling)
            copies.append(ModelWrapper(predictor, problem.schema))
        return copies if copies and self._resembles(copies[0], places) else []

    def _resembles(self, copy: ModelWrapper, places: Indices) -> bool:
        """A model fitted with weights, or on other rows, has copies that tell nothing about it."""
        problem = self._problem
        try:
            gaps = (copy(problem.rows[places]) - problem.outputs[places]).mean(axis=0)
        except ModelError:
            return False
        return bool(np.abs(gaps).max() < DURABILITY.most_bias * problem.decision.spread)

    def law(self, observed: Sequence[Trials] = ()) -> Retraining:
        """Fitted to advice for reference rows, and to what a real retrain was ``observed`` to do."""
        problem, trials = self._problem, list(observed)
        if self._copies:
            tasks = [_frontier(query) for query in self._queries()]
            found = [a for a in run_each(tasks, problem.wrapper) if isinstance(a, _Advised)]
            for advised, held in zip(found, self._held(found), strict=True):
                if len(held):
                    weight = float(len(self._copies))
                    trials.append(
                        trials_of(advised.query, advised.rows, advised.margins, held, weight)
                    )
        return fitted_law(problem, trials, "copies" if self._copies else "update")

    def _queries(self) -> Iterator[Query]:
        """As many rows of each outcome as of any other."""
        problem = self._problem
        settings, outcomes = (
            replace(problem.settings, generators=("search",)),
            set(problem.outcomes),
        )
        for outcome in sorted(outcomes):
            places = np.flatnonzero(problem.outcomes == outcome)
            for n in places[evenly_spaced(len(places), DURABILITY.study_rows // len(outcomes) + 1)]:
                yield Query(
                    problem, problem.references[n]["instance"], problem.outputs[n], None, settings
                )

    def _held(self, advised: Sequence[_Advised]) -> list[Vector]:
        """For each candidate, the share of the copies that confirm it; none if there are none."""
        if not advised or not self._copies:
            return [np.empty(0)] * len(advised)
        replies = [run(ask_each([own.rows for own in advised]), copy) for copy in self._copies]
        reached = [
            [own.query.goal.reached(o) for o in outputs if not isinstance(o, ModelError)]
            for own, *outputs in zip(advised, *replies, strict=True)
        ]
        return [np.mean(votes, axis=0) if votes else np.empty(0) for votes in reached]

    def with_cases(self, law: Retraining, store: CaseBase, cases: Sequence[int]) -> Retraining:
        """The law with how the cases' own advice fared: the margin needed around each."""
        advised = _advised(self._problem, store, cases[-DURABILITY.tested_cases :])
        evidence = {}
        for (number, own), held in zip(
            advised.items(), self._held(list(advised.values())), strict=True
        ):
            evidence[number] = own, held, np.zeros(len(held))
            if len(held):
                forecast = Forecast(own.query, law.law_only())
                terms = forecast.terms(Effort(own.query).changes(own.rows))
                evidence[number] = own, held, forecast.durability(own.margins, terms)
        weight = DURABILITY.case_weight * len(self._copies)
        surplus, information = (
            np.array(
                [
                    weight * np.mean(f(held, expected)) if len(held) else 0.0
                    for _, held, expected in evidence.values()
                ]
            )
            for f in (np.subtract, lambda _, expected: expected * (1 - expected))
        )
        shift = float(surplus.sum() / (information.sum() + DURABILITY.local_prior))
        tested = {
            number: Tested(
                own.margins.round(2).tolist(),
                held.round(2).tolist(),
                round(float(more - shift * known), 3),
                round(float(known), 3),
            )
            for (number, (own, held, _)), more, known in zip(
                evidence.items(), surplus, information, strict=True
            )
        }
        return replace(law, shift=round(shift, 3), cases=tested)


def _frontier(query: Query) -> Task[_Advised | None]:
    """The candidates that no easier one matches in margin, since advice is chosen among these."""
    advice = Advice((yield from open_search(query, (), None, ())), np.zeros(len(query.x)))
    yield from advice.combine(SEARCH.quick_each)
    yield from advice.polish(1)
    scores = advice.pool.scores
    if not len(order := np.lexsort((-scores.margin, scores.effort))):
        return None
    order = order[scores.margin[order] >= np.maximum.accumulate(scores.margin[order])]
    order = order[np.unique(scores.margin[order], return_index=True)[1]]
    order = order[evenly_spaced(len(order), DURABILITY.study_candidates)]
    return _Advised(query, advice.pool.rows[order], scores.margin[order])


def _advised(problem: Problem, store: CaseBase, cases: Sequence[int]) -> dict[int, _Advised]:
    """The cases' options and fronts under this problem's model. Those that do not fit are absent."""
    found = {}
    for number, record in store.get_many(cases).items():
        claims = [*record["counterfactuals"], *record["front"]]
        try:
            changed = [problem.schema.parse(record["instance"] | c["changes"]) for c in claims]
            own = problem.schema.parse(record["instance"])
        except CbrXaiError:
            continue
        if claims:
            found[number] = own, _goal(problem, record), problem.schema.encode([own, *changed])
    replies = run(ask_each([rows for *_, rows in found.values()]), problem.wrapper) if found else []
    advised = {}
    for (number, (own, desired, rows)), outputs in zip(found.items(), replies, strict=True):
        if not isinstance(outputs, ModelError):
            query = Query(problem, own, outputs[0], desired)
            advised[number] = _Advised(query, rows[1:], Margin(query.goal)(outputs[1:]))
    return advised


def _goal(problem: Problem, record: Record) -> Any:
    """The goal that a record's advice was given for, even if a new model meets it already."""
    if record["task"] != problem.spec.task:
        return None
    outcome = (
        record["counterfactuals"][0]["prediction"]["outcome"] if record["counterfactuals"] else None
    )
    two = len(problem.spec.labels or ()) == 2 and outcome in (problem.spec.labels or ())
    return record["goal_range"] or (outcome if two else None)


def carried_over(
    view: View, new: Problem, kept: Sequence[int], same_model: bool
) -> Retraining | None:
    """What the problem after an update knows of retraining. A new model is itself a real trial."""
    old = view.retraining
    if old is None or new.images:
        return None
    if same_model and new.spec.threshold == view.problem.spec.threshold:
        return old.near(kept)
    observed = []
    for number, own in ({} if same_model else _advised(new, view.store, list(old.cases))).items():
        before = np.array(old.cases[number].margins)
        if len(before) == len(own.margins):
            held = (own.margins > 0).astype(float)
            observed.append(trials_of(own.query, own.rows, before, held, DURABILITY.retrain_weight))
    study = Study(new)
    return study.with_cases(study.law(observed), view.store, kept)
