"""Revise: polish the advice, test the answer, and widen the search where it is weak."""

import numpy as np

from cbr_xai.counterfactuals.polish import partial_rows, polish
from cbr_xai.counterfactuals.semifactual import semifactuals
from cbr_xai.counterfactuals.steady import steady_options
from cbr_xai.cycle import panel
from cbr_xai.cycle.advice import Advice
from cbr_xai.cycle.draft import Draft
from cbr_xai.cycle.obstacle import obstacle
from cbr_xai.cycle.robustness import vet_strangers
from cbr_xai.problem.distance import differs
from cbr_xai.problem.tasks import Task, gather

LEAST_STABILITY = 0.9
LEAST_SUPPORT = 0.3
LEAST_FAITHFULNESS = 0.9  # of the best explainer that ran
_QUICK = 3  # rounds of polishing
_QUICK_ROWS = 90
_DEEP = 5
_DEEP_ROWS = 240
_CLIMBS = 4
_WIDER = ("nice", "discern")
_LAST_RESORT = ("unlike", "nice-proximity", "smyth-keane", "wachter")
_LESSON = 0.03  # the fall in price that makes a widened answer worth keeping as a case


def revise(draft: Draft) -> Task[None]:
    """Leave the draft with tested options, or with the reason why there are none."""
    advice = draft.advice
    search = _deepen(advice) if draft.whole else _refine(advice, draft.pick, _QUICK, _QUICK_ROWS)
    tasks = [semifactuals(draft.query), draft.reasons.confirm(), search]
    even_ifs, *_ = yield from gather(tasks)
    if not draft.whole:
        yield from _widen(draft)
    if not len(advice.options):
        draft.obstacle = yield from obstacle(advice)
    # "Even if" about a feature that works alone at another value would read as a contradiction.
    changed = advice.pool.changed
    enough = changed[changed.sum(axis=1) == 1].any(axis=0)
    idle = (even for even in even_ifs if not differs(draft.query.x, even[0])[enough].any())
    draft.semifactual = next(idle, None) if advice.needed else None


def _refine(advice: Advice, pick: int | None, rounds: int, rows: int) -> Task[None]:
    """Polish the leading options and MCF's pick, then keep the options that prove stable."""
    pool = advice.pool
    if not len(pool):
        return
    for number in range(rounds):
        seeds = pool.options(pool.prices(), 3).tolist()
        seeds += [pick] if number == 0 and pick is not None and pick not in seeds else []
        # A seed that survived a coarse round gets a fine one; one that survived that is done.
        last = number == rounds - 1
        grains = {s: last or s in advice.polished for s in seeds if not advice.polished.get(s)}
        if not grains:
            break
        advice.polished |= grains
        yield from polish(
            pool, grains, advice.moves, [rows // 3 if s != seeds[0] else rows for s in grains]
        )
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
    for seeds in (advice.bases, lambda: pool.options(pool.prices(), 3)):
        coarse = dict.fromkeys(seeds().tolist(), False)
        yield from polish(pool, coarse, advice.moves, [_DEEP_ROWS // 2] * len(coarse))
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
        yield from vet_strangers(reasons)
        yield from reasons.judge()
        yield from reasons.confirm()
        pool.heed(reasons.values)
    if draft.widened:
        yield from gather(
            [advice.generate(_WIDER, reasons.values), advice.guide(reasons.values, each=6)]
        )
        if not len(pool):
            yield from advice.generate(_LAST_RESORT, reasons.values)
        lost = draft.far or not len(first)
        yield from _deepen(advice) if lost else _refine(advice, None, 2, _QUICK_ROWS)
        prices = pool.prices()
        gain = prices[first].min(initial=np.inf) - prices[advice.options[:1]].min(initial=1e300)
        draft.taught |= bool(len(advice.options) and gain > _LESSON)
