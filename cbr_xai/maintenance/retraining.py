"""Finding out which advice survives retraining: on refitted copies, and after a real update."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cbr_xai.arrays import evenly_spaced
from cbr_xai.cases.workspace import View
from cbr_xai.durability.copies import Advised, Copies, Tried, fitted_copies
from cbr_xai.durability.fit import Trials, fitted_law, trials_of
from cbr_xai.durability.forecast import Forecast
from cbr_xai.durability.margin import Margin
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.durability.retraining import Retraining, Tested
from cbr_xai.models.tasks import Task, attempt, gather, run, run_each
from cbr_xai.problem.effort import Effort
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.problem.width import rows_together
from cbr_xai.records import Record
from cbr_xai.search.advice import Advice
from cbr_xai.search.opening import open_search
from cbr_xai.search.parameters import SEARCH
from cbr_xai.store.casebase import CaseBase


class Study:
    """Tries one problem's advice on refitted copies, which live only as long as this object."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _copies(self) -> Copies | None:
        return fitted_copies(self._problem)

    def law(self, observed: Sequence[Trials] = ()) -> Retraining:
        """Fitted to advice for reference rows, and to what was ``observed`` in a real retrain."""
        problem, trials = self._problem, list(observed)
        if not self._copies:
            return fitted_law(problem, trials, "update")
        tasks = [_frontier(query) for query in self._queries()]
        size = rows_together(len(problem.schema), len(tasks))
        parts = (run_each(tasks[n : n + size], problem.wrapper) for n in range(0, len(tasks), size))
        found = [own for part in parts for own in part if isinstance(own, Advised)]
        for own, tried in zip(found, self._copies.tried(found), strict=True):
            if tried:
                trials.append(trials_of(own.query, own.rows, *tried, len(self._copies.retrained)))
        return fitted_law(problem, trials, "copies")

    def _queries(self) -> Iterator[Query]:
        """As many rows of each outcome as of any other, or twice as many if it is adverse."""
        problem = self._problem
        settings, outcomes = (
            replace(problem.settings, generators=("search",)),
            set(problem.outcomes),
        )
        for outcome in sorted(outcomes):
            places = np.flatnonzero(problem.outcomes == outcome)
            share = (2 if problem.adverse(problem.outputs[places[0]]) else 1) / len(outcomes)
            for n in places[evenly_spaced(len(places), int(share * DURABILITY.study_rows) + 1)]:
                instance = problem.references[n]["instance"]
                yield Query(problem, instance, problem.outputs[n], None, settings)

    def with_cases(self, law: Retraining, store: CaseBase, cases: Sequence[int]) -> Retraining:
        """The law with how the cases' own advice fared: the margin that is needed around each."""
        advised = _advised(self._problem, store, cases[-DURABILITY.tested_cases :])
        own = list(advised.values())
        results = self._copies.tried(own) if self._copies else [None] * len(own)
        tested = [self._tested(law, *pair) for pair in zip(own, results, strict=True)]
        surplus, information = sum(t.surplus for t in tested), sum(t.information for t in tested)
        shift = round(surplus / (information + DURABILITY.local_prior), 3)
        tested = [t._replace(surplus=round(t.surplus - shift * t.information, 3)) for t in tested]
        return replace(law, shift=shift, cases=dict(zip(advised, tested, strict=True)))

    def _tested(self, law: Retraining, own: Advised, tried: Tried | None) -> Tested:
        """Only the options count as evidence, since they were chosen as a query's will be."""
        margins = own.margins.round(2).tolist()
        if not (tried and self._copies):
            return Tested(margins, [], 0.0, 0.0)
        forecast = Forecast(own.query, law.law_only())
        expected = forecast.durability(Effort(own.query), own.rows, tried.margins)[: own.options]
        weight = DURABILITY.case_weight * len(self._copies.retrained) / max(own.options, 1)
        surplus = weight * (tried.held[: own.options] - expected).sum()
        information = weight * (expected * (1 - expected)).sum()
        return Tested(margins, tried.held.round(2).tolist(), float(surplus), round(information, 3))


def _frontier(query: Query) -> Task[Advised | None]:
    """The candidates that no easier one matches in margin, since advice is chosen among these."""
    advice = Advice((yield from open_search(query, (), None, ())), np.zeros(len(query.x)))
    yield from advice.combine(SEARCH.quick_each)
    yield from advice.polish(SEARCH.quick_rounds)
    scores = advice.pool.scores
    if not len(order := np.lexsort((-scores.margin, scores.effort))):
        return None
    order = order[scores.margin[order] >= np.maximum.accumulate(scores.margin[order])]
    order = order[np.unique(scores.margin[order], return_index=True)[1]]
    order = order[evenly_spaced(len(order), DURABILITY.study_candidates)]
    return Advised(query, advice.pool.rows[order], scores.margin[order])


def _advised(problem: Problem, store: CaseBase, cases: Sequence[int]) -> dict[int, Advised]:
    """The cases' options and fronts under this problem's model. Any that do not fit are absent."""
    records = [r for r in store.get_many(cases).values() if r["counterfactuals"]]
    found = run(
        gather([attempt(_reassessed, problem, record) for record in records]), problem.wrapper
    )
    return {r["id"]: own for r, own in zip(records, found, strict=True) if isinstance(own, Advised)}


def _reassessed(problem: Problem, record: Record) -> Task[Advised]:
    schema, options = problem.schema, record["counterfactuals"]
    own = schema.parse(record["instance"])
    changed = [schema.parse(own | claim["changes"]) for claim in (*options, *record["front"])]
    outputs = yield (rows := schema.encode([own, *changed]))
    query = Query(problem, own, outputs[0], _goal(problem, record))
    return Advised(query, rows[1:], Margin(query.goal)(outputs[1:]), len(options))


def _goal(problem: Problem, record: Record) -> Any:
    """The goal that a record's advice was given for, even if a new model meets it already."""
    if len(problem.spec.labels or ()) == 2:
        return record["counterfactuals"][0]["prediction"]["outcome"]
    return record["goal_range"] or record["question"]["desired"]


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
