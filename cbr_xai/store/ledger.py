"""The hash chain. Every change to a case base is appended through it."""

import hashlib
import json
import os
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy import Connection, Table

from cbr_xai.errors import CaseBaseError
from cbr_xai.records import METHOD, VERSION, Json
from cbr_xai.store import direct
from cbr_xai.store.codec import dumps, timestamp
from cbr_xai.store.tables import ledger, metadata, methods

COUNTERS = ("position", "last_row", "last_record", "last_problem", "last_erasure", "last_feedback")
ORIGIN: Json = {**dict.fromkeys(COUNTERS, 0), "hash": ""}

_HEADS = f"SELECT {', '.join(ORIGIN)} FROM ledger"
_COLUMNS = {table: table.c.keys() for table in metadata.tables.values()}


def digest(table: Table, values: Iterable[object]) -> str:
    """SHA-256 over the table's name and a row's values, each with its type and length."""
    hasher = hashlib.sha256()
    for value in (table.name, *values):
        data = value if isinstance(value, bytes) else str(value).encode()
        hasher.update(f"{type(value).__name__}:{len(data)}:".encode() + data)
    return hasher.hexdigest()


def shortened(hexadecimal: str) -> str:
    """A digest in base 64, as entries list their rows. Those of 0.1.0 list it in hexadecimal."""
    return b64encode(bytes.fromhex(hexadecimal)).decode().rstrip("=")


def link(entry: Json, previous: str) -> str:
    """An entry's hash: its digest with the previous entry's hash in the place of its own."""
    return digest(ledger, (previous if n == "hash" else entry[n] for n in _COLUMNS[ledger]))


def head(connection: Connection, position: int | None = None) -> Json:
    """The counters and hash of the newest entry, or of the one at a position."""
    if position is None:
        rows = direct.fetch(connection, f"{_HEADS} ORDER BY position DESC LIMIT 1")
    else:
        rows = direct.fetch(connection, f"{_HEADS} WHERE position = ?", position)
    if not rows:
        raise CaseBaseError("The case base is damaged: its ledger lacks entries. Restore a backup.")
    return dict(zip(ORIGIN, rows[0], strict=True))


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
        ((method,),) = direct.fetch(connection, "SELECT max(method) FROM methods")
        self.method: int = method or 0  # the newest that has written to this case base
        self._pending: dict[Table, list[tuple[object, ...]]] = defaultdict(list)
        self._added: list[tuple[object, ...]] = []
        self._kind = ""

    @contextmanager
    def entry(self, kind: str, erased: Json | None = None) -> Iterator[int]:
        """Open the next entry, for ``add`` to fill. Yields its position.

        The first entry that a new method writes says so, and later records cannot claim an older.
        """
        self._added, self._kind = [], kind
        if self.method < METHOD:
            self.method = METHOD
            first = self.head["last_record"] + 1
            self.add(methods, method=METHOD, version=VERSION, first_record=first)
        yield self.count("position")
        entry = self.head | {
            "created": self.created,
            "kind": kind,
            "erased": erased and dumps(erased),
            "added": dumps(self._added),
        }
        self.head["hash"] = entry["hash"] = link(entry, self.head["hash"])
        self._pending[ledger].append(tuple(entry[name] for name in _COLUMNS[ledger]))

    def count(self, counter: str) -> int:
        self.head[counter] += 1
        return int(self.head[counter])

    def add(self, table: Table, **values: object) -> None:
        """An event's entry also lists each row's record, so that it shows who may erase the row."""
        values.update(id=self.count("last_row"), salt=os.urandom(16))
        row = tuple(values[name] for name in _COLUMNS[table])
        about = [values["record"]] if self._kind == "event" and "record" in values else []
        self._added.append((table.name, shortened(digest(table, row)), *about))
        self._pending[table].append(row)

    def flush(self) -> None:
        for table, rows in self._pending.items():
            direct.insert(self.connection, table, rows)
        self._pending.clear()
