"""How much of a difference between a record and its replay erased data can account for."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.audit.dependence import Lost
from cbr_xai.audit.recheck import differences, noise_floor
from cbr_xai.models.tasks import Task, run
from cbr_xai.problem.conditions import meets
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.ensemble import ExplainerRun, Reasons
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.reasons.record import attribution_of, reasons_of
from cbr_xai.reasons.screening import screened
from cbr_xai.reasons.weights import weighted_panel
from cbr_xai.records import Attribution, Json, Record

# Two attributions are 0 apart if they are the same, and 1 apart if they share no feature and sign.
_MOVED = 0.5  # how far erased rows outside the reference population may have moved the consensus
_ROUNDED = 0.01  # how far the rounding of recorded values may have moved it
_FAINT = 0.05  # of the model's spread; values that add up to less are mostly noise


def accounted_for(problem: Problem, record: Record, answer: Record, lost: Lost) -> bool:
    """Whether the record can be an honest one, given the answer that is computed today.

    Cases only choose the explainers, so without a lost reference row the reasons must be exact.
    """
    question = record["question"]
    settings = problem.settings.changed(question["settings"])
    query = Query(problem, record["instance"], None, question["desired"], settings)
    if not _advice_stands(query, record, answer, lost):
        return False
    again = run(_with_same_explainers(query, record["attribution"]), problem.wrapper)
    found = attribution_of(again, np.zeros((0, len(query.x)), dtype=bool))
    if not lost.references:
        told, due = _core(record["attribution"], record["reasons"]), _core(found, reasons_of(again))
        return not any(differences(told, due, noise_floor(problem)))
    return _near(query, record["attribution"], found) and _coherent(again, record)


def apart(first: Mapping[str, float], second: Mapping[str, float], floor: float) -> float:
    """Σ|a − b| ÷ (Σ|a| + Σ|b| + floor), over the features of either."""
    pairs = [(first.get(name, 0.0), second.get(name, 0.0)) for name in {*first, *second}]
    return sum(abs(a - b) for a, b in pairs) / (sum(abs(a) + abs(b) for a, b in pairs) + floor)


def _advice_stands(query: Query, record: Record, answer: Record, lost: Lost) -> bool:
    """No erasure explains a change that the policy forbids, or advice that was withheld."""
    if not (options := record["counterfactuals"]):
        generators = answer["search"]["generators"] if answer["counterfactuals"] else []
        return lost.part or not any(g["name"] == "search" and g["found"] for g in generators)
    rows = query.schema.encode([record["instance"] | option["changes"] for option in options])
    absolute = {rule.name for rule in query.problem.policy.rules() if rule.setting is None}
    return absolute.isdisjoint(query.limits.broken(rows))


def _with_same_explainers(query: Query, recorded: Attribution) -> Task[Reasons]:
    panel = weighted_panel(query)
    reasons = Reasons((yield from screened(query, panel.influence)), panel)
    names = [each["name"] for each in recorded["explainers"] if each["name"] in panel.names]
    yield from reasons.run_explainers(names)
    yield from reasons.measure_faithfulness()
    return reasons


def _core(attribution: Attribution, reasons: object) -> Json:
    """All that is said of the reasons, apart from how they support the advice."""
    explainers = [each | {"support": None} for each in attribution["explainers"]]
    return {**attribution, "explainers": explainers, "skipped": None, "reasons": reasons}


def _near(query: Query, told: Attribution, found: Attribution) -> bool:
    """Shapley values read the reference population alone. Others may read any reference row."""
    problem = query.problem
    populations = problem.spec.populations
    ids = next(p["ids"] for p in populations if meets(query.schema, query.x, p.get("when", [])))
    gone = len(set(ids).difference(problem.ids.tolist())) / max(1, len(ids))
    floor = _FAINT * problem.decision.spread
    wide = len(problem.rules.field_names) > REASONS.most_players  # other rows help to screen it
    for before, after in product(told["explainers"], found["explainers"]):
        # An erased outlier may have kept the row within the fast path, which asks for no rows.
        same_way = bool(before["model_rows"]) == bool(after["model_rows"])
        exact = before["name"] == after["name"] == "shapley" and same_way and not (gone or wide)
        if exact and apart(before["values"], after["values"], floor) > _ROUNDED:
            return False
    return apart(told["values"], found["values"], floor) <= _MOVED + 2 * gone


class _Recorded(Reasons):
    """The consensus of the explainers' recorded values and weights."""

    def __init__(self, like: Reasons, recorded: Attribution) -> None:
        query, own = like.query, {each["name"]: each for each in recorded["explainers"]}
        weights = [own[name]["weight"] if name in own else 0.0 for name in like.panel.names]
        super().__init__(query, replace(like.panel, weights=np.array(weights)))
        self.baseline = query.goal.sign * recorded["baseline"]
        for name, each in own.items():
            values = query.goal.sign * np.array([each["values"][n] for n in query.schema.names])
            self.runs[name] = ExplainerRun(Estimate(values), 0, None)
        self._join()


def _coherent(again: Reasons, record: Record) -> bool:
    """The consensus must follow from the record's own explainers, and its reasons from that."""
    query, attribution = again.query, record["attribution"]
    joined, floor = _Recorded(again, attribution), _FAINT * query.problem.decision.spread
    due = dict(zip(query.schema.names, (query.goal.sign * joined.values).tolist(), strict=True))
    if apart(attribution["values"], due, floor) > _ROUNDED:
        return False
    told = {r["feature"]: query.goal.sign * r["contribution"] for r in record["reasons"]}
    summed = [
        sum(attribution["values"][name] for name in r.get("columns", [r["feature"]]))
        for r in record["reasons"]
    ]
    sizes = list(told.values())
    return (
        len(told) == len(summed)
        and np.allclose(sizes, query.goal.sign * np.array(summed), 0, noise_floor(query.problem))
        and sizes == sorted((size for size in sizes if size > 0), reverse=True)
        and all(name in told for name in _clear_reasons(joined, sizes))
    )


def _clear_reasons(joined: Reasons, told: list[float]) -> Iterator[str]:
    """The reasons that are listed however the recorded values were rounded."""
    last = told[-1] if len(told) == REASONS.listed else 0.0
    least = max(last, REASONS.negligible * joined.values.max(), noise_floor(joined.query.problem))
    for reason in reasons_of(joined):
        if abs(reason["contribution"]) > 1.1 * max(least, reason["error"]):
            yield reason["feature"]
