"""Reuse: the neighbours choose the explainers and lend their counterfactuals."""

from collections.abc import Sequence

import numpy as np

from cbr_xai.cycle.job import Draft, Job
from cbr_xai.errors import ModelError
from cbr_xai.models.tasks import Task, gather, metered, run_each
from cbr_xai.problem.budget import row_budget
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.find import find_reasons
from cbr_xai.records.codes import Widening
from cbr_xai.search.advice import Advice
from cbr_xai.search.opening import open_search
from cbr_xai.search.parameters import SEARCH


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
    opening = open_search(query, job.cases, job.retraining, rejected)
    found, opened = yield from gather(
        [find_reasons(query, job.cases, job.question["full"]), opening]
    )
    causes: tuple[Widening, ...] = ("rejected",) if "rejected" in job.question else ()
    full = job.question["full"] or bool(causes) or found.full
    far = bool(job.cases) and min(job.distances) > query.problem.spec.far
    causes += found.widened_by + (("far",) if far and not full else ())
    advice = Advice(opened, found.reasons.values)
    yield from advice.combine(SEARCH.deep_each if full or far else SEARCH.quick_each)
    everyone = full and not row_budget(query)  # the published generators take thousands of rows
    yield from advice.generate(advice.names if everyone else query.settings.generators)
    return Draft(job, query, found, advice, full, far or found.should_retain, causes)
