"""What an answer depended on that has been erased since, and how much that can explain."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cbr_xai.problem.conditions import meets
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Record
from cbr_xai.store.casebase import CaseBase

# Two stories are 0 apart if they are the same, and 1 apart if they share no feature and sign.
_APART = 0.5  # how far erased data may have moved an answer's reasons
_FAINT = 0.05  # of the model's spread; reasons that add up to less are mostly noise


@dataclass(frozen=True)
class Lost:
    """Only erasures after the answer was computed count."""

    part: bool  # one of its own counterfactuals
    feedback: bool  # some feedback that had been given by then
    case: bool  # one of its neighbours, or a part of one
    references: bool  # reference rows of its problem


class Dependence:
    def __init__(self, store: CaseBase) -> None:
        self._losses = store.losses()

    def lost(self, record: Record) -> Lost:
        state, near = record["state"], {each["id"] for each in record["neighbours"]}
        since = [loss for loss in self._losses if loss.position > state]
        return Lost(
            part=any(record["id"] in loss.redacted for loss in since),
            feedback=any(min(loss.feedback) <= state for loss in since if loss.feedback),
            case=any(near & loss.records or near & loss.redacted for loss in since),
            references=any(record["problem"] in loss.problems for loss in since),
        )


def without_redacted(answer: Record, record: Record) -> Record:
    """A recomputed answer, less the parts that an erasure took from its record."""
    options, front = ([c["changes"] for c in record[k]] for k in ("counterfactuals", "front"))
    return answer | {
        "counterfactuals": [c for c in answer["counterfactuals"] if c["changes"] in options],
        "front": [c for c in answer["front"] if c["changes"] in front],
        "semifactual": record["semifactual"] and answer["semifactual"],
        "redacted": True,
    }


def same_story(problem: Problem, record: Record, answer: Record) -> bool:
    """Whether the recorded reasons are near those of a recomputed answer, or of an explainer in it.

    Erased rows move an attribution a little. They cannot give its weight to other features, unless
    they were a large part of what the row is compared with.
    """
    (x,) = problem.schema.encode([record["instance"]])
    own = (
        p["ids"] for p in problem.spec.populations if meets(problem.schema, x, p.get("when", []))
    )
    ids = next(own, [])
    gone = len(set(ids).difference(problem.ids.tolist())) / max(1, len(ids))
    floor, limit = _FAINT * problem.decision.spread, _APART + 2 * gone
    found = answer["attribution"]
    columns = [found["values"], *(each["values"] for each in found["explainers"])]
    leading = [_reasons(answer), *_leading(answer, columns)]
    return all(
        min(apart(told, each, floor) for each in others) <= limit
        for told, others in (
            (record["attribution"]["values"], columns),
            (_reasons(record), leading),
        )
    )


def apart(first: Mapping[str, float], second: Mapping[str, float], floor: float) -> float:
    """Σ|a − b| ÷ (Σ|a| + Σ|b| + floor), over the features of either."""
    pairs = [(first.get(name, 0.0), second.get(name, 0.0)) for name in {*first, *second}]
    return sum(abs(a - b) for a, b in pairs) / (sum(abs(a) + abs(b) for a, b in pairs) + floor)


def _reasons(record: Record) -> dict[str, float]:
    return {reason["feature"]: reason["contribution"] for reason in record["reasons"]}


def _leading(answer: Record, columns: list[dict[str, float]]) -> Iterator[dict[str, float]]:
    """Of each attribution, as many of the values that hold the row back as an answer lists."""
    direction, listed = answer["attribution"]["direction"], max(1, len(answer["reasons"]))
    for values in columns:
        names = sorted(values, key=lambda name: -direction * values[name])[:listed]
        yield {name: values[name] for name in names if direction * values[name] > 0}
