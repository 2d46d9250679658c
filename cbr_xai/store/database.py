"""Connections, transactions, the schema's version, and database errors in plain words."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib.resources import files
from typing import Any

from sqlalchemy import Column, Connection, Row, Select, Table, inspect, select
from sqlalchemy.exc import DBAPIError

from cbr_xai.errors import CaseBaseError
from cbr_xai.store.backends import Postgres, Sqlite
from cbr_xai.store.location import Location, is_url, resolve
from cbr_xai.store.tables import ADDED_LATER, REVISION, REVISIONS, VERSION_TABLE, blobs, metadata

PAGE = 500
_MIGRATING = threading.Lock()  # Alembic keeps its context in globals

_DAMAGED = "is damaged", "Restore it from a backup."
_READ_ONLY = "is read-only", "Work on a writable copy, or as a user who may write."
_DIAGNOSES = {  # by the start of SQLite's error name or PostgreSQL's SQLSTATE
    ("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX00"): _DAMAGED,
    ("SQLITE_FULL", "53100"): ("is on a full disk", "Free some space and try again."),
    ("SQLITE_IOERR",): ("cannot be read or written", "Check the disk and its free space."),
    ("SQLITE_BUSY", "55P03"): ("is busy", "Try again when the other writer is done."),
    ("SQLITE_READONLY", "25006", "42501"): _READ_ONLY,
    ("22P05",): ("cannot hold this text", "Copy the case base to a database in UTF-8."),
}


class ReadOnlyError(CaseBaseError):
    """This user may read the case base, and not write to it."""


class DisturbedError(CaseBaseError):
    """A writer changed the file under a reader who may not lock it."""


class Database:
    """The database at a location, whether or not it holds a case base. Threads may share it."""

    def __init__(self, location: Location) -> None:
        where = resolve(location)
        self.backend = Postgres(where) if is_url(where) else Sqlite(where)
        self.location = self.backend.location
        self._outdated = False

    def close(self) -> None:
        self.backend.engine.dispose()

    @contextmanager
    def connect(self, begin: Sequence[str] = ()) -> Iterator[Connection]:
        """A connection that commits at the end, or else rolls back. Alone, it suits one query."""
        with self._plain_errors(), self.backend.engine.connect() as connection:
            driver = connection.connection.dbapi_connection
            try:
                for statement in begin:
                    connection.exec_driver_sql(statement)
                yield connection
                connection.commit()
            finally:
                if self.backend.disturbed(driver):
                    raise DisturbedError(
                        f"The case base at {self.location} was written to while this user, who "
                        "may not lock it, was reading. Nothing is damaged; try again."
                    )

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one state throughout and blocks no writer."""
        return self.connect(self.backend.begin_read)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that holds the write lock from its start."""
        if self._outdated:
            try:
                self._upgrade()
            except ReadOnlyError as error:
                raise ReadOnlyError(
                    f"{error} Its owner must open it once, to upgrade it."
                ) from error
        return self.connect(self.backend.begin_write)

    def fetch(self, query: Any, **values: object) -> Sequence[Row[Any]]:
        with self.connect() as connection:
            return connection.execute(query, values).all()

    def check(self) -> None:
        """Raise unless this is a case base that this code reads. An older one is upgraded."""
        names = self._table_names()
        if not names:
            raise CaseBaseError(
                f"There is no case base at {self.location}. "
                "Create one with `cbr-xai init`, or point --casebase at yours."
            )
        if VERSION_TABLE not in names:
            raise CaseBaseError(f"{self.location} holds a database that is not a case base.")
        with self.connect() as connection:
            found = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if found not in (*REVISIONS, None):
            raise CaseBaseError(
                f"The case base at {self.location} has a newer schema ({found!r}) than this "
                f"cbr-xai reads ({REVISION!r}). Update the cbr-xai package."
            )
        if found is None:
            raise self.damaged("its schema version is missing")
        if missing := sorted(metadata.tables.keys() - names - ADDED_LATER[found]):
            raise self.damaged(f"the table {missing[0]} is missing")
        if found != REVISION:
            self._outdated = True
            with suppress(ReadOnlyError):  # one that may only be read stays as it is
                self._upgrade()

    def _upgrade(self) -> None:
        """All or nothing, under the write lock."""
        with self.connect((*self.backend.begin_write, *self.backend.begin_upgrade)) as connection:
            _migrate(connection)
        self._outdated = False

    def ensure_absent(self) -> None:
        self._refuse(self._table_names())

    @contextmanager
    def creating(self) -> Iterator[Connection]:
        """Make and fill the tables in one transaction. A database without any counts as absent."""
        self.ensure_absent()
        with self._plain_errors():
            self.backend.prepare()
        with self.writing() as connection:
            self._refuse(inspect(connection).get_table_names())
            _migrate(connection)
            yield connection

    def damaged(self, detail: str) -> CaseBaseError:
        return self._error(*_DAMAGED, detail)

    def _table_names(self) -> list[str]:
        with self._plain_errors():
            if not self.backend.exists():
                return []
        with self.connect() as connection:
            return inspect(connection).get_table_names()

    def _refuse(self, names: list[str]) -> None:
        if names:
            what = "a case base" if VERSION_TABLE in names else "a database with other tables"
            raise CaseBaseError(
                f"There is already {what} at {self.location}; it was left as it is. "
                "Choose another location."
            )

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, OSError, self.backend.engine.dialect.loaded_dbapi.Error) as error:
            cause = getattr(error, "orig", error)
            code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", "") or ""
            state, remedy = next(
                (words for codes, words in _DIAGNOSES.items() if code.startswith(codes)),
                ("cannot be used", "Check the location and your access to it."),
            )
            raise self._error(state, remedy, str(cause).partition("\n")[0]) from error

    def _error(self, state: str, remedy: str, detail: str) -> CaseBaseError:
        kind = ReadOnlyError if (state, remedy) == _READ_ONLY else CaseBaseError
        return kind(f"The case base at {self.location} {state} ({detail}). {remedy}")


def _migrate(connection: Connection) -> None:
    """Alembic reads the version again, so one who waited for the lock finds nothing to do."""
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    scripts = str(files("cbr_xai.migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    with _MIGRATING:
        upgrade(config, "head")


def pages(
    fetch: Callable[[Select[Any]], Sequence[Row[Any]]],
    query: Select[Any],
    key: Column[Any],
    size: int = PAGE,
) -> Iterator[Sequence[Row[Any]]]:
    """A query's rows in order of its first column, ``key``, with no cursor left open between."""
    query = query.order_by(key).limit(size)
    page = fetch(query)
    while page:
        yield page
        page = fetch(query.where(key > page[-1][0])) if len(page) == size else []


def present(connection: Connection) -> list[Table]:
    """The tables, without those that a case base lacks until it is upgraded."""
    names = inspect(connection).get_table_names()
    return [table for name, table in metadata.tables.items() if name in names]


def table_pages(connection: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    size = 16 if table is blobs else PAGE
    return pages(lambda query: connection.execute(query).all(), select(table), table.c[0], size)


def scan(connection: Connection, table: Table) -> Iterator[Row[Any]]:
    """A whole table in bounded memory."""
    for page in table_pages(connection, table):
        yield from page
