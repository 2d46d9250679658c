"""Reuse: the neighbours choose the explainers and lend their counterfactuals."""

from cbr_xai.cycle import panel
from cbr_xai.cycle.draft import Draft
from cbr_xai.cycle.robustness import measure_robustness, vet_strangers
from cbr_xai.problem.tasks import Task, gather

_HOPES = 5  # leading candidates that the choice of explainers looks at


def reuse(draft: Draft) -> Task[None]:
    """A first answer: AGREE over the explainers that ran, and MCF over the candidates."""
    question = draft.job.question
    if "rejected" in question:
        draft.widened.append("An earlier answer for this row was rejected.")
    elif not question["full"] and not draft.experience.usable.any():
        draft.widened.append("There are too few similar cases to learn from.")
    draft.whole = question["full"] or bool(draft.widened)
    draft.taught = draft.far or not draft.experience.usable.any()
    yield from draft.advice.open()
    yield from (_whole_panel if draft.whole else _chosen_few)(draft)
    draft.advice.pool.heed(draft.reasons.values)
    draft.pick = next(iter(draft.advice.bases().tolist()), None)


def _chosen_few(draft: Draft) -> Task[None]:
    query, reasons, advice, pool = draft.query, draft.reasons, draft.advice, draft.advice.pool
    if query.settings.selection == "all":
        names = list(draft.experience.names)
        draft.selection = "The settings asked for all of the explainers."
    else:
        prices = pool.prices()
        hopes = pool.options(prices, _HOPES)
        extras = prices[hopes] - prices[hopes[:1]]
        names, expected = draft.experience.choose(query, pool.changed[hopes], extras)
        draft.selection = (
            f"Chosen by {len(draft.job.cases)} similar cases, among the explainers that were "
            f"faithful there; expected support {expected:.2f}."
        )
    yield from gather([reasons.hear(names), advice.combine()])
    if query.settings.selection == "all":
        yield from vet_strangers(reasons)
    named = query.settings.generators or (() if len(pool) else ("discern",))
    plain = [name for name in named if name not in panel.META]
    values = reasons.values
    yield from gather([reasons.judge(), advice.guide(values), advice.generate(plain, values)])
    if len(plain) < len(named):
        yield from advice.generate(named, reasons.values)


def _whole_panel(draft: Draft) -> Task[None]:
    reasons, advice, pool = draft.reasons, draft.advice, draft.advice.pool
    draft.selection = "The whole panel ran."
    yield from gather([reasons.hear(draft.experience.names), advice.combine(each=12)])
    plain = [name for name in advice.names if name not in panel.META]
    yield from gather([measure_robustness(reasons), advice.generate(plain, reasons.values)])
    yield from reasons.judge()
    pool.heed(reasons.values)
    yield from advice.guide(reasons.values)
    yield from advice.generate(panel.META, reasons.values)
