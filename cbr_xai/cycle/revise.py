"""Revise: polish and test the advice, search further where it is weak, and ask the real model."""

from collections.abc import Sequence
from dataclasses import replace

from cbr_xai.counterfactuals.semifactual import semifactuals
from cbr_xai.cycle.confirm import confirmed
from cbr_xai.cycle.job import Draft
from cbr_xai.cycle.record import record_of
from cbr_xai.errors import ModelError
from cbr_xai.models.tasks import Task, gather, metered, run_each
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Record
from cbr_xai.records.codes import Widening
from cbr_xai.search.diagnosis import diagnose
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.stability import tested_options
from cbr_xai.tables.distance import differs

_WIDER = ("nice", "discern")
_LAST_RESORT = ("unlike", "nice-proximity", "smyth-keane", "wachter")


def revise(problem: Problem, drafts: Sequence[Draft | ModelError]) -> list[Record | ModelError]:
    """Records with tested options, or with the reason why there are none."""
    tasks = [metered(_revised(d), d.query.cost) for d in drafts if isinstance(d, Draft)]
    records = iter(run_each(tasks, problem.wrapper))
    return confirmed(problem, [next(records) if isinstance(d, Draft) else d for d in drafts])


def _revised(draft: Draft) -> Task[Record]:
    advice, query = draft.advice, draft.query
    (rows, outputs), draft = yield from gather([semifactuals(query), _searched(draft)])
    pool = advice.pool
    options = yield from tested_options(pool)
    obstacle = None if len(options) else (yield from diagnose(advice))
    # "Even if" about a feature that works alone at another value would read as a contradiction.
    changed = differs(query.x, pool.rows) & query.limits.free
    enough = (changed.sum(axis=1) == 1) @ changed
    idle = (~(differs(query.x, rows) @ enough)).nonzero()[0][: 1 if advice.names else 0]
    return record_of(draft, options, obstacle, (rows[idle], outputs[idle]))


def _searched(draft: Draft) -> Task[Draft]:
    advice = draft.advice
    if draft.full:
        yield from advice.rank_generators()
        yield from advice.climb()
        yield from advice.polish(SEARCH.deep_rounds)
        return draft
    yield from advice.polish(SEARCH.quick_rounds)
    if advice.durable or not advice.names:
        return draft
    before = advice.pool.values().min(initial=float("inf"))
    cause: Widening = "fragile" if len(advice.pool) else "no_advice"
    yield from advice.climb()
    for generators in (_WIDER, _LAST_RESORT):
        if not len(advice.pool):
            yield from advice.generate(generators)
    yield from advice.polish(SEARCH.deep_rounds)
    improved = advice.pool.values().min(initial=float("inf")) < before - SEARCH.worth_keeping
    causes = (*draft.widened_by, cause)
    return replace(draft, widened_by=causes, should_retain=draft.should_retain or bool(improved))
