"""Reuse: the neighbours choose the explainers and lend their counterfactuals."""

from collections.abc import Sequence

import numpy as np

from cbr_xai.cycle.job import Draft, Job
from cbr_xai.errors import ModelError
from cbr_xai.methods import registry
from cbr_xai.models.tasks import Task, gather, metered, run_each
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.find import find_reasons
from cbr_xai.records.codes import Widening
from cbr_xai.search.advice import Advice


def reuse(problem: Problem, jobs: Sequence[Job]) -> list[Draft | ModelError]:
    """First answers: AGREE over the explainers that ran, and MCF over the candidates."""
    queries = [_query(problem, job) for job in jobs]
    tasks = [metered(_draft(q, job), q.cost) for q, job in zip(queries, jobs, strict=True)]
    return run_each(tasks, problem.wrapper)


def _query(problem: Problem, job: Job) -> Query:
    question = job.question
    problem.picture(job.instance, job.picture)
    settings, frozen = problem.settings.changed(question["settings"]), question.get("frozen", ())
    return Query(problem, job.instance, job.output, question["desired"], settings, frozen)


def _draft(query: Query, job: Job) -> Task[Draft]:
    rejected = [np.isin(query.schema.names, n) for n in job.question.get("rejected", []) if n]
    advice, full = Advice(query, job.cases, rejected), job.question["full"]
    found, _ = yield from gather([find_reasons(query, job.cases, full), advice.open()])
    causes: tuple[Widening, ...] = ("rejected",) if "rejected" in job.question else ()
    full, values = full or bool(causes) or found.full, found.reasons.values
    advice.pool.set_attribution(values)
    yield from gather([advice.combine(each=12 if full else 3), advice.guide(values)])
    named = advice.names if full else query.settings.generators or ("discern",)[len(advice.pool) :]
    yield from advice.generate([name for name in named if name not in registry.META], values)
    yield from advice.generate(named, values)
    far = bool(job.cases) and min(job.distances) > query.problem.spec.far
    pick = next(iter(advice.bases().tolist()), None)
    causes += found.widened_by
    return Draft(job, query, found, advice, full, far, far or found.should_retain, causes, pick)
