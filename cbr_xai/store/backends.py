"""All that differs between SQLite and PostgreSQL."""

import os
import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from cbr_xai.errors import CaseBaseError, InputError, require
from cbr_xai.store import direct
from cbr_xai.store.tables import LISTED, SAVED_INDEX, VERSION_TABLE

PATIENCE = 60  # seconds to wait for another writer
CLEANING = 10  # seconds to wait, after an erasure, for a server's table to be free
_STILL_READ = "Another program is still reading them."
_POOLED = {"poolclass": QueuePool, "pool_use_lifo": True, "max_overflow": -1}
# Not current_schema() alone: that is a role's own schema, if it has one.
_SCHEMA = (
    "coalesce((SELECT nspname FROM pg_namespace n JOIN pg_class c ON n.oid = c.relnamespace "
    f"WHERE c.oid = to_regclass('{VERSION_TABLE}')), current_schema())"
)


def _engine(url: str | URL, **options: Any) -> Engine:
    """Transactions are begun by hand, and errors never quote a row's values."""
    return create_engine(url, isolation_level="AUTOCOMMIT", hide_parameters=True, **options)


class _Unlocked(sqlite3.Connection):
    """A connection that no writer knows of. It is right only while the file stays as it was."""

    stamp: tuple[int, int]


class Sqlite:
    """One file in a folder."""

    begin_read = ("BEGIN",)
    begin_write = ("BEGIN IMMEDIATE",)
    begin_upgrade = ()

    def __init__(self, location: str) -> None:
        self.location = location
        self.folder = Path(location).absolute()
        self.file = self.folder / "cases.db"
        # A reader who cannot write connects afresh each time, to see what was written since.
        fresh = os.access(self.file, os.F_OK) and not self._writable()
        pool = {"poolclass": NullPool} if fresh else _POOLED
        self.engine = _engine("sqlite://", creator=self._connect, **pool)

    def _writable(self) -> bool:
        return os.access(self.folder, os.W_OK) and os.access(self.file, os.W_OK)

    def _connect(self) -> sqlite3.Connection:
        """WAL mode shares two side files, and a reader who cannot write cannot make them."""
        if self._writable():
            return self._open("mode=rw", "PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
        log, index = (Path(f"{self.file}-{side}").exists() for side in ("wal", "shm"))
        if log and index:
            return self._open("mode=ro", "")
        stamp = self._stamp()
        if log:  # in exclusive mode, SQLite keeps the log's index in memory
            unlocked = "win32-none" if os.name == "nt" else "unix-none"
            options, setup = f"mode=ro&vfs={unlocked}", "PRAGMA locking_mode=EXCLUSIVE"
        else:
            options, setup = "mode=ro&immutable=1", ""
        connection = self._open(options, setup, _Unlocked)
        connection.stamp = stamp
        return connection

    def _open(self, options: str, setup: str, kind: Any = sqlite3.Connection) -> Any:
        uri = f"{self.file.as_uri()}?{options}"
        connection = sqlite3.connect(
            uri, timeout=PATIENCE, uri=True, check_same_thread=False, factory=kind
        )
        connection.executescript(setup)
        return connection

    def _stamp(self) -> tuple[int, int]:
        facts = self.file.stat()
        return facts.st_mtime_ns, facts.st_size

    def disturbed(self, driver: object) -> bool:
        """Whether what was read on this connection may mix two states."""
        return isinstance(driver, _Unlocked) and driver.stamp != self._stamp()

    def exists(self) -> bool:
        return self.file.exists()

    def prepare(self) -> None:
        """Make an empty database that only its owner can read."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if all(path.name.startswith(("README", self.file.name)) for path in self.folder.iterdir()):
            self.folder.chmod(0o700)  # a folder that has other uses keeps its permissions
        if not self.exists():
            self.file.touch(mode=0o600)
        self.file.chmod(0o600)
        with self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def scrub(self, connection: Connection) -> None:
        """Rewrite the files without what was deleted."""
        connection.exec_driver_sql("VACUUM")
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise CaseBaseError(_STILL_READ)

    def damage(self, connection: Connection) -> str | None:
        """Lookups go through SQL indexes, so these must agree with the verified rows."""
        found = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        return None if found == "ok" else found


class Postgres:
    """One schema of a database on a server. Nothing outlasts a transaction, as poolers require."""

    folder = None
    begin_read = (
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL extra_float_digits = 3",
    )
    # Writers take turns, so that the chain never forks and ids commit in order.
    begin_write = (
        f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{PATIENCE}s'; "
        f"SELECT pg_advisory_xact_lock(hashtext('cbr-xai ' || {_SCHEMA}))",
    )
    begin_upgrade = (f"SELECT set_config('search_path', quote_ident({_SCHEMA}), true)",)

    def __init__(self, location: str) -> None:
        url = _parse(location)
        require("psycopg", "postgres", "A PostgreSQL case base")
        secrets = [name for name in url.query if "password" in name.lower()]
        self.location = url.difference_update_query(secrets).render_as_string(hide_password=True)
        query = {"connect_timeout": "10", **url.query, "client_encoding": "utf8"}
        self.engine = _engine(
            url.set(drivername="postgresql+psycopg", query=query),
            pool_pre_ping=True,
            connect_args={"prepare_threshold": None},
            **_POOLED,
        )

    def disturbed(self, driver: object) -> bool:
        return False

    def exists(self) -> bool:
        return True

    def prepare(self) -> None:
        """The database and its permissions are its administrator's to set up."""

    def scrub(self, connection: Connection) -> None:
        """Rewrite each table once it is free. Queueing for its lock would hold up everyone else.

        The planner's statistics quote values too, so they are taken afresh.
        """
        connection.exec_driver_sql(f"DELETE FROM {SAVED_INDEX}")
        left = names = [*(table.name for table in LISTED), SAVED_INDEX]
        deadline = time.monotonic() + CLEANING
        while left := [name for name in left if not _rewritten(connection, name)]:
            if time.monotonic() > deadline:
                raise CaseBaseError(
                    f"Another program is still reading the table {left[0]}, "
                    "or this role does not own it."
                )
            time.sleep(0.05)
        connection.exec_driver_sql(f"BEGIN; SET LOCAL lock_timeout = '{CLEANING}s'")
        connection.exec_driver_sql(f"ANALYZE {', '.join(names)}")

    def damage(self, connection: Connection) -> str | None:
        """The server's own files are its administrator's to check."""
        return None


def _rewritten(connection: Connection, table: str) -> bool:
    """VACUUM skips a table with a mere warning. One that it rewrote is in a new file."""
    file = "SELECT relfilenode FROM pg_class WHERE oid = to_regclass(?)"
    before = direct.fetch(connection, file, table)
    connection.exec_driver_sql(f"VACUUM (FULL, SKIP_LOCKED) {table}")
    return direct.fetch(connection, file, table) != before


def _parse(location: str) -> URL:
    """Errors do not quote the URL: a badly formed one may show its password anywhere."""
    refusal = InputError(
        "A case base is a folder or a URL like postgresql://user:password@host:5432/database. "
        "In the password, write @ as %40 and / as %2F."
    )
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        raise refusal from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise refusal
    if url.password and location.count("@") > 1 + (url.username or "").count("@"):
        raise refusal
    return url
