"""What an answer depended on that has been erased since."""

from dataclasses import dataclass

from cbr_xai.records import Record
from cbr_xai.store.casebase import CaseBase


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
