"""From the rows of a text file or a sheet to a table: which row is the header, which are data."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from cbr_xai.errors import InputError
from cbr_xai.tables.hints import underscored
from cbr_xai.tables.limits import LIMITS, check_limit, past_limit
from cbr_xai.tables.numbers import number_readings
from cbr_xai.tables.spellings import folded
from cbr_xai.tables.table import Table, as_text, place

# A row that is not empty, with the number that the user sees: its cells, or why it has none.
Line = tuple[int, list[Any] | str]
HEAD = 100  # the header is among this many rows
UNNAMED = "Unnamed: "  # as pandas names a column without a heading, and so as a model knows it
_NAME = 10_000  # a longer cell is not worth comparing with the names
_BLOCK = 10_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def named(cells: Sequence[Any], wanted: Collection[str]) -> int:
    """How many of the wanted columns a row names."""
    found = {underscored(folded(text)) for text in set(map(str, cells)) if len(text) < _NAME}
    return len(found & {underscored(folded(name)) for name in wanted})


def from_grid(origin: str, lines: Iterator[Line], wanted: Collection[str], dtype: Any) -> Table:
    """The table under the row that names the most of the ``wanted`` columns."""
    lines = map(_within_limit, lines)
    head = list(itertools.islice(lines, HEAD))
    if not head:
        raise InputError(f"{origin} is empty. It needs a header and at least one row.")
    rows = [[] if isinstance(cells, str) else cells for _, cells in head]
    broken = [(number, cells) for number, cells in head[:1] if isinstance(cells, str)]
    if broken and not any(named(cells, wanted) for cells in rows):
        raise InputError(f"{place(origin, broken[0][0])}: {broken[0][1]}")
    start = _header_position(origin, rows, wanted)
    header, body = rows[start], head[start + 1 :]
    width = max(n for n, cell in enumerate(header, 1) if as_text(cell))
    check_limit("columns", width, origin)
    names = [as_text(cell) or f"{UNNAMED}{n}" for n, cell in enumerate(header[:width])]
    # Empty cells past the header are harmless only if they are the file's habit.
    widest = max(len(header), _commonest([len(cells) for cells in rows[start + 1 :]] or [0]))
    numbers: list[int] = []
    faults = {}
    blocks = [np.empty((0, width), dtype=dtype)]
    lines = itertools.chain(body, lines)
    while batch := list(itertools.islice(lines, _BLOCK)):
        block = []
        for number, cells in batch:
            if cells == header:  # files joined end to end
                continue
            if isinstance(cells, str):
                faults[len(numbers)], cells = cells, [""] * width
            elif len(cells) != width:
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


def _within_limit(line: Line) -> Line:
    """Spreadsheets may fill a row with thousands of empty cells, which do not count."""
    number, cells = line
    most = LIMITS["columns"] + 1
    if isinstance(cells, str) or len(cells) <= most:
        return line
    overflows = cells[most:].count("") < len(cells) - most
    return number, past_limit("columns", "it") if overflows else cells[:most]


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
