"""Retrieve: the nearest cases of the same problem and outcome."""

from collections.abc import Sequence

import numpy as np

from cbr_xai.cycle.case import case_from
from cbr_xai.cycle.draft import Job
from cbr_xai.cycle.workspace import View
from cbr_xai.problem.arrays import Matrix
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Prediction, Record
from cbr_xai.store.entries import Place

_REMEMBERED = 20_000  # cases kept in memory
_SCORE_WEIGHT = 2.0  # rows about as far from the cut-off need about as much change


def places(problem: Problem, rows: Matrix, predictions: Sequence[Prediction]) -> list[Place]:
    """Where rows lie in the index: by outcome, then by their features and their score."""
    decision = problem.decision
    scores = np.array([prediction["score"] for prediction in predictions])
    if decision.labels is None:
        outcomes = decision.outcomes(scores[:, None]).tolist()
    else:
        outcomes = [decision.index(prediction["outcome"]) for prediction in predictions]
    scaled = _SCORE_WEIGHT * (scores - decision.centre) / decision.spread
    vectors = np.column_stack([problem.embed(rows), scaled]).astype(np.float32)
    return [Place(str(group), vector) for group, vector in zip(outcomes, vectors, strict=True)]


def place_of(problem: Problem, record: Record) -> Place:
    return places(problem, problem.schema.encode([record["instance"]]), [record["prediction"]])[0]


def retrieve(view: View, jobs: Sequence[Job]) -> None:
    """Give each job its cases, nearest first. The jobs must share their settings."""
    if not jobs:
        return
    problem, store = view.problem, view.store
    count = problem.settings.changed(jobs[0].question["settings"]).neighbours
    rows = problem.schema.encode([job.instance for job in jobs])
    spots = places(problem, rows, [problem.decision.prediction(job.output) for job in jobs])
    found: dict[int, list[int]] = {}
    for group in {spot.group for spot in spots}:
        own = [n for n, spot in enumerate(spots) if spot.group == group]
        vectors = np.array([spots[n].vector for n in own])
        near = store.nearest(problem.id, group, vectors, count, view.state, view.trust_index)
        found.update(zip(own, near, strict=True))
    _load(view, {number for near in found.values() for number in near})
    for n, job in enumerate(jobs):
        cases = [view.cases[number] for number in found[n] if number in view.cases]
        if cases:
            distances = problem.schema.distance(rows[n], np.array([case.x for case in cases]))
            job.cases, job.distances = cases, distances.round(6).tolist()


def _load(view: View, ids: set[int]) -> None:
    if len(view.cases) > _REMEMBERED:
        view.cases.clear()
    if absent := [number for number in ids if number not in view.cases]:
        for number, lesson in view.store.lessons(absent).items():
            view.cases[number] = case_from(view.problem, lesson, view.feedback.infeasible[number])
