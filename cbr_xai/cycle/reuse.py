"""Reuse: the neighbours choose the explainers and lend their counterfactuals."""

from collections.abc import Sequence

import numpy as np

from cbr_xai.cycle.job import Draft, Job
from cbr_xai.errors import ModelError
from cbr_xai.methods import registry
from cbr_xai.models.tasks import Task, gather, metered, run_each
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.ensemble import Reasons
from cbr_xai.reasons.selection import NeighbourStats
from cbr_xai.records.codes import Widening
from cbr_xai.search.advice import Advice

_TOP_CANDIDATES = 5  # leading candidates that the choice of explainers looks at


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
    stats = NeighbourStats(registry.names(query, "explainers"), job.cases, len(query.x))
    rejected = [np.isin(query.schema.names, n) for n in job.question.get("rejected", []) if n]
    reasons, advice = Reasons(query, stats), Advice(query, job.cases, rejected)
    causes: tuple[Widening, ...] = ()
    if "rejected" in job.question:
        causes = ("rejected",)
    elif not job.question["full"] and not stats.usable.any():
        causes = ("few_cases",)
    full = job.question["full"] or bool(causes)
    far = bool(job.cases) and min(job.distances) > query.problem.spec.far
    yield from advice.open()
    selection = yield from (_whole_panel if full else _chosen_few)(reasons, advice)
    advice.pool.set_attribution(reasons.values)
    pick, novel = next(iter(advice.bases().tolist()), None), far or not stats.usable.any()
    return Draft(job, query, reasons, advice, full, far, novel, selection, causes, pick)


def _chosen_few(reasons: Reasons, advice: Advice) -> Task[str]:
    query, pool = advice.query, advice.pool
    if query.settings.selection == "all":
        names = list(reasons.stats.names)
        selection = "The settings asked for all of the explainers."
    else:
        objectives = pool.objectives()
        top_candidates = pool.options(objectives, _TOP_CANDIDATES)
        cost_gaps = objectives[top_candidates] - objectives[top_candidates[:1]]
        names, expected = reasons.stats.choose(query, pool.changed[top_candidates], cost_gaps)
        selection = (
            f"Chosen by {len(advice.cases)} similar cases, among the explainers that were "
            f"faithful there; expected support {expected:.2f}."
        )
    yield from gather([reasons.run_explainers(names), advice.combine()])
    if query.settings.selection == "all":
        yield from reasons.test_new_plugins()
    named = query.settings.generators or (() if len(pool) else ("discern",))
    plain = [name for name in named if name not in registry.META]
    values = reasons.values
    yield from gather(
        [reasons.filter_by_faithfulness(), advice.guide(values), advice.generate(plain, values)]
    )
    if len(plain) < len(named):
        yield from advice.generate(named, reasons.values)
    return selection


def _whole_panel(reasons: Reasons, advice: Advice) -> Task[str]:
    yield from gather([reasons.run_explainers(reasons.stats.names), advice.combine(each=12)])
    plain = [name for name in advice.names if name not in registry.META]
    yield from gather([reasons.test_robustness(), advice.generate(plain, reasons.values)])
    yield from reasons.filter_by_faithfulness()
    advice.pool.set_attribution(reasons.values)
    yield from advice.guide(reasons.values)
    yield from advice.generate(registry.META, reasons.values)
    return "The whole panel ran."
