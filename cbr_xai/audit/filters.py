"""From what a user types to the store's filter."""

from datetime import date, datetime

from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Value, subject_name
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Filter

Moment = str | date | None
_ORIGINS = ("query", "populate")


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
