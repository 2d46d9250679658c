"""Every way to read a case base."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, func, select

from cbr_xai.errors import InputError
from cbr_xai.records import Json, Record, ReferenceRow
from cbr_xai.records.spec import Spec
from cbr_xai.store import codec, direct, ledger, tables
from cbr_xai.store.database import Database, pages
from cbr_xai.store.entries import Answer, Event, Filter, ProblemEntry, Snapshot, StoredCase
from cbr_xai.store.tables import counterfactuals, instances, predictions

EVERYTHING = Filter()

_PREDICTED = instances.join(predictions, predictions.c.record == instances.c.record)
_ANSWERS = "SELECT record, subject, question_key FROM instances WHERE question_key IN ({})"
_STORED = (
    "SELECT i.record, i.subject, i.created, i.instance, i.body, p.body, a.body FROM instances i "
    "JOIN predictions p ON p.record = i.record JOIN attributions a ON a.record = i.record "
    "WHERE i.record IN ({})"
)
_DETAILS = "SELECT record, content FROM details WHERE record IN ({})"
_PARTS = "SELECT record, role, body FROM counterfactuals WHERE record IN ({}) ORDER BY id"
_HEADLINES = select(
    instances.c.record.label("id"),
    *instances.c["subject", "created", "origin", "problem"],
    *predictions.c["outcome", "score", "support", "low", "learned"],
    select(func.count())
    .where(counterfactuals.c.record == instances.c.record, counterfactuals.c.role == "option")
    .scalar_subquery()
    .label("options"),
).select_from(_PREDICTED)


def possible(number: int) -> bool:
    """Whether a number can be an id at all. Databases raise on those that they cannot hold."""
    return 0 < number < 2**63


def find(connection: Connection, keys: Iterable[str]) -> dict[str, list[Answer]]:
    found: dict[str, list[Answer]] = {}
    for number, subject, key in sorted(direct.among(connection, _ANSWERS, list(set(keys)))):
        found.setdefault(key, []).append(Answer(number, subject))
    return found


def load(connection: Connection, ids: Iterable[int]) -> dict[int, Record]:
    return {rows[0].record: codec.join(*rows) for rows in _rows(connection, ids)}


def _rows(
    connection: Connection, ids: Iterable[int]
) -> Iterator[tuple[codec.Stored, bytes | None, list[tuple[str, str]]]]:
    """Each record's rows. A case base that was never upgraded is not asked for details."""
    wanted = list(dict.fromkeys(int(number) for number in ids if possible(number)))
    stored = {row[0]: codec.Stored(*row) for row in direct.among(connection, _STORED, wanted)}
    newer = [number for number, row in stored.items() if codec.has_details(row.body)]
    details, parts = dict(direct.among(connection, _DETAILS, newer)), defaultdict(list)
    for number, role, body in direct.among(connection, _PARTS, wanted):
        parts[number].append((role, body))
    return ((stored[n], details.get(n), parts[n]) for n in wanted if n in stored)


def erased(connection: Connection) -> set[int]:
    query = select(tables.ledger.c.erased).where(tables.ledger.c.kind == "erasure")
    texts = connection.scalars(query).all()
    return {n for text in texts for run in ledger.erased_runs(text, "records") for n in run}


def absent(connection: Connection, number: int) -> InputError:
    if number in erased(connection):
        return InputError(f"Record {number} was erased.")
    return InputError(f"There is no record {number}. `cbr-xai audit list` shows the records.")


def instance_row(connection: Connection, number: int) -> Row[Any]:
    query = select(instances).where(instances.c.record == int(number))
    if possible(number) and (row := connection.execute(query).first()):
        return row
    raise absent(connection, number)


class Reader:
    """The half of a case base that changes nothing. Iterators hold no lock between pages."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.location = database.location

    def snapshot(self, state: int | None = None) -> Snapshot:
        """The case base now, or when its ledger had ``state`` entries."""
        with self._database.connect() as connection:
            entry = ledger.head(connection)
            if state is not None and state != entry["position"]:
                if not 0 < state < entry["position"]:
                    raise InputError(f"The ledger has {entry['position']} entries, not {state}.")
                entry = ledger.head(connection, int(state))
        return Snapshot(
            entry["position"], entry["last_problem"], entry["last_erasure"], entry["last_feedback"]
        )

    def checkpoint(self) -> str:
        """The ledger's length and newest hash, to keep where this case base's writers cannot."""
        with self._database.connect() as connection:
            return ledger.checkpoint(ledger.head(connection))

    def problem(self, id: int) -> Json:
        query = select(tables.problems.c.spec).where(tables.problems.c.problem == int(id))
        if possible(id) and (rows := self._database.fetch(query)):
            return dict(codec.loads(rows[0].spec))
        raise InputError(f"There is no problem {id} in {self.location}.")

    def problems(self) -> list[ProblemEntry]:
        rows = self._database.fetch(select(tables.problems).order_by(tables.problems.c.problem))
        return [ProblemEntry(row.problem, row.created, codec.loads(row.spec)) for row in rows]

    def spec(self, problem: int) -> Spec:
        return Spec.from_json(self.problem(problem))

    def specs(self) -> dict[int, Spec]:
        """Every problem's spec by its number, oldest first."""
        return {entry.id: Spec.from_json(entry.spec) for entry in self.problems()}

    def references(self, problem: int) -> list[ReferenceRow]:
        """In the order registered. Erasure leaves gaps in their ids."""
        column = tables.reference_rows.c
        query = select(column.body).where(column.problem == int(problem)).order_by(column.id)
        return [codec.loads(row.body) for row in self._database.fetch(query)]

    def blob(self, key: str) -> bytes:
        query = select(tables.blobs.c.content).where(tables.blobs.c.blob_key == key)
        if rows := self._database.fetch(query):
            return bytes(rows[0].content)
        raise InputError(f"There is no image {key} in {self.location}. It may have been erased.")

    def find(self, keys: Iterable[str]) -> dict[str, list[Answer]]:
        """The records kept under each key, oldest first. Keys without any are absent."""
        with self._database.connect() as connection:
            return find(connection, keys)

    def get(self, id: int) -> Record:
        with self._database.reading() as connection:
            if found := load(connection, [id]):
                return found[id]
            raise absent(connection, id)

    def get_many(self, ids: Iterable[int]) -> dict[int, Record]:
        """In the order asked for. Erased and unknown records are absent."""
        with self._database.reading() as connection:
            return load(connection, ids)

    def cases(self, ids: Iterable[int]) -> dict[int, StoredCase]:
        """The parts of records that retrieval needs; reading them whole takes twice as long."""
        with self._database.reading() as connection:
            return {rows[0].record: codec.case_of(*rows) for rows in _rows(connection, ids)}

    def key(self, id: int) -> str:
        with self._database.connect() as connection:
            return str(instance_row(connection, id).question_key)

    def erased(self) -> set[int]:
        with self._database.connect() as connection:
            return erased(connection)

    def records(self, where: Filter = EVERYTHING) -> Iterator[Record]:
        """Those that match and were there when the iteration began, in id order."""
        for page in self._pages(select(instances.c.record).select_from(_PREDICTED), where):
            yield from self.get_many(row.record for row in page).values()

    def headlines(self, where: Filter = EVERYTHING) -> Iterator[Json]:
        """Like ``records``, but only what a list shows."""
        for page in self._pages(_HEADLINES, where):
            for row in page:
                flags = {"low": bool(row.low), "learned": bool(row.learned)}
                yield row._asdict() | flags | {"outcome": codec.loads(row.outcome)}

    def count(self, where: Filter = EVERYTHING) -> int:
        query = select(func.count()).select_from(_PREDICTED).where(*self._conditions(where))
        return int(self._database.fetch(query)[0][0])

    def events(
        self, kind: str | None = None, record: int | None = None, state: int | None = None
    ) -> Iterator[Event]:
        """Oldest first, up to ledger length ``state``."""
        column = tables.events.c
        query = select(tables.events).where(
            column.position <= (self.snapshot().state if state is None else int(state))
        )
        if kind is not None:
            query = query.where(column.kind == kind)
        if record is not None:
            query = query.where(column.record == int(record))
        for page in pages(self._database.fetch, query, column.id):
            for row in page:
                payload = codec.loads(row.payload)
                yield Event(row.position, row.position, row.created, row.kind, row.record, payload)

    def members(self, problem: int, state: int | None = None) -> list[int]:
        """The ids of the records that were retrievable at that ledger length, ascending."""
        column = tables.memberships.c
        query = select(column.record, column.vector.is_not(None).label("joined"))
        query = query.where(column.problem == int(problem)).order_by(column.id)
        if state is not None:
            query = query.where(column.position <= int(state))
        latest = {row.record: row.joined for row in self._database.fetch(query)}
        return sorted(number for number, joined in latest.items() if joined)

    def _pages(self, query: Select[Any], where: Filter) -> Iterator[Sequence[Row[Any]]]:
        query = query.where(*self._conditions(where))
        return pages(self._database.fetch, query, instances.c.record)

    def _conditions(self, where: Filter) -> list[Any]:
        column = instances.c
        with self._database.connect() as connection:
            newest = ledger.head(connection)["last_record"]
        found = [column.record <= newest]
        if where.subject is not None:
            found.append(column.subject == codec.storable(where.subject))
        if where.origin is not None:
            found.append(column.origin == where.origin)
        if where.problem is not None:
            found.append(column.problem == int(where.problem))
        if where.since is not None:
            found.append(column.created >= codec.timestamp(where.since))
        if where.until is not None:
            found.append(column.created < codec.timestamp(where.until))
        if where.outcome is not None:
            spellings = [codec.dumps(where.outcome), codec.storable(str(where.outcome)).lower()]
            found.append(predictions.c.outcome.in_(spellings))
        if where.low_agreement:
            found.append(predictions.c.low == 1)
        if where.last is not None:
            if where.last < 0:
                raise InputError(f"The number of records must be 0 or more, not {where.last}.")
            query = select(column.record).select_from(_PREDICTED).where(*found)
            query = query.order_by(column.record.desc()).offset(min(where.last, newest)).limit(1)
            found += [column.record > row.record for row in self._database.fetch(query)]
        return found
