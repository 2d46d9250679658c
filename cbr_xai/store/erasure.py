"""Find every row that holds a person's values, delete them, and say so in the ledger."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection, Table, delete, select

from cbr_xai.records import Instance
from cbr_xai.store import codec, ledger, tables
from cbr_xai.store.database import scan
from cbr_xai.store.direct import chunks
from cbr_xai.store.entries import Erasure
from cbr_xai.store.writing import Writer

Cell = tuple[str, object]  # a feature and its value


def erase(
    connection: Connection, subject: str | None, before: datetime | None, record: int | None
) -> Erasure | None:
    """None if nothing matches. The caller holds the write lock."""
    plan = _Plan(connection)
    cutoff = codec.timestamp(before) if before else ""
    plan.choose_records(subject, cutoff, record)
    plan.choose_references(cutoff)
    if not plan.rows:
        return None
    plan.spare_what_others_hold()
    redacted = plan.choose_copies()
    plan.choose_dependants()
    done = Erasure(len(plan.records), len(plan.rows[tables.reference_rows]), len(redacted))

    for table, ids in plan.rows.items():
        for among in chunks(sorted(ids)):
            connection.execute(delete(table).where(table.c.id.in_(among)))
    appender = ledger.Appender(connection)
    named = {
        "rows": ledger.runs(number for ids in plan.rows.values() for number in ids),
        "records": ledger.runs(plan.records),
    }
    with appender.entry("erasure", named) as position:
        appender.head["last_erasure"] = position
        Writer(appender).add_event("erase", vars(done) | {"problems": sorted(plan.problems)}, None)
    appender.flush()
    return done


class _Plan:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.rows: dict[Table, set[int]] = defaultdict(set)
        self.records: set[int] = set()
        self.problems: set[int] = set()  # those that lose reference rows
        self._subjects: set[str | None] = set()
        self._instances: set[int] = set()  # fingerprints of the chosen records' instances
        self._nameless: set[int] = set()  # of those among them that have no subject
        self._cells: set[Cell] = set()
        self._texts: set[str] = set()  # any of them may be the key of a blob

    def choose_records(self, subject: str | None, cutoff: str, record: int | None) -> None:
        self._subjects.add(subject)
        for row in scan(self._connection, tables.instances):
            named = subject is not None and row.subject == subject
            if named or row.created < cutoff or row.record == record:
                instance = codec.loads(row.instance)
                self.rows[tables.instances].add(row.id)
                self.records.add(row.record)
                self._subjects.add(row.subject)
                self._instances.add(_fingerprint(instance))
                if row.subject is None:
                    self._nameless.add(_fingerprint(instance))
                self._cells.update(_cells(instance))
                self._texts.update(_texts([instance, codec.loads(row.blobs)]))
        self._subjects.discard(None)

    def choose_references(self, cutoff: str) -> None:
        problems = scan(self._connection, tables.problems)
        early = {row.problem for row in problems if row.created < cutoff}
        for row in scan(self._connection, tables.reference_rows):
            body = codec.loads(row.body)
            twins = self._instances if body["subject"] is None else self._nameless
            same = _fingerprint(body["instance"]) in twins
            if same or body["subject"] in self._subjects or row.problem in early:
                self.rows[tables.reference_rows].add(row.id)
                self.problems.add(row.problem)
                self._cells.update(_cells(body["instance"]))
                self._texts.update(_texts(body))

    def spare_what_others_hold(self) -> None:
        for row in scan(self._connection, tables.instances):
            if row.id not in self.rows[tables.instances]:
                instance = codec.loads(row.instance)
                self._cells.difference_update(_cells(instance))
                self._texts.difference_update(_texts([instance, codec.loads(row.blobs)]))
        for row in scan(self._connection, tables.reference_rows):
            if row.id not in self.rows[tables.reference_rows]:
                body = codec.loads(row.body)
                self._cells.difference_update(_cells(body["instance"]))
                self._texts.difference_update(_texts(body))

    def choose_copies(self) -> set[int]:
        """Other records' counterfactuals that borrowed a value. Returns those records.

        Their notices go too, since a notice may spell the value in any way.
        """
        redacted, shown = set(), set()
        for row in scan(self._connection, tables.counterfactuals):
            option = codec.loads(row.body)
            named = not self._subjects.isdisjoint(option.get("donors", {}).values())
            borrowed = named or not self._cells.isdisjoint(_cells(option["changes"]))
            if row.record not in self.records and borrowed:
                self.rows[tables.counterfactuals].add(row.id)
                redacted.add(row.record)
                if row.role != "front":
                    shown.add(row.record)
        events = tables.events.c
        for among in chunks(sorted(shown)):
            notices = select(events.id).where(events.kind == "notice", events.record.in_(among))
            self.rows[tables.events].update(self._connection.scalars(notices))
        return redacted

    def choose_dependants(self) -> None:
        records = sorted(self.records)
        owners = [(table.c.record, records) for table in tables.LISTED if "record" in table.c]
        keys = self._connection.scalars(select(tables.blobs.c.blob_key))
        images = [key for key in keys if key in self._texts]
        for column, values in [*owners, (tables.blobs.c.blob_key, images)]:
            for among in chunks(values):
                query = select(column.table.c.id).where(column.in_(among))
                self.rows[column.table].update(self._connection.scalars(query))


def _cells(instance: Instance) -> Iterator[Cell]:
    """Whole numbers are spelt one way, since 30 and 30.0 are the same value."""
    for name, value in instance.items():
        whole = isinstance(value, float) and value.is_integer()
        yield name, repr(int(value or 0) if whole else value)


def _fingerprint(instance: Instance) -> int:
    return hash(frozenset(_cells(instance)))


def _texts(data: object) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for part in data.values() if isinstance(data, dict) else data:
            yield from _texts(part)
