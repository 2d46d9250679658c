"""Numbers as people write them: with a decimal point or comma, and thousands set apart."""

import re
from collections.abc import Iterable

# A column's style is its decimal mark, or one of these when its cells do not settle that.
UNSETTLED = ""  # 1.234 is a decimal, as in every clean file; 1,234 is ambiguous
DOUBTFUL = "?"  # 1.234 is ambiguous too

_GAPS = " '’\u00a0\u2009\u202f"
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_GAPS}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_LONG = re.compile(r"([+-]?\d{16,40})(?:\.0*)?")  # a float would lose some of these digits
_CLEANERS = {mark: str.maketrans(mark, ".", other + _GAPS) for mark, other in (".,", ",.")}


def number_readings(text: str) -> dict[str, float]:
    """What a text means under each decimal mark that can read it."""
    text = text.strip().replace("−", "-")
    return {
        mark: _number(text.translate(_CLEANERS[mark]))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def _number(text: str) -> float:
    return int(whole[1]) if (whole := _LONG.fullmatch(text)) else float(text)


def number_style(cells: Iterable[object]) -> str:
    """The decimal mark that a column's cells prove: 1,5 and 1.234.567 both prove the comma."""
    proven: set[str] = set()
    for cell in cells:
        marked = isinstance(cell, str) and ("," in cell or "." in cell)
        if marked and len(readings := number_readings(str(cell))) == 1:
            proven.update(readings)
    return DOUBTFUL if len(proven) > 1 else next(iter(proven), UNSETTLED)


def possible_numbers(text: str, style: str) -> list[float]:
    """No number if the text is none, two if it is ambiguous, and otherwise one."""
    readings = number_readings(text)
    if style == UNSETTLED and "," not in text:
        style = "."
    return [readings[style]] if style in readings else sorted(set(readings.values()))
