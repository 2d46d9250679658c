"""Revise: polish the advice, test the answer, and widen the search where it is weak."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cbr_xai.counterfactuals.semifactual import semifactuals
from cbr_xai.cycle.job import Draft
from cbr_xai.cycle.record import record_of
from cbr_xai.errors import ModelError
from cbr_xai.models.tasks import Task, gather, metered, run_each
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Record
from cbr_xai.records.codes import Widening
from cbr_xai.search.diagnosis import diagnose
from cbr_xai.search.parameters import SEARCH
from cbr_xai.tables.distance import differs

_WIDER = ("nice", "discern")
_LAST_RESORT = ("unlike", "nice-proximity", "smyth-keane", "wachter")


def revise(problem: Problem, drafts: Sequence[Draft | ModelError]) -> list[Record | ModelError]:
    """Records with tested options, or with the reason why there are none."""
    tasks = [metered(_revised(d), d.query.cost) for d in drafts if isinstance(d, Draft)]
    records = iter(run_each(tasks, problem.wrapper))
    return [next(records) if isinstance(draft, Draft) else draft for draft in drafts]


def _revised(draft: Draft) -> Task[Record]:
    advice = draft.advice
    search = advice.deepen() if draft.full else advice.refine(pick=draft.pick)
    tasks = [semifactuals(draft.query), search]
    even_ifs, *_ = yield from gather(tasks)
    if not draft.full:
        draft = yield from _widened(draft)
    obstacle = None if len(advice.options) else (yield from diagnose(advice))
    # "Even if" about a feature that works alone at another value would read as a contradiction.
    changed = advice.pool.changed
    enough = changed[changed.sum(axis=1) == 1].any(axis=0)
    idle = (even for even in even_ifs if not differs(draft.query.x, even[0])[enough].any())
    return record_of(draft, obstacle, next(idle, None) if advice.needed else None)


def _widened(draft: Draft) -> Task[Draft]:
    reasons, advice, pool = draft.found.reasons, draft.advice, draft.advice.pool
    first = advice.options[:1]
    weaknesses: dict[Widening, bool] = {
        "far": draft.far,
        "no_advice": bool(advice.names) and not len(first),
        "unstable": bool((pool.stability[first] < SEARCH.least_stability).any()),
        "unsupported": bool((pool.support(pool.changed[first]) < SEARCH.least_support).any()),
    }
    draft = replace(
        draft, widened_by=(*draft.widened_by, *(why for why, holds in weaknesses.items() if holds))
    )
    if not draft.widened_by:
        return draft
    values = reasons.values
    yield from gather([advice.generate(_WIDER, values), advice.guide(values, each=6)])
    if not len(pool):
        yield from advice.generate(_LAST_RESORT, values)
    yield from advice.deepen() if draft.far or not len(first) else advice.refine(rounds=2)
    scores = pool.objectives()
    gain = scores[first].min(initial=np.inf) - scores[advice.options[:1]].min(initial=1e300)
    improved = bool(len(advice.options) and gain > SEARCH.worth_keeping)
    return replace(draft, should_retain=draft.should_retain or improved)
