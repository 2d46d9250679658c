"""Queries about people: who was told what, and what became of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import select

from cbr_xai.records import Instance, Value
from cbr_xai.store import codec, direct
from cbr_xai.store.database import PAGE, Database, pages
from cbr_xai.store.entries import Event, Snapshot
from cbr_xai.store.tables import instances, predictions

if TYPE_CHECKING:
    from numpy import ndarray

    from cbr_xai.store.saved import Saved

# A populated record was given to nobody, until a question is answered with it or it is issued.
# Appending nothing to the kind makes the database use the index of records, not that of kinds.
_AGAIN = "FROM events e WHERE e.record = i.record AND e.kind || '' IN ('repeat', 'notice')"
_GIVEN = (
    f"SELECT record, subject, COALESCE((SELECT MAX(e.created) {_AGAIN}), created) "
    f"FROM instances i WHERE (origin = 'query' OR EXISTS (SELECT 1 {_AGAIN}))"
)
_GIVEN_TO = _GIVEN + " AND subject IN ({})"
_NEWEST = f"SELECT * FROM ({_GIVEN} AND subject = ? ORDER BY id DESC LIMIT {{}}) newest"
_UNION = 200  # SQLite joins at most 500 queries
_GIVEN_AFTER = f"{_GIVEN} AND record > ? ORDER BY record LIMIT {PAGE}"
_EVENTS = "SELECT position, created, kind, record, payload FROM events WHERE record IN ({})"
_ROWS = select(instances.c.record, predictions.c.outcome, instances.c.instance).where(
    predictions.c.record == instances.c.record
)


class Given(NamedTuple):
    """A record that somebody was given, and when that last happened."""

    id: int
    subject: str | None
    when: str


class Decisions:
    """The records of a case base by person. Nothing here writes to the ledger."""

    def __init__(self, database: Database, folder: Path | None) -> None:
        self._database, self._folder = database, folder

    def given(self) -> Iterator[list[Given]]:
        """Every record that somebody was given, a page at a time, oldest first."""
        last = 0
        while True:
            with self._database.connect() as connection:
                page = list(map(Given._make, direct.fetch(connection, _GIVEN_AFTER, last)))
            if not page:
                return
            yield page
            last = page[-1].id

    def given_to(self, subjects: Iterable[str | None]) -> dict[str | None, list[Given]]:
        """What each of these subjects was given, newest first."""
        found, names = (
            defaultdict(list),
            [codec.storable(s) for s in set(subjects) if s is not None],
        )
        for each in map(Given._make, reversed(self._among(_GIVEN_TO, names))):
            found[each.subject].append(each)
        return found

    def newest_given(self, subjects: Iterable[str | None], count: int) -> dict[str, list[int]]:
        """The ids of each subject's newest records, at a cost that does not grow with the rest."""
        names, rows = [codec.storable(s) for s in set(subjects) if s is not None], []
        for start in range(0, len(names), _UNION):
            some = names[start : start + _UNION]
            statement = " UNION ALL ".join([_NEWEST.format(int(count))] * len(some))
            with self._database.connect() as connection:
                rows += direct.fetch(connection, statement, *some)
        found = defaultdict(list)
        for number, subject, _ in sorted(rows, reverse=True):
            found[subject].append(number)
        return found

    def events(self, records: Sequence[int]) -> dict[int, list[Event]]:
        """What happened to each of these records, oldest first."""
        found = defaultdict(list)
        for place, created, kind, record, payload in self._among(_EVENTS, list(map(int, records))):
            found[record].append(Event(place, place, created, kind, record, codec.loads(payload)))
        return found

    def _among(self, statement: str, values: Sequence[object]) -> list[Any]:
        """The rows in order of their first column."""
        if not values:
            return []
        with self._database.connect() as connection:
            return sorted(direct.among(connection, statement, values), key=itemgetter(0))

    def rows(self, after: int) -> Iterator[list[tuple[int, Value, Instance]]]:
        """The id, outcome and row of every record after this one, a page at a time."""
        query = _ROWS.where(instances.c.record > after)
        for page in pages(self._database.fetch, query, instances.c.record, 5_000):
            yield [(r.record, codec.loads(r.outcome), codec.loads(r.instance)) for r in page]

    def load_index(self, name: str) -> "Saved | None":
        """What ``save_index`` kept, unless it is damaged, foreign or older than an erasure."""
        from cbr_xai.store import saved

        if self._folder is None:
            return saved.load_from_server(self._database, name)
        with self._database.connect() as connection:
            return saved.load_file(connection, self._folder / name)

    def save_index(self, name: str, seen: Snapshot, keys: "ndarray", rows: "ndarray") -> None:
        """Keep an index where erasure reaches it: in the case base's folder, or on its server."""
        from cbr_xai.store import saved

        index = saved.Saved(seen.state, keys, rows)
        if self._folder is None:
            return saved.save_on_server(self._database, name, seen.erasures, index)
        with self._database.connect() as connection:
            return saved.save_file(connection, self._folder / name, seen.erasures, index)
