"""What each kind of ledger entry may add and remove.

Anyone who can write can append an entry with a right hash. These rules see to it that no such
entry changes an earlier record, unless it erases or redacts it for all to see.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cbr_xai.errors import CaseBaseError
from cbr_xai.store import codec
from cbr_xai.store.entries import SHAPING

UNKNOWN = -1  # 0.1.0 did not list the record that an event is about

# The tables of an entry's rows, in order.
_SHAPES = {
    kind: re.compile(f"(methods )?{shape}")
    for kind, shape in {
        "problem": "problems (reference_rows )*(blobs )*",
        "record": "instances predictions attributions (details )?(counterfactuals )*"
        "(memberships )?(blobs )*",
        "event": "events (memberships )*",
        "erasure": "events ",
    }.items()
}
_CORE = ("instances", "predictions", "attributions", "details")  # no record can do without these


class Fault(Exception):
    """The first thing found wrong."""


class Item(NamedTuple):
    """One row that an entry added. Its digest has been checked, unless it was erased."""

    table: str
    about: int | None  # in an event's entry, the record that the row belongs to
    row: Any  # None if it was erased
    erased_by: int | None  # the position of that erasure


@dataclass
class _Taken:
    """What an erasure turned out to take, as the entries before it are read."""

    records: set[int] = field(default_factory=set)
    redacted: set[int] = field(default_factory=set)
    problems: set[int] = field(default_factory=set)
    references: int = 0


class Grammar:
    """Is given the entries in order. ``named`` has the records that each erasure says it took."""

    def __init__(self, named: dict[int, set[int]]) -> None:
        self._named = named
        self._gone = {number: position for position, own in named.items() for number in own}
        self._taken: dict[int, _Taken] = defaultdict(_Taken)
        self._images: set[str] = set()
        self._method = self._feedback = 0
        self._entry: Any = None

    def check(self, entry: Any, items: Sequence[Item]) -> None:
        self._entry = entry
        shape = _SHAPES.get(entry.kind)
        fits = shape and shape.fullmatch("".join(f"{item.table} " for item in items))
        self._require(fits, f"adds rows that no entry of the kind {entry.kind!r} may add")
        try:
            if items[0].table == "methods":
                self._new_method(items[0].row)
                items = items[1:]
            self._images.update(i.row.blob_key for i in items if i.table == "blobs" and i.row)
            if entry.kind != "event":
                self._require(entry.last_feedback == self._feedback, "misplaces the last feedback")
            getattr(self, f"_{entry.kind}")(items)
        except (CaseBaseError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
            self._require(False, "holds a row that cannot be read")
        self._feedback = entry.last_feedback

    def _require(self, holds: object, otherwise: str) -> None:
        if not holds:
            raise Fault(f"Ledger entry {self._entry.position} {otherwise}.")

    def _kept(self, row: Any, what: str) -> None:
        self._require(row, f"lost {what}, which no erasure may take")

    def _new_method(self, row: Any) -> None:
        self._kept(row, "the row that names its method")
        first = self._entry.last_record + (self._entry.kind != "record")
        self._require(row.method > self._method, "goes back to an older method")
        self._require(row.first_record == first, "misdates a change of method")
        self._method = row.method

    def _problem(self, items: Sequence[Item]) -> None:
        entry, problem = self._entry, items[0].row
        self._kept(problem, "its problem")
        self._require(problem.created == entry.created, "misdates its problem")
        for item in items:
            if item.row and item.table != "blobs":
                self._require(item.row.problem == entry.last_problem, "adds to another problem")
            elif item.erased_by and item.table == "reference_rows":
                self._taken[item.erased_by].references += 1
                self._taken[item.erased_by].problems.add(entry.last_problem)

    def _record(self, items: Sequence[Item]) -> None:
        number, whole = self._entry.last_record, items[0].erased_by
        for item in items:
            if item.table == "blobs":
                continue
            if item.row:
                self._require(item.row.record == number, f"adds to record {item.row.record}")
            if item.table == "counterfactuals" and item.erased_by not in (None, whole):
                self._require(not whole or item.erased_by < whole, "was erased only in part")
                self._taken[item.erased_by].redacted.add(number)
            else:
                self._require(item.erased_by == whole, "was erased only in part")
        if whole:
            self._taken[whole].records.add(number)
        else:
            self._contents(items)

    def _contents(self, items: Sequence[Item]) -> None:
        """The record must be the one that its columns, by which it is found, say it is."""
        entry = self._entry
        row, predicted, attributed, *packed = (i.row for i in items if i.table in _CORE)
        own = (row.record, row.subject, row.created, row.instance, row.body)
        stored = codec.Stored._make((*own, predicted.body, attributed.body))
        record = codec.outline_of(stored, packed[0].content if packed else None)
        prediction, agreement = record["prediction"], record["agreement"]
        pairs = [
            (bool(packed), codec.has_details(row.body)),
            (record["id"], row.record),
            *((record[name], getattr(row, name)) for name in ("subject", "created", "origin")),
            (record["problem"], row.problem),
            (codec.dumps(prediction["outcome"]), predicted.outcome),
            (prediction["score"], predicted.score),
            (agreement["support"], predicted.support),
            (agreement["low"], predicted.low),
            (record["learned"], predicted.learned),
        ]
        self._require(all(a == b for a, b in pairs), "holds a record that contradicts its columns")
        self._require(row.created == entry.created, "misdates its record")
        self._require(row.problem == entry.last_problem, "answers for an earlier problem")
        self._require(record["state"] >= entry.last_erasure, "answers from before an erasure")
        self._require(self._images.issuperset(codec.loads(row.blobs)), "lost its record's image")
        roles = [role for name, role in codec.ROLES.items() for _ in range(record[name])[:10_000]]
        parts = [item.row for item in items if item.table == "counterfactuals"]
        complete = len(parts) == len(roles) and "redacted" not in record
        self._require(
            complete and all(p.role == role for p, role in zip(parts, roles, strict=True) if p),
            "has other counterfactuals than its record counts",
        )
        for item in items:
            if item.table == "memberships":
                self._membership(item.row)

    def _membership(self, row: Any) -> None:
        self._require(row.position == self._entry.position, "misdates a change of the cases")
        self._require(0 < row.problem <= self._entry.last_problem, "names an unknown problem")

    def _event(self, items: Sequence[Item]) -> None:
        entry, event = self._entry, items[0].row
        markers = {self._feedback, entry.position}
        if event:
            self._dated(event)
            self._require(event.kind != "erase", "tells of an erasure that did not happen")
            markers = {entry.position if event.kind in SHAPING else self._feedback}
        self._require(entry.last_feedback in markers, "misplaces the last feedback")
        for item in items:
            if item.erased_by:
                self._require(self._went_with_record(item), "was erased without its record")
                continue
            number = item.row.record
            self._require(item.about in (UNKNOWN, number), "lists another record than its row")
            there = number is None or (0 < number <= entry.last_record and number not in self._gone)
            self._require(there, f"is about record {number}, which is not there")
            if item.table == "memberships":
                self._membership(item.row)

    def _went_with_record(self, item: Item) -> bool:
        """An event may also go when its record is redacted, as a notice does."""
        taken = self._taken[item.erased_by or 0]
        if item.about == UNKNOWN:
            return bool(taken.records)
        redacted = item.table == "events" and item.about in taken.redacted
        return redacted or item.about in taken.records

    def _dated(self, event: Any) -> None:
        own = (event.position, event.created) == (self._entry.position, self._entry.created)
        self._require(own, "misdates its event")

    def _erasure(self, items: Sequence[Item]) -> None:
        event, taken = items[0].row, self._taken[self._entry.position]
        self._kept(event, "the account of an erasure")
        self._dated(event)
        account = {
            "records": len(taken.records),
            "references": taken.references,
            "redacted": len(taken.redacted),
            "problems": sorted(taken.problems),
        }
        said = {"problems": account["problems"]} | codec.loads(event.payload)
        told = (event.kind, event.record, said) == ("erase", None, account)
        named = taken.records == self._named[self._entry.position]
        self._require(told and named, "erases other things than it says")
