"""Retrieve: the nearest cases of the same problem and outcome."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cbr_xai.cases.vectors import index_entries
from cbr_xai.cases.workspace import View
from cbr_xai.cycle.job import Job


def retrieve(view: View, jobs: Sequence[Job]) -> list[Job]:
    """The jobs with their cases, nearest first. They must share their settings and origin."""
    learnt = view.retraining
    if not jobs or jobs[0].origin == "populate":  # populated cases do not depend on each other
        return [replace(job, retraining=learnt and learnt.law_only()) for job in jobs]
    problem, store = view.problem, view.store
    count = problem.settings.changed(jobs[0].question["settings"]).neighbours
    rows = problem.schema.encode([job.instance for job in jobs])
    entries = index_entries(problem, rows, [problem.decision.prediction(j.output) for j in jobs])
    found: dict[int, list[int]] = {}
    for group in {entry.group for entry in entries}:
        own = [n for n, entry in enumerate(entries) if entry.group == group]
        vectors = np.array([entries[n].vector for n in own])
        near = store.nearest(problem.id, group, vectors, count, view.state, view.trust_index)
        found.update(zip(own, near, strict=True))
    known, retrieved = view.load({number for near in found.values() for number in near}), []
    for n, job in enumerate(jobs):
        if cases := [known[number] for number in found[n] if number in known]:
            distances = problem.schema.distance(rows[n], np.array([case.x for case in cases]))
            job = replace(job, cases=cases, distances=distances.round(6).tolist())
        retrieved.append(replace(job, retraining=learnt and learnt.near(found[n])))
    return retrieved
