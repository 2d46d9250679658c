"""Plain SQL for the statements that every answer needs.

SQLAlchemy takes several times as long to build and run these as the database takes to answer.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import Connection, Table

T = TypeVar("T")
_LISTED = 500  # values in one IN clause


def fetch(connection: Connection, statement: str, *values: object) -> list[Any]:
    """The rows as tuples. The statement has a question mark for each value."""
    cursor = connection.connection.cursor()
    try:
        cursor.execute(statement.replace("?", _mark(connection)), values)
        return list(cursor.fetchall())
    finally:
        cursor.close()


def among(connection: Connection, statement: str, values: Sequence[object]) -> Iterator[Any]:
    """The rows of a statement with ``IN ({})``, for any number of values."""
    for some in chunks(values):
        yield from fetch(connection, statement.format(",".join("?" * len(some))), *some)


def insert(connection: Connection, table: Table, rows: list[tuple[object, ...]]) -> None:
    """Each row has all the table's columns, in order."""
    connection.exec_driver_sql(_insertion(table, _mark(connection)), rows)


def chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Pieces short enough for an IN clause."""
    return (items[start : start + _LISTED] for start in range(0, len(items), _LISTED))


def _mark(connection: Connection) -> str:
    return "?" if connection.dialect.paramstyle == "qmark" else "%s"


@cache
def _insertion(table: Table, mark: str) -> str:
    names = table.c.keys()
    return (
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join([mark] * len(names))})"
    )
