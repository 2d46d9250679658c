"""The rows that a user asks about, read by the schema."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from cbr_xai.errors import InputError, RowError, suggest
from cbr_xai.records import Instance
from cbr_xai.tables.dates import date_style
from cbr_xai.tables.numbers import DOUBTFUL, number_style
from cbr_xai.tables.options import read_options
from cbr_xai.tables.schema import Schema
from cbr_xai.tables.sources import load_cells
from cbr_xai.tables.spellings import folded
from cbr_xai.tables.table import Cells, Table, as_subject, locate


@dataclass(frozen=True)
class Row:
    """One row: its instance, or the error that says why there is none."""

    place: str
    subject: str | None
    instance: Instance | None
    error: RowError | None
    picture: Any = None  # for an image, its pixels; they stay in memory for as long as the row


@dataclass
class _Counted(Iterator[Row]):
    """Rows that are read one by one, though their number is known."""

    rows: Iterator[Row]
    left: int

    def __next__(self) -> Row:
        row = next(self.rows)
        self.left -= 1
        return row

    def __length_hint__(self) -> int:
        return self.left


def read_rows(
    data: Any,
    schema: Schema,
    id_column: str | None,
    *,
    overrides: Mapping[str, str] = MappingProxyType({}),
) -> Iterator[Row]:
    """Every row of ``data``. A problem with the whole table is raised by this call itself.

    ``overrides`` replace those cells in every row; without ``data`` they are the row.
    """
    fixed, subject = _read_overrides(overrides, schema, id_column)
    needed = [name for name in schema.names if name not in fixed]
    if data is None:
        if needed:
            names = ", ".join(map(repr, needed[:8])) + (" and others" if len(needed) > 8 else "")
            raise InputError(f"no value for {names}. Set each, even to nothing, or give a table.")
        return iter([Row("row 1", subject, {name: fixed[name] for name in schema.names}, None)])
    ids = [] if id_column is None else [id_column]
    table = load_cells(data, [*schema.names, *ids], schema.names)
    columns = table.select(needed)
    subjects: Any = [subject] * len(table.lines)
    if ids and subject is None and _has(table, ids[0]):
        subjects = table.cells[:, locate(ids, table.names, table.origin)[ids[0]]]
    rows = _rows(table, schema, columns, _styles(schema, columns), fixed, subjects)
    return _Counted(rows, len(table.lines))


def _has(table: Table, name: str) -> bool:
    return name in table.names or folded(name) in map(folded, table.names)


def _read_overrides(
    overrides: Mapping[str, str], schema: Schema, id_column: str | None
) -> tuple[Instance, str | None]:
    if not overrides:
        return {}, None
    names = list(dict.fromkeys([*schema.names, *([id_column] if id_column else [])]))
    fixed: Instance = {}
    subject = None
    for given, cell in overrides.items():
        matches = [given] if given in names else [n for n in names if folded(n) == folded(given)]
        if len(matches) != 1:
            raise InputError(f"cannot set {given!r}: no such column. {suggest(given, names)}")
        if matches[0] == id_column:
            subject = as_subject(cell)
        if matches[0] in schema.names:
            feature = schema.features[schema.position(matches[0])]
            mark = None if feature.kind == "date" else read_options().decimal
            try:
                fixed[matches[0]] = feature.parse(cell, mark or "")
            except RowError as error:
                raise InputError(f"cannot set {error}") from None
    return fixed, subject


def _styles(schema: Schema, columns: dict[str, Cells]) -> dict[str, str]:
    """How each column writes its numbers or dates. Decimal commas anywhere put 1.234 in doubt."""
    kinds = {f.name: f.kind for f in schema.features if f.name in columns}
    numbers, named = [n for n in kinds if kinds[n] in ("number", "integer")], read_options().decimal
    marks = {name: named or number_style(columns[name]) for name in numbers}
    if "," in marks.values():
        marks = {name: mark or DOUBTFUL for name, mark in marks.items()}
    return marks | {name: date_style(columns[name]) for name in kinds if kinds[name] == "date"}


def _rows(
    table: Table,
    schema: Schema,
    columns: dict[str, Cells],
    styles: dict[str, str],
    fixed: Instance,
    subjects: Any,
) -> Iterator[Row]:
    for row in range(len(table.lines)):
        place, subject = table.place(row), None
        try:
            if row in table.faults:
                raise RowError(table.faults[row])
            subject = as_subject(subjects[row])
            instance = {
                f.name: fixed[f.name]
                if f.name in fixed
                else f.parse(columns[f.name][row], styles.get(f.name, ""))
                for f in schema.features
            }
        except RowError as error:
            yield Row(place, subject, None, RowError(f"{place}: {error}"))
        else:
            yield Row(place, subject, instance, None)
