"""From a row and its cases to its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbr_xai.cases.case import Case
from cbr_xai.methods import registry
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.reasons.ensemble import Reasons
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.reasons.selection import NeighbourStats
from cbr_xai.records.codes import Widening


@dataclass(frozen=True)
class Found:
    """The final reasons, and how they were reached."""

    reasons: Reasons
    full: bool  # whether the whole panel ran
    widened_by: tuple[Widening, ...]
    selection: str  # how the explainers were chosen, in words
    should_retain: bool  # whether it shows something that the cases did not


def find_reasons(query: Query, cases: Sequence[Case], full: bool) -> Task[Found]:
    stats = NeighbourStats(registry.names(query, "explainers"), cases, len(query.x))
    reasons, few = Reasons(query, stats), not stats.usable.any()
    if full or few:
        yield from reasons.run_explainers(stats.names)
        yield from reasons.test_robustness()
        yield from _score(reasons)
        return Found(reasons, True, () if full else ("few_cases",), "The whole panel ran.", few)
    if query.settings.selection == "all":
        yield from reasons.run_explainers(stats.names)
        yield from reasons.test_new_plugins()
        selection = "The settings asked for all of the explainers."
    else:
        names, expected = stats.choose(query, np.empty((0, len(query.x)), bool), np.empty(0))
        yield from reasons.run_explainers(names)
        selection = (
            f"Chosen by {len(cases)} similar cases, among the explainers that were "
            f"faithful there; expected support {expected:.2f}."
        )
    yield from _score(reasons)
    best = max(ran.faithfulness for ran in reasons.runs.values())
    if best <= 0 or reasons.faithfulness >= REASONS.least_faithfulness * best:
        return Found(reasons, False, (), selection, False)
    yield from reasons.run_explainers([n for n in stats.names if n not in registry.PACKAGED])
    yield from reasons.test_new_plugins()
    yield from _score(reasons)
    selection += " Then more ran, since the answer was weak."
    return Found(reasons, False, ("unfaithful",), selection, True)


def _score(reasons: Reasons) -> Task[None]:
    yield from reasons.filter_by_faithfulness()
    yield from reasons.score_consensus()
