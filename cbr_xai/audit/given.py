"""The answers that people were really given."""

import heapq
from collections.abc import Iterator
from dataclasses import replace

from cbr_xai.records import Record
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.codec import timestamp
from cbr_xai.store.direct import chunks
from cbr_xai.store.entries import Filter


def within(created: str, where: Filter) -> bool:
    """Whether a stored time lies in the filter's period."""
    started = where.since is None or timestamp(where.since) <= created
    return started and (where.until is None or created < timestamp(where.until))


def given(store: CaseBase, where: Filter) -> Iterator[Record]:
    """The records that match and were asked for, repeated or issued in the period, oldest first.

    A populated case was given to nobody, unless it later answered a question or was issued.
    """
    events = (event for kind in ("repeat", "notice") for event in store.events(kind))
    again = {event.record for event in events if event.record and within(event.created, where)}
    if again and (timeless := replace(where, since=None, until=None)) != Filter():
        again &= {line["id"] for line in store.headlines(timeless)}
    asked = (r for r in store.records(replace(where, origin="query")) if r["id"] not in again)
    repeated = (r for some in chunks(sorted(again)) for r in store.get_many(some).values())
    return heapq.merge(asked, repeated, key=lambda record: record["id"])
