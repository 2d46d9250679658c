"""Check the chain, then every row against the digest that the chain holds for it."""

import heapq
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Row, Table

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.store import ledger, tables
from cbr_xai.store.database import Database, scan
from cbr_xai.store.entries import Verification


class _Fault(Exception):
    """The first thing found wrong."""


def verify(database: Database, checkpoint: str | None) -> Verification:
    if checkpoint is not None:
        checkpoint = checkpoint.strip().lower()
        if not re.fullmatch(r"[1-9][0-9]{0,17}:[0-9a-f]{64}", checkpoint):
            raise InputError(
                "A checkpoint is a length, a colon and 64 hexadecimal digits, "
                "as `cbr-xai audit verify` prints it."
            )
    walk, problem = _Walk(), None
    try:
        with database.reading() as connection:
            walk.check_chain(connection, checkpoint)
            walk.check_rows(connection)
            if damage := database.backend.damage(connection):
                raise database.damaged(damage)
    except (_Fault, CaseBaseError) as fault:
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
        self._erased: list[range] = []

    def check_chain(self, connection: Connection, checkpoint: str | None) -> None:
        length = int(checkpoint.partition(":")[0]) if checkpoint else 0
        for row in scan(connection, tables.ledger):
            entry, position = row._asdict(), self.head["position"] + 1
            if row.position < position:
                raise _Fault(f"Ledger entry {row.position} was inserted.")
            if row.position > position:
                raise _Fault(f"Ledger entry {position} is missing.")
            if row.hash != ledger.link(entry, self.head["hash"]):
                raise _Fault(f"Ledger entry {position} was altered, moved or inserted.")
            if position == length and ledger.checkpoint(entry) != checkpoint:
                raise _Fault(
                    f"The first {length} ledger entries are not those of the checkpoint: "
                    "the history was rewritten, or this is another case base."
                )
            self._check_counters(row)
            self.head = entry
        if self.head["position"] < length:
            raise _Fault(
                f"The ledger was truncated: it has {self.head['position']} entries, "
                f"and the checkpoint has {length}."
            )
        if not self.head["position"]:
            raise _Fault("Ledger entry 1 is missing.")

    def _check_counters(self, entry: Row[Any]) -> None:
        """Anyone can append an entry with a right hash. It must not hide an erasure."""
        erases = entry.kind == "erasure"
        try:
            added = json.loads(entry.added)
            erased = ledger.erased_runs(entry.erased, "rows") if erases else []
            sound = (
                all(len(pair) == 2 for pair in added)
                and all(run.start > 0 and run.stop <= self.head["last_row"] + 1 for run in erased)
                and entry.last_row == self.head["last_row"] + len(added)
                and entry.last_record == self.head["last_record"] + (entry.kind == "record")
                and entry.last_problem == self.head["last_problem"] + (entry.kind == "problem")
                and entry.last_erasure == (entry.position if erases else self.head["last_erasure"])
            )
        except (ValueError, TypeError, KeyError):
            sound = False
        if not sound:
            raise _Fault(f"Ledger entry {entry.position} does not follow from those before it.")
        self._erased += erased
        self.erasures += erases

    def check_rows(self, connection: Connection) -> None:
        """All tables share one sequence of ids, so one merge lines them up with the ledger."""
        streams = (_rows(connection, table) for table in tables.LISTED)
        stored = heapq.merge(*streams, key=lambda found: found[1].id)
        table, row = next(stored, (tables.ledger, None))
        for number, name, digest, entry in self._expected(connection):
            if row is not None and (row.id < number or (row.id == number and table.name != name)):
                break
            if row is None or row.id > number:
                raise _Fault(f"{_describe(number, name, entry)} is missing.")
            if ledger.digest(table, row) != digest:
                raise _Fault(f"{_describe(number, name, entry)} was altered.")
            self.records += table is tables.instances
            table, row = next(stored, (tables.ledger, None))
        if row is not None:
            raise _Fault(f"Row {row.id} of {table.name} was inserted: the ledger does not list it.")

    def _expected(self, connection: Connection) -> Iterator[tuple[int, str, str, Row[Any]]]:
        erased = chain.from_iterable(sorted(self._erased, key=lambda run: run.start))
        number, gone = 0, next(erased, None)
        for entry in scan(connection, tables.ledger):
            for name, digest in json.loads(entry.added):
                number += 1
                if number == gone:
                    gone = next(erased, None)
                else:
                    yield number, name, digest, entry


def _rows(connection: Connection, table: Table) -> Iterator[tuple[Table, Row[Any]]]:
    for row in scan(connection, table):
        if not isinstance(row.id, int):
            raise _Fault(f"A row of {table.name} was altered: its id is not a number.")
        yield table, row


def _describe(number: int, table: str, entry: Row[Any]) -> str:
    record = f", record {entry.last_record}" if entry.kind == "record" else ""
    return f"Row {number} of {table} (ledger entry {entry.position}{record})"
