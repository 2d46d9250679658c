"""What a case base holds, from one pass over its records and one over its events."""

from collections import Counter
from dataclasses import dataclass

from cbr_xai.records import Json, Record
from cbr_xai.records.codes import WIDENINGS
from cbr_xai.records.spec import Spec
from cbr_xai.store.casebase import CaseBase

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


def outcome_of(record: Record, spec: Spec) -> str:
    """The label; for regression, the side of the reference rows' median prediction."""
    if spec.labels is not None:
        return str(record["prediction"]["outcome"])
    centre = spec.output[0]
    return f"{'above' if record['prediction']['score'] > centre else 'at most'} {centre:g}"


def summary(store: CaseBase) -> Json:
    checkpoint, problems = store.checkpoint(), store.problems()
    return {
        "location": str(store.location),
        "cases": len(store.members(problems[-1].id)),
        **_records(store, store.specs()),
        **_events(store),
        "checkpoint": checkpoint,
        "problems": [
            {
                "id": problem.id,
                "created": problem.created,
                "model": (source := problem.spec["model"] or {}).get("name", source.get("path")),
                "sha256": source.get("sha256"),
                "fingerprint": problem.spec.get("fingerprint") or source.get("sha256"),
                "calling": problem.spec.get("calling"),
                **{key: problem.spec[key] for key in ("threshold", "policy", "settings", "seed")},
            }
            for problem in problems
        ],
    }


def _records(store: CaseBase, specs: dict[int, Spec]) -> Json:
    origins, outcomes, causes, reasons = (Counter[str]() for _ in range(4))
    coverage, support, among, low, widened = (_Mean() for _ in range(5))
    spread, first, latest = [0] * _BINS, None, None
    for record in store.records():
        agreement = record["agreement"]
        first, latest = first or record["created"], record["created"]
        spec = specs.get(record["problem"]) or store.spec(record["problem"])
        origins[record["origin"]] += 1
        outcomes[outcome_of(record, spec)] += 1
        reasons.update(reason["feature"] for reason in record["reasons"][:1])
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
        "records": origins.total(),
        "queries": origins["query"],
        "populated": origins["populate"],
        "first": first,
        "latest": latest,
        "outcomes": dict(outcomes.most_common()),
        "first_reasons": dict(reasons.most_common()),
        "coverage": coverage.value,
        "agreement": {
            "support": support.value,
            "explainers": among.value,
            "low": int(low.total),
            "support_by_fifth": spread,
        },
        "widened": {"share": widened.value, "causes": dict(causes.most_common())},
    }


def _events(store: CaseBase) -> Json:
    repeats, feedback = 0, dict.fromkeys(("accept", "reject", "infeasible"), 0)
    erasures = dict.fromkeys(("count", "records", "references", "redacted"), 0)
    for event in store.events():
        said = event.payload
        repeats += event.kind == "repeat"
        if event.kind == "feedback":
            feedback["infeasible"] += bool(said["infeasible"])
            if said["verdict"]:
                feedback[said["verdict"]] += 1
        elif event.kind == "erase":
            erasures = {key: total + said.get(key, 1) for key, total in erasures.items()}
    return {"repeats": repeats, "feedback": feedback, "erasures": erasures}
