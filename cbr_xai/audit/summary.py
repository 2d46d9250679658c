"""What a case base holds, and what people were told."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

from cbr_xai.audit.given import given, within
from cbr_xai.records import Json, Prediction, Reason
from cbr_xai.records.codes import WIDENINGS
from cbr_xai.records.spec import Spec
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Filter, model_of
from cbr_xai.store.reading import EVERYTHING

_BINS = 5


@dataclass
class _Mean:
    total: float = 0.0
    count: int = 0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.total, self.count = self.total + value, self.count + 1

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None


def outcome_of(prediction: Prediction, spec: Spec) -> str:
    """The label; for regression, the side of the reference rows' median prediction."""
    if spec.labels is not None:
        return str(prediction["outcome"])
    centre = spec.output[0]
    return f"{'above' if prediction['score'] > centre else 'at most'} {centre:g}"


def summary(store: CaseBase, period: Filter = EVERYTHING) -> Json:
    """Outcomes, reasons, coverage and agreement are those of the answers that people were given."""
    checkpoint, problems, specs = store.checkpoint(), store.problems(), store.specs()
    queries, populated = (store.count(replace(period, origin=o)) for o in ("query", "populate"))
    return {
        "location": str(store.location),
        "cases": len(store.members(problems[-1].id)),
        "records": queries + populated,
        "queries": queries,
        "populated": populated,
        **_span(store, period),
        **_answers(store, specs, period),
        **_events(store, period),
        "checkpoint": checkpoint,
        "problems": [
            {
                "id": problem.id,
                "created": problem.created,
                **model_of(specs[problem.id]),
                "calling": problem.spec.get("calling"),
                **{key: problem.spec[key] for key in ("threshold", "policy", "settings", "seed")},
            }
            for problem in problems
        ],
    }


def _span(store: CaseBase, period: Filter) -> Json:
    ends = (next(store.headlines(where), None) for where in (period, replace(period, last=1)))
    first, latest = (line and line["created"] for line in ends)
    return {"first": first, "latest": latest}


def _answers(store: CaseBase, specs: dict[int, Spec], period: Filter) -> Json:
    outcomes, causes, reasons, problems = (Counter[Any]() for _ in range(4))
    coverage, support, among, low, widened = (_Mean() for _ in range(5))
    spread, protected = [0] * _BINS, defaultdict[str, Counter[tuple[str, bool]]](Counter)
    for record in given(store, period):
        agreement = record["agreement"]
        spec = specs.get(record["problem"]) or store.spec(record["problem"])
        problems[record["problem"]] += 1
        outcomes[outcome := outcome_of(record["prediction"], spec)] += 1
        reasons.update(reason["feature"] for reason in record["reasons"][:1])
        for place, reason in enumerate(record["reasons"]):
            if _protected(reason, spec):
                protected[reason["feature"]][outcome, place == 0] += 1
        coverage.add(record["no_counterfactual_reason"] is None)
        support.add(agreement["support"])
        among.add(agreement["explainers"])
        low.add(agreement["low"])
        if agreement["support"] is not None:
            spread[min(int(agreement["support"] * _BINS), _BINS - 1)] += 1
        if record["origin"] == "query":
            widened.add(bool(record["widened_by"]))
            causes.update(WIDENINGS[code] for code in record["widened_by"])
    return {
        "given": outcomes.total(),
        "given_by_problem": [{"problem": n, "given": problems[n]} for n in sorted(problems)],
        "outcomes": dict(outcomes.most_common()),
        "first_reasons": dict(reasons.most_common()),
        "protected_reasons": [
            {"feature": name, "outcome": outcome, "answers": named, "first": own[outcome, True]}
            for name, own in sorted(protected.items())
            for outcome in outcomes
            if (named := own[outcome, True] + own[outcome, False])
        ],
        "coverage": coverage.value,
        "agreement": {
            "support": support.value,
            "explainers": among.value,
            "low": int(low.total),
            "support_by_fifth": spread,
        },
        "widened": {"share": widened.value, "causes": dict(causes.most_common())},
    }


def _protected(reason: Reason, spec: Spec) -> bool:
    """A record of 0.1.0 does not mark its reasons, so its problem's policy is asked too."""
    names = {reason["feature"], *reason.get("columns", [])}
    return reason.get("protected", False) or not names.isdisjoint(spec.policy.get("protected", []))


def _events(store: CaseBase, period: Filter) -> Json:
    kinds, feedback = Counter[str](), dict.fromkeys(("accept", "reject", "infeasible"), 0)
    erasures = dict.fromkeys(("count", "records", "references", "redacted"), 0)
    for event in store.events():
        if not within(event.created, period):
            continue
        said = event.payload
        kinds[event.kind] += 1
        if event.kind == "feedback":
            kinds["dispute"] += bool(said.get("disputed"))
            feedback["infeasible"] += bool(said["infeasible"])
            if said["verdict"]:
                feedback[said["verdict"]] += 1
        elif event.kind == "erase":
            erasures = {key: total + said.get(key, 1) for key, total in erasures.items()}
    counts = {f"{kind}s": kinds[kind] for kind in ("repeat", "notice", "dispute")}
    return counts | {"feedback": feedback, "erasures": erasures}
