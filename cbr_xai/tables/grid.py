"""From the rows of a text file or a sheet to a table: which row is the header, which are data."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from cbr_xai.errors import InputError
from cbr_xai.tables.feature import folded
from cbr_xai.tables.hints import underscored
from cbr_xai.tables.limits import check_limit
from cbr_xai.tables.numbers import number_readings
from cbr_xai.tables.table import Table, as_text

Line = tuple[int, list[Any]]  # a row that is not empty, with the number that the user sees
HEAD = 100  # the header is among this many rows
UNNAMED = "Unnamed: "  # as pandas names a column without a heading, and so as a model knows it
_BLOCK = 10_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def named(cells: Sequence[Any], wanted: Collection[str]) -> int:
    """How many of the wanted columns a row names."""
    found = {underscored(folded(cell)) for cell in cells}
    return len(found & {underscored(folded(name)) for name in wanted})


def from_grid(origin: str, lines: Iterator[Line], wanted: Collection[str], dtype: Any) -> Table:
    """The table under the row that names the most of the ``wanted`` columns."""
    head = list(itertools.islice(lines, HEAD))
    if not head:
        raise InputError(f"{origin} is empty. It needs a header and at least one row.")
    start = _header_position(origin, [cells for _, cells in head], wanted)
    header, body = head[start][1], head[start + 1 :]
    width = max(n for n, cell in enumerate(header, 1) if as_text(cell))
    check_limit("columns", width, origin)
    names = [as_text(cell) or f"{UNNAMED}{n}" for n, cell in enumerate(header[:width])]
    # Empty cells past the header are harmless only if they are the file's habit.
    widest = max(len(header), _commonest([len(cells) for _, cells in body] or [0]))
    numbers: list[int] = []
    faults = {}
    blocks = [np.empty((0, width), dtype=dtype)]
    rows = itertools.chain(body, lines)
    while batch := list(itertools.islice(rows, _BLOCK)):
        block = []
        for number, cells in batch:
            if cells == header:  # files joined end to end
                continue
            if len(cells) != width:
                if not width < len(cells) <= widest or any(map(as_text, cells[width:])):
                    faults[len(numbers)] = _misfit(cells, width)
                cells = (cells + [""] * width)[:width]
            block.append(cells)
            numbers.append(number)
        blocks.append(np.array(block, dtype=dtype).reshape(-1, width))
        check_limit("rows", len(numbers), origin)
    table = Table(origin, names, np.concatenate(blocks), numbers, faults)
    _mark_footer(table)
    return table


def _commonest(counts: list[int]) -> int:
    return Counter(counts).most_common(1)[0][0]


def _filled(cells: Sequence[Any]) -> list[str]:
    return [text for text in map(as_text, cells) if text]


def _header_position(origin: str, head: list[list[Any]], wanted: Collection[str]) -> int:
    """Of equally good rows the first is taken, unless it is as short as a title."""
    filled = [len(_filled(cells)) for cells in head]
    ranks = [
        (named(cells, wanted), 2 * count > max(filled))
        for cells, count in zip(head, filled, strict=True)
    ]
    start = ranks.index(max(ranks))
    if not ranks[start][0] and _is_data(head[start], head[start + 1 :]):
        example = f", such as {next(iter(wanted))!r}" if wanted else ""
        raise InputError(f"{origin} has no header. Add a first row of column names{example}.")
    return start


def _is_data(cells: list[Any], below: list[list[Any]]) -> bool:
    """Whether a third of a row's cells are numbers, or recur further down their column."""
    texts = _filled(cells)
    if len(texts) > 1 and texts[:2] == ["0", "1"] and texts[-1] == str(len(texts) - 1):
        return False  # the header that pandas gives an array
    others = [row for row in below if row != cells]
    like_data = sum(
        bool(number_readings(str(cell))) or any(row[n : n + 1] == [cell] for row in others)
        for n, cell in enumerate(cells)
        if as_text(cell)
    )
    return 3 * like_data >= len(texts)


def _misfit(cells: list[Any], width: int) -> str:
    problem = f"it has {len(cells)} cell{'s' * (len(cells) != 1)}, but the header has {width}."
    if len(cells) < width:
        return f"{problem} Add the missing ones, even if empty, or delete the row."
    if any(str(cell).startswith('"') for cell in cells):
        return f"{problem} Its quotes are the file's first; put quotes around the header too."
    return f"{problem} Name every column, and put quotes around cells that hold the separator."


def _mark_footer(table: Table) -> None:
    """A spreadsheet's totals or closing notes would otherwise pass for somebody's row."""
    for row in reversed(range(1, len(table.lines))):
        texts = _filled(table.cells[row])
        if not texts:
            return
        alone = len(texts) == 1 and len(table.names) > 2 and " " in texts[0]
        if not (alone or _TOTAL.fullmatch(texts[0])):
            return
        if (table.cells[:row] == texts[0]).any():  # an ordinary value of this table
            return
        table.faults[row] = f"{texts[0]!r} starts a total or a note, not a row of data. Delete it."
