"""Files and standard input. The name's ending says which library reads a file."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError, require
from cbr_xai.tables.grid import HEAD, Line, from_grid, named
from cbr_xai.tables.limits import check_limit
from cbr_xai.tables.table import Table, from_records

_SAMPLE = 250_000  # characters from which clevercsv learns the separator and the quotes


def file_name(path: str | os.PathLike[str]) -> str:
    """A file's name in messages."""
    return "standard input" if path == "-" else os.fspath(path)


def read_file(name: str | os.PathLike[str], wanted: Collection[str]) -> Table | pd.DataFrame:
    """A file's cells, or its frame if the format has types of its own."""
    origin, path = file_name(name), Path(name).expanduser()
    try:
        if name == "-":
            return _stream(origin, sys.stdin.buffer, wanted)
        if path.is_dir():
            raise InputError(f"{origin} is a folder. Name the table file in it.")
        with path.open("rb") as file:
            if not file.seekable():
                return _stream(origin, file, wanted)
        return _READERS.get(path.suffix.lower(), _text)(origin, path, wanted)
    except FileNotFoundError:
        raise InputError(f"there is no file {origin}. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{origin} cannot be read: {error.strerror or error}.") from error


def _stream(origin: str, stream: BinaryIO, wanted: Collection[str]) -> Table:
    """A pipe has no name to tell its format, and can be read only once."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table")
        with path.open("wb") as copy:
            first = stream.read(1)
            copy.write(first)
            shutil.copyfileobj(stream, copy)
        return (_json_lines if first == b"{" else _text)(origin, path, wanted)


def _text(origin: str, path: Path, wanted: Collection[str]) -> Table:
    return from_grid(origin, _text_lines(origin, path), wanted, np.dtypes.StringDType())


def _text_lines(origin: str, path: Path) -> Iterator[Line]:
    import clevercsv

    number = 1
    try:
        for cells in clevercsv.stream_table(path, num_chars=_SAMPLE):
            text = "".join(cells)
            if text.strip():
                yield number, cells
            number += 1 + text.count("\n")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{origin} is not text, or its encoding is not clear from its start. Save it as "
            '"CSV UTF-8" (with a byte-order mark), or give Excel and Parquet their usual endings.'
        ) from error
    except (clevercsv.Error, clevercsv.exceptions.NoDetectionResult) as error:
        raise InputError(
            f"{origin} cannot be read as a text table ({str(error) or 'no clear separator'}). "
            'Save it as "CSV UTF-8", or give an Excel or Parquet file its usual ending.'
        ) from error


def _excel(origin: str, path: Path, wanted: Collection[str]) -> Table:
    calamine = require("python_calamine", "excel", f"Reading {origin}")
    try:
        with calamine.CalamineWorkbook.from_path(str(path)) as book:
            sheets = {
                name: _sheet_lines(book.get_sheet_by_name(name, load_merged_cells=False))
                for name in book.sheet_names
            }
    except calamine.CalamineError as error:
        raise InputError(
            f"{origin} cannot be read as a workbook ({error}). Save it again, without a password."
        ) from error
    ranks = {
        name: max((named(cells, wanted) for _, cells in lines[:HEAD]), default=-1)
        for name, lines in sheets.items()
    }
    best = max(ranks, key=ranks.__getitem__)
    if sum(map(bool, sheets.values())) > 1:
        origin = f"{origin}, sheet {best!r}"
    return from_grid(origin, iter(sheets[best]), wanted, object)


def _sheet_lines(sheet: Any) -> list[Line]:
    """A workbook has only floats, where a text file would show whole numbers."""
    return [
        (number, [int(c) if isinstance(c, float) and c.is_integer() else c for c in cells])
        for number, cells in enumerate(sheet.to_python(skip_empty_area=False), 1)
        if any(str(cell).strip() for cell in cells)
    ]


def _parquet(origin: str, path: Path, wanted: Collection[str]) -> pd.DataFrame:
    arrow, parquet = (
        require(module, "parquet", f"Reading {origin}") for module in ("pyarrow", "pyarrow.parquet")
    )
    try:
        check_limit("rows", parquet.read_metadata(path).num_rows, origin)
        return pd.read_parquet(path)
    except arrow.ArrowException as error:
        raise InputError(f"{origin} is not a whole Parquet file. Write it again.") from error


def _json_lines(origin: str, path: Path, wanted: Collection[str]) -> Table:
    def records(file: BinaryIO) -> Iterator[tuple[int, object]]:
        for number, line in enumerate(file, 1):
            check_limit("rows", number, origin)
            if line.strip():
                record = None
                with contextlib.suppress(ValueError):
                    record = json.loads(line)
                yield number, record

    with path.open("rb") as file:
        return from_records(origin, records(file))


def _json(origin: str, path: Path, wanted: Collection[str]) -> Table:
    try:
        records = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(
            f"{origin} is not JSON ({error}). If it has a record on each line, name it .jsonl."
        ) from error
    rows = records if isinstance(records, list) else [records]
    return from_records(origin, enumerate(rows, 1))


_READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _excel),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
    ".json": _json,
}
