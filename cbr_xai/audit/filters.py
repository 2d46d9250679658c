"""From what a user types to the records that they mean."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime
from itertools import islice
from typing import Any

from cbr_xai.errors import InputError, suggest
from cbr_xai.memory.recall import Memory
from cbr_xai.memory.review import STATUSES, aftermath, broken_advice, disputed, review_status
from cbr_xai.records import Json, Record, Value, subject_name
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Filter

Moment = str | date | None
_ORIGINS = ("query", "populate")
_PAGE = 500


def moment(given: Moment) -> datetime | None:
    """A date means its first instant. Only ISO 8601 is read, since 01/02 has two meanings."""
    try:
        return None if given is None else datetime.fromisoformat(str(given))
    except ValueError:
        raise InputError(
            f"{given!r} is not a date. Write it as 2025-03-04 or 2025-03-04T15:30 (UTC)."
        ) from None


def record_filter(
    store: CaseBase,
    *,
    subject: object = None,
    since: Moment = None,
    until: Moment = None,
    outcome: Value = None,
    low_agreement: bool = False,
    origin: str | None = None,
    last: int | None = None,
) -> Filter:
    if origin not in (None, *_ORIGINS):
        raise InputError(f"there is no origin {origin!r}. {suggest(origin, _ORIGINS)}")
    return Filter(
        subject=None if subject is None else subject_name(subject),
        since=moment(since),
        until=moment(until),
        outcome=None if outcome is None else _label(store, outcome),
        low_agreement=low_agreement,
        origin=origin,
        last=last,
    )


def _label(store: CaseBase, outcome: Value) -> Value:
    """A misspelt outcome is refused: an empty list would read as "nobody got it"."""
    labels = [label for spec in store.specs().values() for label in spec.labels or []]
    if not labels or outcome in labels:
        return outcome
    for label in labels:
        if str(outcome).casefold() in (text := str(label).casefold(), text.removesuffix(".0")):
            return label
    raise InputError(f"there is no outcome {outcome!r}. {suggest(outcome, dict.fromkeys(labels))}")


class Selection:
    """The records that match the store's filters and those that need their content or events."""

    def __init__(
        self,
        memory: Memory,
        *,
        reason: str | None = None,
        values: Mapping[str, Any] | None = None,
        review: str | None = None,
        broken: bool = False,
        issued: bool | None = None,
        **stored: Any,
    ) -> None:
        if review not in (None, *STATUSES):
            raise InputError(f"there is no review status {review!r}. {suggest(review, STATUSES)}")
        self._store, self._where = memory.store, record_filter(memory.store, **stored)
        self._review, self._only_broken, self._issued = review, broken, issued
        self._reason = None if reason is None else _reason(memory, reason)
        self._values = _values(memory, values) if values else {}
        self._narrowed = bool(reason or values or review or broken or issued is not None)

    def headlines(self) -> Iterator[Json]:
        """The store's headlines, each with its ``review``, ``notices`` and ``broken``."""
        last = self._where.last
        if not self._narrowed or last is None or last < 0:
            return self._matching(self._where)
        return iter(deque(self._matching(replace(self._where, last=None)), min(last, 2**62)))

    def records(self) -> Iterator[Record]:
        if not self._narrowed:
            yield from self._store.records(self._where)
            return
        lines = self.headlines()
        while ids := [line["id"] for line in islice(lines, _PAGE)]:
            yield from self._store.get_many(ids).values()

    def _matching(self, where: Filter) -> Iterator[Json]:
        store = self._store
        broken = broken_advice(store.events("update"))
        lines = store.headlines(where)
        while page := list(islice(lines, _PAGE)):
            events = store.decisions.events([line["id"] for line in page])
            for line in page:
                since = aftermath(events[line["id"]])
                line["review"] = review_status(since["feedback"])
                line["disputed"] = disputed(since["feedback"])
                line["notices"], line["broken"] = len(since["notices"]), line["id"] in broken
            page = [line for line in page if self._line_matches(line)]
            if self._reason or self._values:
                records = store.get_many(line["id"] for line in page)
                kept = {number for number, r in records.items() if self._record_matches(r)}
                page = [line for line in page if line["id"] in kept]
            yield from page

    def _line_matches(self, line: Json) -> bool:
        reviewed = (
            line["disputed"] if self._review == "disputed" else line["review"] == self._review
        )
        return (
            (self._review is None or bool(reviewed))
            and (line["broken"] or not self._only_broken)
            and self._issued in (None, line["notices"] > 0)
        )

    def _record_matches(self, record: Record) -> bool:
        named = (n for r in record["reasons"] for n in (r["feature"], *r.get("columns", [])))
        cells = record["instance"].items()
        return (self._reason is None or self._reason in named) and self._values.items() <= cells


def _reason(memory: Memory, name: str) -> str:
    """A misspelt name is refused, as a misspelt outcome is."""
    names: list[str] = []
    for problem in range(memory.store.snapshot().problem, 0, -1):
        names += memory.fields(problem)
        if name in names:
            return name
    raise InputError(f"there is no feature {name!r}. {suggest(name, dict.fromkeys(names))}")


def _values(memory: Memory, given: Mapping[str, Any]) -> dict[str, Value]:
    """Each value as a row would hold it, so that "36" finds 36 and a level finds its column."""
    if not isinstance(given, Mapping):
        raise InputError(f'values must be a mapping, as in {{"job": "clerk"}}, not {given!r}.')
    problem, found = memory.view().problem, {}
    groups = {group.name: group for group in problem.rules.structure.fields.groups.values()}
    for name, cell in given.items():
        if group := groups.get(name):
            if str(cell) not in group.levels:
                raise InputError(
                    f"{name!r} has no column for {cell!r}. {suggest(cell, group.levels)}"
                )
            place = group.levels.index(str(cell))
            feature = problem.schema.features[group.columns[place]]
            found[feature.name] = feature.value(group.on[place])
        else:
            feature = problem.schema.features[problem.schema.position(name)]
            found[feature.name] = feature.parse(cell)
    return found
