"""From a row and its cases to its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

from cbr_xai.cases.case import Case
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.reasons.ensemble import Reasons
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.reasons.screening import screened
from cbr_xai.reasons.selection import choose, complete_cases, wanted_explainers
from cbr_xai.reasons.weights import weighted_panel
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
    """The panel's consensus. The cases decide only how many explainers it takes to get there."""
    panel = weighted_panel(query)
    reasons = Reasons((yield from screened(query, panel.influence)), panel)
    few = len(cases) < REASONS.fewest_cases
    if full or few:
        yield from reasons.run_explainers(panel.names)
        found = Found(reasons, True, () if full else ("few_cases",), "The whole panel ran.", few)
    elif query.settings.selection == "all":
        yield from reasons.run_explainers(panel.names)
        found = Found(reasons, False, (), "The settings asked for all of the explainers.", False)
    else:
        found = yield from _guided(reasons, cases)
    yield from reasons.measure_faithfulness()
    return found


def _guided(reasons: Reasons, cases: Sequence[Case]) -> Task[Found]:
    query, panel = reasons.query, reasons.panel
    names = wanted_explainers(panel)
    known = complete_cases(names, cases)
    few = len(known) < REASONS.fewest_cases
    averaged = query.settings.aggregation in ("weighted", "mean")
    words = "Every light explainer ran."
    if names and averaged and not few and (subset := choose(query, panel, known)):
        yield from reasons.run_explainers(subset.names)
        words = f"{len(known)} similar cases chose {len(subset.names)} explainers"
        if subset.settles(reasons):
            return Found(
                reasons, False, (), f"{words}, which settled the principal reasons.", False
            )
        words += ". The principal reasons were too close to call, so the others ran too."
    yield from reasons.run_explainers(names)
    return Found(reasons, False, (), words, few and len(reasons.failures) == 0)
