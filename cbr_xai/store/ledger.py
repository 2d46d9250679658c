"""The hash chain. Every change to a case base is appended through it."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy import Connection, Table, insert, select

from cbr_xai.errors import CaseBaseError
from cbr_xai.records import Json
from cbr_xai.store.codec import dumps, timestamp
from cbr_xai.store.tables import ledger, metadata

COUNTERS = ("position", "last_row", "last_record", "last_problem", "last_erasure", "last_feedback")
HEADS = select(*ledger.c[(*COUNTERS, "hash")])
ORIGIN: Json = {**dict.fromkeys(COUNTERS, 0), "hash": ""}

_HEAD = HEADS.order_by(ledger.c.position.desc()).limit(1)
_INSERT = {table: insert(table) for table in metadata.tables.values()}
_COLUMNS = {table: table.c.keys() for table in metadata.tables.values()}


def digest(table: Table, values: Iterable[object]) -> str:
    """SHA-256 over the table's name and a row's values, each with its type and length."""
    hasher = hashlib.sha256()
    for value in (table.name, *values):
        data = value if isinstance(value, bytes) else str(value).encode()
        hasher.update(f"{type(value).__name__}:{len(data)}:".encode() + data)
    return hasher.hexdigest()


def link(entry: Json, previous: str) -> str:
    """An entry's hash: its digest with the previous entry's hash in the place of its own."""
    return digest(ledger, (previous if n == "hash" else entry[n] for n in _COLUMNS[ledger]))


def head(connection: Connection) -> Json:
    """The newest entry's counters and hash."""
    row = connection.execute(_HEAD).first()
    if row is None:
        raise CaseBaseError("The case base is damaged: its ledger is empty. Restore a backup.")
    return row._asdict()


def checkpoint(entry: Json) -> str:
    return f"{entry['position']}:{entry['hash']}"


def runs(numbers: Iterable[int]) -> list[list[int]]:
    """Distinct numbers as ascending [first, last] runs."""
    found: list[list[int]] = []
    for number in sorted(numbers):
        if found and found[-1][1] == number - 1:
            found[-1][1] = number
        else:
            found.append([number, number])
    return found


def erased_runs(erased: str, what: str) -> Sequence[range]:
    """The "rows" or "records" that an entry's ``erased`` column names."""
    return [range(first, last + 1) for first, last in json.loads(erased)[what]]


class Appender:
    """Collects entries and their rows under the write lock, and inserts them table by table.

    Ids come from counters in the ledger, so one that was erased is never given out again.
    """

    def __init__(self, connection: Connection, previous: Json | None = None) -> None:
        self.connection = connection
        self.head = dict(previous or head(connection))
        self.created = timestamp(datetime.now(UTC))
        self._pending: dict[Table, list[Json]] = defaultdict(list)
        self._added: list[tuple[str, str]] = []

    @contextmanager
    def entry(self, kind: str, erased: Json | None = None) -> Iterator[int]:
        """Open the next entry, for ``add`` to fill. Yields its position."""
        self._added = []
        yield self.count("position")
        entry = self.head | {
            "created": self.created,
            "kind": kind,
            "erased": erased and dumps(erased),
            "added": dumps(self._added),
        }
        self.head["hash"] = entry["hash"] = link(entry, self.head["hash"])
        self._pending[ledger].append(entry)

    def count(self, counter: str) -> int:
        self.head[counter] += 1
        return int(self.head[counter])

    def add(self, table: Table, **values: object) -> None:
        row: Json = {"id": self.count("last_row"), "salt": os.urandom(16), **values}
        self._added.append((table.name, digest(table, (row[name] for name in _COLUMNS[table]))))
        self._pending[table].append(row)

    def flush(self) -> None:
        for table, rows in self._pending.items():
            self.connection.execute(_INSERT[table], rows)
        self._pending.clear()
