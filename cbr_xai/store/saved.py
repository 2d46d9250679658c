"""Saved indexes. Each is a cache, tied by its checksum to one ledger and its latest erasure."""

import hashlib
import struct
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from cbr_xai.atomic import write_atomically
from cbr_xai.errors import CaseBaseError
from cbr_xai.records import canonical
from cbr_xai.store import direct, ledger
from cbr_xai.store.database import Database
from cbr_xai.store.tables import SAVED_INDEX

_HEADER = struct.Struct("<32sIIQ")  # checksum, vectors, their width, ledger position


class Saved(NamedTuple):
    """Vectors, each with three whole numbers, as they were at a ledger position."""

    position: int
    keys: np.ndarray
    vectors: np.ndarray


def save_file(connection: Connection, file: Path, erasure: int, saved: Saved) -> None:
    parts = _encoded(connection, file.name, erasure, saved)
    with suppress(OSError):  # on a full or read-only disk, do without the file
        file.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(file, parts)
        if ledger.head(connection)["last_erasure"] != erasure:
            file.unlink()  # an erasure swept the folder just before this file arrived


def load_file(connection: Connection, file: Path) -> Saved | None:
    try:
        return _decoded(connection, file.name, file.read_bytes())
    except OSError:
        return None


def save_on_server(database: Database, name: str, erasure: int, saved: Saved) -> None:
    """It replaces the one before. A role that may not write does without it."""
    with suppress(CaseBaseError), database.writing() as connection:
        if ledger.head(connection)["last_erasure"] == erasure:
            content = b"".join(_encoded(connection, name, erasure, saved))
            connection.exec_driver_sql(f"DELETE FROM {SAVED_INDEX}")
            connection.exec_driver_sql(
                f"INSERT INTO {SAVED_INDEX} VALUES (%s, %s)", (name, content)
            )


def load_from_server(database: Database, name: str) -> Saved | None:
    """A case base that was never upgraded has no table for it."""
    with suppress(CaseBaseError), database.connect() as connection:
        query = f"SELECT content FROM {SAVED_INDEX} WHERE name = ?"
        for (content,) in direct.fetch(connection, query, name):
            return _decoded(connection, name, content)
    return None


def _encoded(
    connection: Connection, name: str, erasure: int, saved: Saved
) -> list[bytes | memoryview]:
    shape, content = saved.vectors.shape, (saved.keys.data, saved.vectors.data)
    entry_hash = ledger.head(connection, saved.position)["hash"]
    checksum = _checksum([name, *shape, entry_hash, erasure], *content)
    return [_HEADER.pack(checksum, *shape, saved.position), *content]


def _decoded(connection: Connection, name: str, data: bytes) -> Saved | None:
    """None if it is damaged, from another ledger, or older than an erasure."""
    if len(data) < _HEADER.size:
        return None
    (checksum, size, width, position), head = _HEADER.unpack_from(data), ledger.head(connection)
    if not 0 < position <= head["position"]:
        return None
    entry_hash, content = (
        ledger.head(connection, position)["hash"],
        memoryview(data)[_HEADER.size :],
    )
    if checksum != _checksum([name, size, width, entry_hash, head["last_erasure"]], content):
        return None
    keys = np.frombuffer(content, np.int64, 3 * size).reshape(size, 3)
    vectors = np.frombuffer(content[keys.nbytes :], np.float32).reshape(size, width)
    return Saved(position, keys, vectors)


def _checksum(facts: list[object], *content: memoryview) -> bytes:
    hasher = hashlib.sha256(canonical(facts).encode())
    for part in content:
        hasher.update(part)
    return hasher.digest()
