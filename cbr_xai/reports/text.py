"""How values are written in every view, and how users' text reaches a terminal safely."""

import re
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

MISSING = "not provided"

# Control characters, line separators, overrides of writing direction and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def clean(text: object) -> str:
    """Text on one line, with anything that could steer a terminal spelt out, as in ``\\x1b``."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of long text, since names often differ only at their ends."""
    if len(text) <= limit:
        return text
    tail = (limit - 3) // 3
    return f"{text[: limit - 3 - tail]}...{text[len(text) - tail :]}"


def exact(value: object) -> str:
    """A user's value, never rounded: typed back in, it gives the model the same input."""
    if value is None:
        return MISSING
    if isinstance(value, float):
        return f"{Decimal(str(value + 0.0)).normalize():f}"
    return clean(value)


def number(value: float, digits: int = 3) -> str:
    """A measurement to some significant digits. Whole digits stay, and small never reads as 0."""
    whole = abs(value) >= 10 ** (digits - 1)
    return f"{value:.0f}" if whole else f"{value + 0.0:.{digits}g}"


def signed(value: float) -> str:
    """A contribution, with its sign."""
    return f"+{number(value)}" if value > 0 else number(value)


def percent(share: float | None) -> str:
    """A share, which reads 0% or 100% only if it is."""
    if share is None:
        return "not measured"
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def count(amount: int, noun: str) -> str:
    """Such as "1 case" or "3,100 rows"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(names: Sequence[object], limit: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    words = [clean(name) for name in names[:limit]]
    if len(names) > limit:
        words.append(f"{len(names) - limit} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


class Plain:
    """Text for a rich console: never markup, and escaped where the terminal lacks a character.

    Each part is a value, or a pair of a value and its style.
    """

    def __init__(self, *parts: object) -> None:
        self.parts = [part if isinstance(part, tuple) else (part, "") for part in parts]

    def _text(self, encoding: str) -> Text:
        text = Text(overflow="fold")
        for part, style in self.parts:
            text.append(clean(part).encode(encoding, "backslashreplace").decode(encoding), style)
        return text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self._text(options.encoding)

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement.get(console, options, self._text(options.encoding))


def table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, right: Collection[str] = ()
) -> Table:
    """A terminal table whose cells stay text and wrap instead of being cut.

    Cells are written with ``exact``, or may be ``Plain`` for colour. ``right`` names the columns
    to align right.
    """
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in columns:
        grid.add_column(Plain(name), justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(cell if isinstance(cell, Plain) else Plain(exact(cell)) for cell in row))
    return grid
