"""A table from any source, before its cells are understood."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbr_xai.errors import InputError, RowError
from cbr_xai.records import subject_name
from cbr_xai.tables.limits import check_limit
from cbr_xai.tables.schema import match_columns
from cbr_xai.tables.values import HUGE, check_text, plain

Cells = NDArray[Any]
ABSENT = object()  # the cell of a record that lacks the key
_MEND = (
    "Correct it and save the workbook in a spreadsheet program, or read such cells as missing "
    "with --errors-as-missing or errors_as_missing=True."
)
_WHOLE = re.compile(r"\d+\.0")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")


class ErrorCell(str):
    """A workbook's cell that has no value. The text says what it has instead."""


class Unreadable(str):
    """In place of a record that could not be read, the reason."""


@dataclass
class Table:
    """Named columns of raw cells, and where the user sees each row."""

    origin: str  # the file's name; empty for data in memory
    names: list[str]
    cells: Cells  # rows by columns
    lines: Sequence[int]
    faults: dict[int, str] = field(default_factory=dict)  # rows that are unreadable, by position
    has_gaps: bool = False  # whether some cells are ``ABSENT`` or an ``ErrorCell``

    def place(self, row: int) -> str:
        """Where a row is, for messages."""
        return place(self.origin, self.lines[row])

    def select(self, names: Sequence[str]) -> dict[str, Cells]:
        """The named columns. A row that has no value in one of them becomes a fault."""
        found = locate(names, self.names, self.origin)
        columns = {name: self.cells[:, n] for name, n in found.items()}
        for name, cells in columns.items() if self.has_gaps else ():
            for row, cell in enumerate(cells):
                if cell is ABSENT:
                    self.faults.setdefault(
                        row, f"no column {name!r}. Add it; its value may be null."
                    )
                elif isinstance(cell, ErrorCell):
                    self.faults.setdefault(row, f"column {name!r} holds {cell}. {_MEND}")
        return columns

    def with_errors(self) -> "Table":
        """The same table, knowing whether it has error cells."""
        return replace(self, has_gaps=ErrorCell in map(type, self.cells.flat))

    def refuse_faults(self) -> None:
        """For readers that need every row."""
        if self.faults:
            row = min(self.faults)
            raise InputError(f"{self.place(row)}: {self.faults[row]}")


def place(origin: str, line: int) -> str:
    """A row's name in messages."""
    return f"{origin}, row {line}" if origin else f"row {line}"


def title(origin: str) -> str:
    """A table's name in messages."""
    return origin or "the table"


def locate(wanted: Sequence[str], names: list[str], origin: str) -> dict[str, int]:
    """The position of each wanted column."""
    positions = {name: n for n, name in enumerate(names)}
    if len(positions) == len(names) and all(name in positions for name in wanted):
        return {name: positions[name] for name in wanted}
    try:
        return {name: positions[given] for name, given in match_columns(wanted, names).items()}
    except InputError as error:
        raise InputError(f"{title(origin)}: {error}") from None


def from_records(origin: str, records: Iterable[tuple[int, object]]) -> Table:
    """A table of numbered mappings. Anything else among them is a fault."""
    lines: list[int] = []
    rows: list[Mapping[Any, Any]] = []
    faults = {}
    for line, record in records:
        if isinstance(record, Unreadable):
            faults[len(rows)] = str(record)
        elif not isinstance(record, Mapping):
            example = 'names and values, such as {"age": 30}'
            faults[len(rows)] = f"it is not one complete record. Write it as {example}."
        rows.append(record if isinstance(record, Mapping) else {})
        lines.append(line)
    if rows and len(faults) == len(rows):
        raise InputError(f"{place(origin, lines[0])}: {faults[0]}")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if ragged := any(len(row) < len(keys) for row in rows):
        check_limit("columns", len(keys), title(origin))
    cells = np.fromiter((row.get(key, ABSENT) for row in rows for key in keys), dtype=object)
    names = [str(key) for key in keys]
    return Table(origin, names, cells.reshape(len(rows), len(keys)), lines, faults, ragged)


def as_text(cell: object) -> str | None:
    """A cell as an identifier: 007 keeps its zeros, and 17.0 is the 17 that it once was."""
    value = plain(cell)
    text = "" if value is None else subject_name(value)
    return text[:-2] if _WHOLE.fullmatch(text) else text or None


def as_subject(cell: object) -> str | None:
    """An id cell as a subject. One that was rounded would file the case under somebody else."""
    if isinstance(cell, ErrorCell):
        raise RowError(f"the id is {cell}. {_MEND}")
    if cell is ABSENT or not (text := as_text(cell)):
        return None
    check_limit("characters in an id", len(text), "it", RowError)
    check_text(text, "the id")
    if _ROUNDED.fullmatch(text) or (isinstance(cell, float) and abs(cell) >= HUGE):
        raise RowError(f"the id {text} has lost digits as a number. Keep the id column as text.")
    return text
