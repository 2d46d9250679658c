"""All that differs between SQLite and PostgreSQL."""

import os
import sqlite3
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, QueuePool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from cbr_xai.errors import InputError, require
from cbr_xai.store.tables import LISTED

PATIENCE = 60  # seconds to wait for another writer


def _engine(url: str | URL, **options: Any) -> Engine:
    """Transactions are begun by hand, and errors never quote a row's values."""
    return create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        poolclass=QueuePool,
        pool_use_lifo=True,
        max_overflow=-1,
        **options,
    )


class Sqlite:
    """One file in a folder."""

    begin_read = ("BEGIN",)
    begin_write = ("BEGIN IMMEDIATE",)

    def __init__(self, location: str) -> None:
        self.location = location
        self.folder = Path(location).absolute()
        self.file = self.folder / "cases.db"
        self.engine = _engine("sqlite://", creator=self._connect)

    def _connect(self) -> sqlite3.Connection:
        mode = "rw"
        if not (os.access(self.folder, os.W_OK) and os.access(self.file, os.W_OK)):
            # Reading in WAL mode needs side files. A read-only copy cannot be given any.
            mode = "ro" if Path(f"{self.file}-wal").exists() else "ro&immutable=1"
        connection = sqlite3.connect(
            f"{self.file.as_uri()}?mode={mode}", PATIENCE, uri=True, check_same_thread=False
        )
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
        return connection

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

    def scrub(self, connection: Connection) -> bool:
        """Rewrite the files without what was deleted. False if a reader still needs the old."""
        connection.exec_driver_sql("VACUUM")
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()

    def damage(self, connection: Connection) -> str | None:
        """Lookups go through SQL indexes, so these must agree with the verified rows."""
        found = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        return None if found == "ok" else found


class Postgres:
    """One schema of a database on a server."""

    folder = None
    begin_read = ("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",)
    # Writers take turns, so that the chain never forks and ids commit in order.
    begin_write = (
        "BEGIN ISOLATION LEVEL READ COMMITTED",
        f"SET LOCAL lock_timeout = '{PATIENCE}s'",
        "SELECT pg_advisory_xact_lock(hashtext('cbr-xai ' || current_schema()))",
    )

    def __init__(self, location: str) -> None:
        url = _parse(location)
        require("psycopg", "postgres", "A PostgreSQL case base")
        secrets = [name for name in url.query if "password" in name.lower()]
        self.location = url.difference_update_query(secrets).render_as_string(hide_password=True)
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
        self.engine = _engine(url, pool_pre_ping=True)

    def exists(self) -> bool:
        return True

    def prepare(self) -> None:
        """The database and its permissions are its administrator's to set up."""

    def scrub(self, connection: Connection) -> bool:
        """The planner's statistics quote values too, so they are taken afresh."""
        names = ", ".join(table.name for table in LISTED)
        connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {names}")
        return True

    def damage(self, connection: Connection) -> str | None:
        """The server's own files are its administrator's to check."""
        return None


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
