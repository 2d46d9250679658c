"""Excel and OpenDocument files: the visible sheet that holds the table."""

import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from cbr_xai.errors import InputError, require
from cbr_xai.tables.grid import HEAD, Line, from_grid, named
from cbr_xai.tables.limits import check_limit
from cbr_xai.tables.options import read_options
from cbr_xai.tables.table import ErrorCell, Table
from cbr_xai.tables.values import HUGE
from cbr_xai.tables.xlsx import BROKEN, Survey, survey


def read_workbook(origin: str, path: Path, wanted: Collection[str]) -> Table:
    """Of the visible sheets, the first of those that name the most ``wanted`` columns."""
    calamine = require("python_calamine", "excel", f"Reading {origin}")
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            check_limit("bytes when unpacked", size, origin)
        with calamine.CalamineWorkbook.from_path(str(path)) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            several, best = len(book.sheet_names) > 1, None
            for name in names:
                where = f"{origin}, sheet {name!r}" if several else origin
                found = survey(path, name, where)
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                check_limit("cells in a sheet", sheet.height * sheet.width, where)
                head = zip(range(HEAD), _lines(sheet, found, calamine.CellError), strict=False)
                rank = max((named(cells, wanted) for _, (_, cells) in head), default=-1)
                if best is None or rank > best[0]:
                    best = rank, where, sheet, found
    except (calamine.CalamineError, *BROKEN) as error:
        raise InputError(
            f"{origin} cannot be read as a workbook ({error}). Save it again, without a password."
        ) from error
    if best is None:
        raise InputError(f"{origin} has no visible sheet. Unhide the one that holds the table.")
    _, where, sheet, found = best
    table = from_grid(where, _lines(sheet, found, calamine.CellError), wanted, object)
    return table.with_errors()


def _is_whole(cell: object) -> bool:
    """A workbook has only floats. A huge one has lost its last digits, and stays a float."""
    return type(cell) is float and cell.is_integer() and abs(cell) < HUGE


def _lines(sheet: Any, found: Survey, error: type[Any]) -> Iterator[Line]:
    """The rows that are not empty, with each cell as a text file would show it."""
    if not sheet.height:
        return
    missing = read_options().errors_as_missing
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=not missing)
    for number, row in enumerate(rows, 1):
        cells: list[Any] = [int(c) if _is_whole(c) else c for c in row]
        if error in map(type, cells):
            cells = [ErrorCell(f"the error {c.value}") if type(c) is error else c for c in cells]
        for column, digits in found.padded.get(number, {}).items():
            if type(cells[column]) is int:
                cells[column] = f"{cells[column]:0{digits}}"
        for column in () if missing else found.unsaved.get(number, ()):
            cells += [""] * (column + 1 - len(cells))
            cells[column] = ErrorCell("a formula whose result was not saved")
        if any(str(cell).strip() for cell in cells):
            yield number, cells
