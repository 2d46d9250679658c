"""Queries about people: who was told what, and what became of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import bindparam, func, or_, select

from cbr_xai.records import Instance, Value
from cbr_xai.store import codec
from cbr_xai.store.database import Database, pages
from cbr_xai.store.direct import chunks
from cbr_xai.store.entries import Event, Snapshot
from cbr_xai.store.tables import events, instances, predictions

if TYPE_CHECKING:
    from numpy import ndarray

_AMONG: Any = bindparam("among", expanding=True)
# A populated record was given to nobody, until a question is answered with it or it is issued.
# Appending nothing to the kind makes the database use the index of records, not that of kinds.
_GIVEN_AGAIN = (
    select(func.max(events.c.created))
    .where(events.c.record == instances.c.record, (events.c.kind + "").in_(["repeat", "notice"]))
    .scalar_subquery()
)
_GIVEN = select(
    *instances.c["record", "subject"], func.coalesce(_GIVEN_AGAIN, instances.c.created)
).where(or_(instances.c.origin == "query", _GIVEN_AGAIN.is_not(None)))
_GIVEN_TO = _GIVEN.where(instances.c.subject.in_(_AMONG))
_ROWS = select(instances.c.record, predictions.c.outcome, instances.c.instance).where(
    predictions.c.record == instances.c.record
)
_EVENTS = select(events).where(events.c.record.in_(_AMONG)).order_by(events.c.id)


class Given(NamedTuple):
    """A record that somebody was given, and when that last happened."""

    id: int
    subject: str | None
    when: str


class Decisions:
    """The records of a case base by person. Nothing here changes the database."""

    def __init__(self, database: Database, folder: Path | None) -> None:
        self._database, self._folder = database, folder

    def given(self) -> Iterator[list[Given]]:
        """Every record that somebody was given, a page at a time, oldest first."""
        for page in pages(self._database.fetch, _GIVEN, instances.c.record):
            yield [Given._make(row) for row in page]

    def given_to(self, subjects: Iterable[str | None]) -> dict[str | None, list[Given]]:
        """What each of these subjects was given, newest first."""
        found = defaultdict(list)
        for among in chunks([codec.storable(s) for s in set(subjects) if s is not None]):
            for row in sorted(self._database.fetch(_GIVEN_TO, among=among), reverse=True):
                found[row.subject].append(Given._make(row))
        return found

    def events(self, records: Sequence[int]) -> dict[int, list[Event]]:
        """What happened to each of these records, oldest first."""
        found = defaultdict(list)
        for among in chunks(records):
            for row in self._database.fetch(_EVENTS, among=among):
                facts = row.created, row.kind, row.record, codec.loads(row.payload)
                found[row.record].append(Event(row.position, row.position, *facts))
        return found

    def rows(self, after: int) -> Iterator[list[tuple[int, Value, Instance]]]:
        """The id, outcome and row of every record after this one, a page at a time."""
        query = _ROWS.where(instances.c.record > after)
        for page in pages(self._database.fetch, query, instances.c.record, 5_000):
            yield [(r.record, codec.loads(r.outcome), codec.loads(r.instance)) for r in page]

    def load_index(self, name: str) -> "tuple[ndarray, ndarray] | None":
        """What ``save_index`` kept, unless it is damaged, foreign or older than an erasure."""
        from cbr_xai.store.index import load_file

        with self._database.connect() as connection:
            found = self._folder and load_file(connection, self._folder / name)
        return found[1:] if found else None

    def save_index(self, name: str, seen: Snapshot, keys: "ndarray", rows: "ndarray") -> None:
        """Keep an index in the folder that erasure sweeps, if the case base has a folder."""
        from cbr_xai.store.index import save_file

        if self._folder:
            with self._database.connect() as connection:
                save_file(connection, self._folder / name, seen.state, seen.erasures, keys, rows)
