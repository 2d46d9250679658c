"""Check the chain, every row against its digest there, and every entry against the grammar."""

import heapq
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row, Table

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.store import ledger, tables
from cbr_xai.store.database import Database, DisturbedError, present, scan
from cbr_xai.store.entries import Verification
from cbr_xai.store.grammar import UNKNOWN, Fault, Grammar, Item

_RETRIES = 2  # when a writer disturbs a reader who may not lock the file


def verify(database: Database, checkpoint: str | None) -> Verification:
    if checkpoint is not None:
        checkpoint = checkpoint.strip().lower()
        if not re.fullmatch(r"[1-9][0-9]{0,17}:[0-9a-f]{64}", checkpoint):
            raise InputError(
                "A checkpoint is a length, a colon and 64 hexadecimal digits, "
                "as `cbr-xai audit verify` prints it."
            )
    for _ in range(_RETRIES):
        with suppress(DisturbedError):
            return _verified(database, checkpoint)
    return _verified(database, checkpoint)


def _verified(database: Database, checkpoint: str | None) -> Verification:
    walk, problem = _Walk(), None
    try:
        with database.reading() as connection:
            walk.check_chain(connection, checkpoint)
            walk.check_rows(connection)
            if damage := database.backend.damage(connection):
                raise database.damaged(damage)
    except DisturbedError:
        raise
    except (Fault, CaseBaseError) as fault:
        problem = str(fault)
    return Verification(
        ok=problem is None,
        entries=walk.head["position"],
        records=walk.records,
        checkpoint=ledger.checkpoint(walk.head),
        problem=problem,
        erasures=walk.erasures,
    )


class _Walk:
    def __init__(self) -> None:
        self.head = ledger.ORIGIN
        self.records = 0
        self.erasures = 0
        self._erased: list[tuple[range, int]] = []  # row ids, and the position of their erasure
        self._named: dict[int, set[int]] = {}  # the records of each erasure

    def check_chain(self, connection: Connection, checkpoint: str | None) -> None:
        length = int(checkpoint.partition(":")[0]) if checkpoint else 0
        for row in scan(connection, tables.ledger):
            entry, position = row._asdict(), self.head["position"] + 1
            if row.position < position:
                raise Fault(f"Ledger entry {row.position} was inserted.")
            if row.position > position:
                raise Fault(f"Ledger entry {position} is missing.")
            if row.hash != ledger.link(entry, self.head["hash"]):
                raise Fault(f"Ledger entry {position} was altered, moved or inserted.")
            if position == length and ledger.checkpoint(entry) != checkpoint:
                raise Fault(
                    f"The first {length} ledger entries are not those of the checkpoint: "
                    "the history was rewritten, or this is another case base."
                )
            self._check_counters(row)
            self.head = entry
        if self.head["position"] < length:
            raise Fault(
                f"The ledger was truncated: it has {self.head['position']} entries, "
                f"and the checkpoint has {length}."
            )
        if not self.head["position"]:
            raise Fault("Ledger entry 1 is missing.")

    def _check_counters(self, entry: Row[Any]) -> None:
        """Anyone can append an entry with a right hash. It must not hide an erasure."""
        erases = entry.kind == "erasure"
        try:
            added = json.loads(entry.added)
            rows, records = (
                ledger.erased_runs(entry.erased, what) if erases else []
                for what in ("rows", "records")
            )
            sound = (
                isinstance(added, list)
                and all(isinstance(item, list) and len(item) in (2, 3) for item in added)
                and _within(rows, self.head["last_row"])
                and _within(records, self.head["last_record"])
                and entry.last_row == self.head["last_row"] + len(added)
                and entry.last_record == self.head["last_record"] + (entry.kind == "record")
                and entry.last_problem == self.head["last_problem"] + (entry.kind == "problem")
                and entry.last_erasure == (entry.position if erases else self.head["last_erasure"])
            )
        except (ValueError, TypeError, KeyError, RecursionError):
            sound = False
        if not sound:
            raise Fault(f"Ledger entry {entry.position} does not follow from those before it.")
        if erases:
            self._erased += [(run, entry.position) for run in rows]
            self._named[entry.position] = {number for run in records for number in run}
            self.erasures += 1

    def check_rows(self, connection: Connection) -> None:
        """All tables share one sequence of ids, so one merge lines them up with the ledger."""
        listed = (table for table in present(connection) if table is not tables.ledger)
        stored = heapq.merge(*(_rows(connection, t) for t in listed), key=lambda found: found[1].id)
        table, row = next(stored, (tables.ledger, None))
        grammar, erased, number = Grammar(self._named), self._erased_rows(), 0
        gone, erasure = next(erased, (0, 0))
        for entry in scan(connection, tables.ledger):
            items = []
            for name, digest, *more in json.loads(entry.added):
                number, about = number + 1, more[0] if more else UNKNOWN
                if number == gone:
                    items.append(Item(name, about, None, erasure))
                    gone, erasure = next(erased, (0, 0))
                    continue
                if row is not None and (row.id, table.name == name) < (number, True):
                    raise _inserted(table, row)
                if row is None or row.id > number:
                    raise Fault(f"{_describe(number, name, entry)} is missing.")
                if digest not in (own := ledger.digest(table, row), ledger.shortened(own)):
                    raise Fault(f"{_describe(number, name, entry)} was altered.")
                items.append(Item(name, about, row, None))
                table, row = next(stored, (tables.ledger, None))
            grammar.check(entry, items)
            self.records += any(item.table == "instances" and item.row for item in items)
        if row is not None:
            raise _inserted(table, row)

    def _erased_rows(self) -> Iterator[tuple[int, int]]:
        """The id of each erased row, ascending, with the position of its erasure."""
        last = 0
        for run, position in sorted(self._erased, key=lambda found: (found[0].start, found[1])):
            if run.start <= last:
                raise Fault(f"Ledger entry {position} erases row {run.start}, as another does.")
            yield from ((number, position) for number in run)
            last = run[-1]


def _within(runs: Sequence[range], last: int) -> bool:
    return all(0 < run.start < run.stop <= last + 1 for run in runs)


def _inserted(table: Table, row: Row[Any]) -> Fault:
    return Fault(f"Row {row.id} of {table.name} was inserted: the ledger does not list it.")


def _rows(connection: Connection, table: Table) -> Iterator[tuple[Table, Row[Any]]]:
    for row in scan(connection, table):
        if not isinstance(row.id, int):
            raise Fault(f"A row of {table.name} was altered: its id is not a number.")
        yield table, row


def _describe(number: int, table: str, entry: Row[Any]) -> str:
    record = f", record {entry.last_record}" if entry.kind == "record" else ""
    return f"Row {number} of {table} (ledger entry {entry.position}{record})"
