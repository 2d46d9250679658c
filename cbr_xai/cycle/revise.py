"""Revise: polish the advice, test the answer, and widen the search where it is weak."""

import numpy as np

from cbr_xai.counterfactuals.polish import partial_rows, polish
from cbr_xai.counterfactuals.semifactual import semifactual
from cbr_xai.counterfactuals.steady import steady_options
from cbr_xai.cycle import panel
from cbr_xai.cycle.advice import Advice
from cbr_xai.cycle.draft import Draft
from cbr_xai.cycle.obstacle import obstacle
from cbr_xai.problem.tasks import Task, gather

LEAST_STABILITY = 0.9
LEAST_SUPPORT = 0.3
LEAST_FAITHFULNESS = 0.85  # of the best explainer that ran
QUICK = (False, False, True)  # rounds of polishing; True is a fine one
QUICK_ROWS = 90
_DEEP = (False, False, True, True)
_DEEP_ROWS = 240
_CLIMBS = 4
_WIDER = ("unlike", "nice", "discern")
_LAST_RESORT = ("nice-proximity", "smyth-keane", "wachter")
_LESSON = 0.1  # the fall in price that makes a widened answer worth keeping as a case


def revise(draft: Draft) -> Task[None]:
    """Leave the draft with tested options, or with the reason why there are none."""
    advice = draft.advice
    search = _deepen(advice) if draft.whole else _refine(advice, draft.pick, QUICK, QUICK_ROWS)
    tasks = [semifactual(draft.query), draft.reasons.confirm(), search]
    draft.semifactual, *_ = yield from gather(tasks)
    if not draft.whole:
        yield from _widen(draft)
    if not len(advice.options):
        draft.obstacle = yield from obstacle(advice)


def _refine(advice: Advice, pick: int | None, rounds: tuple[bool, ...], rows: int) -> Task[None]:
    """Polish the leading options and MCF's pick, then keep the options that prove stable."""
    pool = advice.pool
    if not len(pool):
        return
    for number, fine in enumerate(rounds):
        seeds = pool.options(pool.prices(), 3)
        if number == 0 and pick is not None and pick not in seeds:
            seeds = np.append(seeds, pick)
        yield from polish(pool, seeds, advice.moves, fine, rows)
    advice.options = yield from steady_options(pool)


def _deepen(advice: Advice) -> Task[None]:
    """Climb until something works; then search afresh from parts of the best candidates."""
    pool = advice.pool
    for _ in range(_CLIMBS):
        start = pool.closest
        if len(pool) or start[0] is advice.query.x:
            break
        yield from advice.explore([start])
        if pool.closest is start:
            break
    if not len(pool):
        return
    yield from polish(pool, advice.bases(), advice.moves, False, _DEEP_ROWS)
    yield from polish(pool, pool.options(pool.prices(), 3), advice.moves, False, _DEEP_ROWS)
    parts = partial_rows(pool, pool.options(pool.prices(), 2))
    if len(parts):
        outputs = yield parts
        short = ~advice.query.goal.reached(outputs)
        yield from advice.explore(zip(parts[short], outputs[short], strict=True))
    yield from _refine(advice, None, _DEEP, _DEEP_ROWS)


def _widen(draft: Draft) -> Task[None]:
    reasons, advice, pool = draft.reasons, draft.advice, draft.advice.pool
    first = advice.options[:1]
    best = max(opinion.faithfulness for opinion in reasons.opinions.values())
    unfaithful = best > 0 and reasons.faithfulness < LEAST_FAITHFULNESS * best
    weak_advice = {
        "The row is unlike any case.": draft.far,
        "The quick search found no advice.": bool(advice.names) and not len(first),
        "The first advice was unstable.": (pool.stability[first] < LEAST_STABILITY).any(),
        "The first reasons did not support the advice.": (
            pool.support(pool.changed[first]) < LEAST_SUPPORT
        ).any(),
    }
    draft.widened += [why for why, holds in weak_advice.items() if holds]
    draft.widened += ["The first reasons were not faithful."] * unfaithful
    if unfaithful or draft.far:
        draft.taught = True
        yield from reasons.hear([n for n in draft.experience.names if n not in panel.PACKAGED])
        draft.selection += " Then more ran, since the answer was weak."
        yield from reasons.judge()
        yield from reasons.confirm()
        pool.attribution = reasons.values
    if draft.widened:
        yield from gather([advice.generate(_WIDER, reasons.values), advice.guide(reasons.values)])
        if not len(pool):
            yield from advice.generate(_LAST_RESORT, reasons.values)
        yield from _deepen(advice)
        prices = pool.prices()
        gain = prices[first].min(initial=np.inf) - prices[advice.options[:1]].min(initial=1e300)
        draft.taught |= bool(len(advice.options) and gain > _LESSON)
