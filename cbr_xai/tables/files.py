"""Files and standard input. The name's ending says which library reads a file."""

import itertools
import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError, require
from cbr_xai.tables.documents import parse_json
from cbr_xai.tables.grid import from_grid
from cbr_xai.tables.libraries import to_pandas
from cbr_xai.tables.limits import check_limit, past_limit
from cbr_xai.tables.table import Table, Unreadable, from_records
from cbr_xai.tables.text import TextLine, csv_rows, decoded, text_lines
from cbr_xai.tables.values import HUGE
from cbr_xai.tables.workbooks import read_workbook


def file_name(path: str | os.PathLike[str]) -> str:
    """A file's name in messages."""
    return "standard input" if path == "-" else os.fspath(path)


def read_file(name: str | os.PathLike[str], wanted: Collection[str]) -> Table | pd.DataFrame:
    """A file's cells, or its frame if the format has types of its own."""
    origin, path = file_name(name), Path(name).expanduser()
    ending = path.suffix.lower()
    try:
        if name == "-":
            return _stream(origin, sys.stdin.buffer, wanted)
        if path.is_dir():
            raise InputError(f"{origin} is a folder. Name the table file in it.")
        with path.open("rb") as file:
            if not file.seekable():
                return _stream(origin, file, wanted)
            if ending in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
                return read_workbook(origin, path, wanted)
            if ending in (".parquet", ".pq"):
                return _parquet(origin, path)
            if ending == ".json":
                check_limit("bytes of JSON", path.stat().st_size, origin)
                return _json(origin, file)
            if ending in (".jsonl", ".ndjson"):
                return from_records(origin, _json_lines(origin, text_lines(origin, file)))
            return _csv(origin, text_lines(origin, file), wanted)
    except FileNotFoundError:
        raise InputError(f"there is no file {origin}. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"{origin} cannot be read: {error.strerror or error}.") from error


def _stream(origin: str, stream: BinaryIO, wanted: Collection[str]) -> Table:
    """A pipe has no name to tell its format, and can be read only once."""
    lines = text_lines(origin, stream)
    first = list(itertools.islice(lines, 1))
    lines = itertools.chain(first, lines)
    if first and (first[0][1] or "").startswith("{"):
        return from_records(origin, _json_lines(origin, lines))
    return _csv(origin, lines, wanted)


def _csv(origin: str, lines: Iterator[TextLine], wanted: Collection[str]) -> Table:
    return from_grid(origin, csv_rows(origin, lines), wanted, np.dtypes.StringDType())


def _parquet(origin: str, path: Path) -> pd.DataFrame:
    arrow, parquet = (
        require(module, "parquet", f"Reading {origin}") for module in ("pyarrow", "pyarrow.parquet")
    )
    try:
        check_limit("rows", parquet.read_metadata(path).num_rows, origin)
        frame = pd.read_parquet(path)
        # pandas makes floats of whole numbers among which some are missing.
        huge = [name for name, c in frame.items() if c.dtype == float and c.abs().max() >= HUGE]
        if huge and (exact := to_pandas(parquet.read_table(path, columns=huge))) is not None:
            frame[huge] = exact.set_axis(frame.index)
    except arrow.ArrowException as error:
        raise InputError(f"{origin} is not a whole Parquet file. Write it again.") from error
    return frame


def _json_lines(origin: str, lines: Iterator[TextLine]) -> Iterator[tuple[int, object]]:
    for number, line in lines:
        check_limit("rows", number, origin)
        if line is None:
            yield number, Unreadable(past_limit("characters in a line", "it"))
        elif line.strip():
            yield number, _record(line)


def _record(line: str) -> object:
    try:
        record = parse_json(line, "it")
        check_limit("columns", len(record) if isinstance(record, dict) else 0, "it")
    except InputError as error:
        return Unreadable(error)
    except ValueError:
        return None
    return record


def _json(origin: str, file: BinaryIO) -> Table:
    try:
        records = parse_json("".join(decoded(origin, file)), origin)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"{origin} is not JSON ({error}). If it has a record on each line, name it .jsonl."
        ) from error
    rows = records if isinstance(records, list) else [records]
    check_limit("rows", len(rows), origin)
    return from_records(origin, enumerate(rows, 1))
