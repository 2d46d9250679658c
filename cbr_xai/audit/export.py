"""Records and their tidy tables as JSON Lines, CSV, Parquet and DataFrames."""

import csv
import io
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbr_xai.errors import InputError, require, suggest
from cbr_xai.memory.recall import Memory
from cbr_xai.records import Reason, Record, Value
from cbr_xai.reports.files import write_private
from cbr_xai.reports.text import clean
from cbr_xai.reports.tidy import Kind, Table, tidy
from cbr_xai.reports.wording import Wording, entry_for, read_wording

if TYPE_CHECKING:
    from pandas import DataFrame

FORMATS = {
    **dict.fromkeys((".jsonl", ".json", ".ndjson", ".txt", ""), "jsonl"),
    **{".csv": "csv", ".parquet": "parquet", ".pq": "parquet"},
}
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # spreadsheets read the full-width signs too
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]"
)  # not tabs or line ends
_ROW_GROUP = 10_000


class Export:
    """One table of some records. It can be read once."""

    def __init__(
        self, memory: Memory, records: Iterator[Record], table: str, wording: Wording | None
    ) -> None:
        self._records = records if table == "explanations" else None
        problems = () if wording is None else memory.store.specs()
        fields = dict.fromkeys(name for number in problems for name in memory.fields(number))
        self._entries = {} if wording is None else read_wording(wording, fields)
        self._table: Table = tidy(memory.store, table, records, self._code)

    def _code(self, record: Record, reason: Reason) -> str | None:
        if not self._entries:
            return None
        return self._entries.get(entry_for(record, reason, self._entries), {}).get("code")

    def lines(self, format: str) -> Iterator[str]:
        """As JSON Lines, the explanations are whole records."""
        header, rows = list(self._table.columns), self._table.rows
        if format == "jsonl":
            objects = (dict(zip(header, row, strict=True)) for row in rows)
            return (json.dumps(each) + "\n" for each in self._records or objects)
        if format == "csv":
            return chain([_csv_line(header)], map(_csv_line, rows))
        if format == "parquet":
            raise InputError("Parquet is not text. Name a file that ends in .parquet.")
        raise InputError(f"there is no format {format!r}. {suggest(format, set(FORMATS.values()))}")

    def frame(self) -> "DataFrame":
        import pandas as pd

        table = pd.DataFrame(self._table.rows, columns=list(self._table.columns))
        return table.assign(created=pd.to_datetime(table["created"], utc=True, format="ISO8601"))

    def save(self, path: str | os.PathLike[str], format: str | None) -> str:
        """Write a file for its owner alone, by default in the format that its name ends in."""
        format = format or FORMATS.get(Path(path).suffix.lower())
        if format is None:
            raise InputError(
                f"cannot tell a format from {str(path)!r}. End it in .jsonl, .csv or .parquet."
            )
        write_private(path, self._parquet() if format == "parquet" else self.lines(format))
        return format

    def _parquet(self) -> Iterator[bytes]:
        """The types come from the columns and not the rows, so every export has the same ones."""
        arrow, parquet = (
            require(name, "parquet", "Writing Parquet") for name in ("pyarrow", "pyarrow.parquet")
        )
        types = {"whole": "int64", "number": "float64", "flag": "bool", "text": "string"}
        types["time"], kinds = arrow.timestamp("us", "UTC"), self._table.columns
        schema = arrow.schema([(name, types[kind]) for name, kind in kinds.items()])
        with tempfile.TemporaryFile() as draft:
            with parquet.ParquetWriter(draft, schema) as writer:
                while rows := list(islice(self._table.rows, _ROW_GROUP)):
                    columns = list(map(_typed, kinds.values(), zip(*rows, strict=True)))
                    writer.write_table(arrow.table(columns, schema=schema))
            draft.seek(0)
            yield from iter(partial(draft.read, 2**20), b"")


def _typed(kind: Kind, cells: Sequence[Value]) -> list[Any]:
    spell: Any = {"time": datetime.fromisoformat, "number": float, "text": _text}.get(kind)
    return [cell if cell is None or not spell else spell(cell) for cell in cells]


def _text(cell: Value) -> str:
    """Characters that could steer a terminal are spelt out, as in ``\\x1b``."""
    return _CONTROL.sub(lambda match: clean(match[0]), str(cell))


def _csv_line(cells: Iterable[Value]) -> str:
    """Text is quoted, so that it stays one cell where the separator is a semicolon."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, cells))
    return line.getvalue()


def _inert(cell: Value) -> Value:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(cell, str):
        return cell
    risky = cell.lstrip().startswith(_FORMULA) or cell[:1].isspace()
    return f"'{_text(cell)}" if risky else _text(cell)
