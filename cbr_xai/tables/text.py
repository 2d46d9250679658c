"""Text files, as lines and as rows of cells."""

import codecs
import csv
import io
import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any, BinaryIO

import webencodings

from cbr_xai.errors import InputError
from cbr_xai.tables.grid import HEAD, Line
from cbr_xai.tables.limits import LIMITS, check_limit, past_limit
from cbr_xai.tables.options import read_options
from cbr_xai.tables.table import place

TextLine = tuple[int, str | None]  # a line and its number; None if it is too long to keep
_BLOCK = 1 << 18
_SAMPLE = 50_000  # characters from which CleverCSV learns the separator
_SEPARATORS = (",", ";", "\t", "|", ":", " ", "~", "^", "\x01", "\x1f")
_ENCODING = (
    "Name its encoding with --encoding or encoding=, such as cp1252 for a file from Excel in "
    'Western Europe or America, or save it as "CSV UTF-8". An Excel or Parquet file needs its '
    "usual ending."
)
_UNCLOSED = (
    "a quote opens a cell and is not closed. Close it, and double any quote inside the cell."
)


def decoded(origin: str, file: BinaryIO) -> Iterator[str]:
    """A file's text in blocks. A byte-order mark states its encoding, or else the user does."""
    name, number = read_options().encoding or "utf-8", 1
    try:
        blocks, _ = webencodings.iter_decode(
            iter(lambda: file.read(_BLOCK), b""),
            webencodings.Encoding(name, codecs.lookup(name)),
            errors="strict",
        )
        for block in blocks:
            if number == 1 and "\0" in block[:4]:
                raise InputError(f"{origin} is not {name} text: it starts with NUL. {_ENCODING}")
            number += block.count("\n")
            yield block
    except UnicodeDecodeError as error:
        where = place(origin, number + error.object[: error.start].count(b"\n"))
        byte = error.object[error.start]
        raise InputError(f"{where}: the byte {byte:#04x} is not {name} text. {_ENCODING}") from None
    except UnicodeError as error:
        raise InputError(f"{origin} is not {name} text ({error}). {_ENCODING}") from None


def text_lines(origin: str, file: BinaryIO) -> Iterator[TextLine]:
    """Each line with its ending. One that is too long is never held in memory whole."""
    number, rest, dropped = 1, "", 0
    for block in itertools.chain(decoded(origin, file), [None]):
        lines = io.StringIO(rest + (block or ""), newline="").readlines()
        rest = lines.pop() if lines and block is not None else ""
        for line in lines:
            yield number, None if dropped or len(line) > LIMITS["characters in a line"] else line
            number, dropped = number + 1, 0
        if len(rest) > LIMITS["characters in a line"]:
            rest, dropped = rest[-1:], dropped + len(rest)
            check_limit("characters without a line break", dropped, place(origin, number))


def csv_rows(origin: str, lines: Iterator[TextLine]) -> Iterator[Line]:
    """The rows that are not empty. A row that cannot be split into cells costs only its line."""
    waiting = deque(itertools.islice(lines, 2 * HEAD))
    dialect = _dialect(origin, "".join(line or "" for _, line in waiting))
    longest = LIMITS["characters in a line"]
    csv.field_size_limit(max(csv.field_size_limit(), longest))
    taken: list[TextLine] = []  # the lines of the row that is being read

    def feed() -> Iterator[str]:
        while line := (waiting.popleft() if waiting else next(lines, None)):
            taken.append(line)
            yield line[1] or "\n"

    reader = csv.reader(feed(), **dialect)
    while True:
        taken.clear()
        try:
            cells = next(reader)
            if len(taken) > 1:  # a stray quote would swallow the rows below it
                list(csv.reader((line or "\n" for _, line in taken), strict=True, **dialect))
        except StopIteration:
            return
        except csv.Error:
            yield taken[0][0], _UNCLOSED
            waiting.extendleft(reversed(taken[1:]))
            reader = csv.reader(feed(), **dialect)
            continue
        if any(line is None for _, line in taken):
            yield taken[0][0], past_limit("characters in a line", "it")
        elif "".join(cells).strip():
            yield taken[0][0], cells


def _dialect(origin: str, start: str) -> dict[str, Any]:
    """Double quotes are always quotes, however late in the file the first of them comes."""
    import clevercsv

    sample = start[:_SAMPLE]
    if len(start) > _SAMPLE:
        sample = sample.rpartition("\n")[0] or sample
    try:
        found = clevercsv.Detector().detect(sample.replace("\0", " "), delimiters=_SEPARATORS)
    except clevercsv.Error as error:
        raise InputError(
            f'{origin} cannot be read as a text table ({error}). Save it as "CSV UTF-8".'
        ) from error
    if found is None:
        return {}
    return {
        "delimiter": found.delimiter or ",",
        "quotechar": "'" if found.quotechar == sample[:1] == "'" else '"',
        "escapechar": "\\" if found.escapechar == "\\" and '\\"' in sample else None,
    }
