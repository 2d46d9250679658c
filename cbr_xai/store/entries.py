"""What goes into the case base and what comes out, apart from the record itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from cbr_xai.errors import CaseBaseError
from cbr_xai.records import Attribution, Counterfactual, Instance, Json, Record, Value
from cbr_xai.records.spec import Spec

if TYPE_CHECKING:
    from numpy import ndarray

SHAPING = ("feedback", "retraining")  # the kinds of event that later answers depend on


class StaleError(CaseBaseError):
    """An erasure happened while an answer was computed, so it may hold erased values."""


class UpdatedError(CaseBaseError):
    """Another problem became the current one while work on the old one went on."""

    def __init__(self) -> None:
        super().__init__(
            "The case base was given a new model or policy while this work went on. "
            "What was finished before is stored; repeat the rest."
        )


@dataclass(frozen=True)
class Snapshot:
    """The case base at one ledger length. A marker is a ledger position, or 0 for none yet."""

    state: int
    problem: int
    erasures: int  # marker of the latest erasure
    feedback: int  # marker of the latest event of a ``SHAPING`` kind


@dataclass(frozen=True)
class ProblemEntry:
    id: int
    created: str
    spec: Json


def model_of(spec: Spec) -> Json:
    """A problem's model. A case base of 0.1.0 knows it only by its file."""
    source = spec.model or {}
    return {
        "model": source.get("name", source.get("path")),
        "sha256": source.get("sha256"),
        "fingerprint": spec.fingerprint or source.get("sha256"),
    }


@dataclass(frozen=True)
class IndexEntry:
    """Where a retrievable record lies. Only cases of one problem and group are compared."""

    group: str
    vector: "ndarray"


@dataclass(frozen=True)
class Retention:
    """A record to keep. Records with the same ``key`` and subject answer the same question."""

    record: Record
    key: str
    case: IndexEntry | None = None
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    log_repeat: bool = True


@dataclass(frozen=True)
class StoredCase:
    """What a later question can learn from a record."""

    id: int
    instance: Instance
    attribution: Attribution
    options: list[Counterfactual]
    front: list[Counterfactual] = field(default_factory=list)


@dataclass(frozen=True)
class Answer:
    id: int
    subject: str | None


@dataclass(frozen=True)
class Filter:
    """Which records to read. A time without a zone is UTC."""

    subject: str | None = None
    since: datetime | None = None  # inclusive
    until: datetime | None = None  # exclusive
    outcome: Value = None  # text also matches the number or boolean that it spells
    low_agreement: bool = False
    origin: str | None = None
    problem: int | None = None
    last: int | None = None  # only the newest so many of those that match


@dataclass(frozen=True)
class Event:
    """An event has a ledger entry to itself, so its id is its position."""

    id: int
    position: int
    created: str
    kind: str
    record: int | None
    payload: Json


@dataclass(frozen=True)
class Verification:
    """If not ``ok``, ``problem`` names the first fault and the counts are of what came before."""

    ok: bool
    entries: int
    records: int
    checkpoint: str
    problem: str | None
    erasures: int


@dataclass(frozen=True)
class Erasure:
    """How many records and reference rows went, and how many other records lost a part."""

    records: int
    references: int
    redacted: int


@dataclass(frozen=True)
class Loss:
    """What the erasure at one ledger position took from the case base."""

    position: int
    records: set[int]
    redacted: set[int]  # the records that lost a part
    problems: set[int]  # those that lost reference rows
    feedback: set[int]  # the positions of the feedback that went
