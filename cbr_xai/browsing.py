"""Decisions for a reviewer: newest first, a page at a time, with why each needs a look."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from cbr_xai.memory.review import aftermath
from cbr_xai.records import Json, Record, subject_name
from cbr_xai.store.casebase import CaseBase

_FIRST_WINDOW = 256
_READ_TOGETHER = 64


def concerns(record: Record, broken: bool) -> list[str]:
    """Why a person should look at a decision.

    With the welcome outcome no advice is sent, and no reason has counted against the person.
    """
    welcome = record["adverse"] is False
    reasons, options = ([], []) if welcome else (record["reasons"], record["counterfactuals"][:1])
    found = {
        "broken_advice": broken,
        "protected_reason": any(reason.get("protected") for reason in reasons),
        "fragile_advice": any(option.get("fragile") for option in options),
        "low_agreement": record["agreement"]["low"],
    }
    return [code for code, holds in found.items() if holds]


def browse(
    store: CaseBase,
    headlines: Callable[[int], Iterable[Json]],
    search: str,
    queue: bool,
    before: int | None,
) -> Iterator[Json]:
    """``headlines(n)`` gives the newest ``n`` that match the caller's filters, oldest first."""
    wanted, updated = subject_name(search).casefold(), ""
    for update in store.events("update"):
        updated = update.created
    lines = (line for line in _newest_first(headlines, before) if _found(line, wanted))
    while page := {line["id"]: line for line in islice(lines, _READ_TOGETHER)}:
        events = store.decisions.events(list(page))
        for number, record in store.get_many(page).items():
            line, feedback = page[number], aftermath(events[number])["feedback"]
            own = concerns(record, line["broken"])
            # A review does not settle advice that an update broke afterwards.
            seen = bool(feedback) and not (line["broken"] and feedback[-1]["created"] < updated)
            waiting = bool(own) and not seen
            if waiting or not queue:
                yield line | {"concerns": own, "waiting": waiting, "record": record}


def _found(line: Json, wanted: str) -> bool:
    return wanted in (line["subject"] or "").casefold() or wanted.lstrip("#") == str(line["id"])


def _newest_first(headlines: Callable[[int], Iterable[Json]], before: int | None) -> Iterator[Json]:
    """The store reads forwards, so this takes ever longer stretches from its end."""
    window = _FIRST_WINDOW
    while True:
        lines = list(headlines(window))
        for line in reversed(lines):
            if before is None or line["id"] < before:
                before = line["id"]
                yield line
        if len(lines) < window:
            return
        window *= 8


def stored_importance(store: CaseBase) -> Json | None:
    """The latest global importance, unless the model or policy has been updated since."""
    current, latest = store.snapshot().problem, None
    for event in store.events("importance"):
        if event.payload["problem"] == current:
            latest = event.payload
    return latest
