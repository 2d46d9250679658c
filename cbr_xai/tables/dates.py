"""Dates as people write them. Day and month are never guessed."""

import contextlib
import datetime as dt
import functools
import re
from collections.abc import Iterable

import pandas as pd

_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = (
    *(" %H:%M", " %I:%M %p", " %I:%M:%S %p", "T%H:%M"),
    *(f"{gap}%H:%M:%S{end}" for gap in " T" for end in ("", ".%f", "%z", ".%f%z")),
)
_SHAPE = re.compile(r"\d{4}[-/]\d\d?[-/]\d|\w{1,9}[-/. ]\w{1,9}[-/., ]+\d{4}")
_NANOSECONDS = re.compile(r"(?<=:\d\d[.,]\d{6})\d+")  # the datetime module stops at microseconds
DAY_FIRST, MONTH_FIRST = "%d", "%m"


@functools.lru_cache(maxsize=4096)
def date_readings(text: str) -> dict[str, dt.datetime]:
    """What a text means under each format that can read it."""
    readings = {}
    text = _NANOSECONDS.sub("", text)
    if _SHAPE.match(text):
        for day in _DAYS:
            for time in _TIMES if ":" in text else ("",):
                with contextlib.suppress(ValueError):
                    readings[day + time] = dt.datetime.strptime(text, day + time)
    return readings


def date_style(cells: Iterable[object]) -> str:
    """Whether a column's cells prove that the day or the month comes first; else empty."""
    proven = set()
    for cell in cells:
        if isinstance(cell, str) and (parts := re.match(r"\s*(\d\d?)[-/](\d\d?)[-/]", cell)):
            if int(parts[1]) > 12:
                proven.add(DAY_FIRST)
            if int(parts[2]) > 12:
                proven.add(MONTH_FIRST)
    return proven.pop() if len(proven) == 1 else ""


def possible_dates(text: str, style: str) -> list[dt.datetime]:
    """No date if the text is none, two if it is ambiguous, and otherwise one."""
    text = text.strip()
    if finer := _NANOSECONDS.search(text):
        dates = possible_dates(_NANOSECONDS.sub("", text), style)
        nanoseconds = pd.Timedelta(int(finer[0][:3].ljust(3, "0")), "ns")
        with contextlib.suppress(ValueError):  # pandas has nanoseconds only from 1677 to 2262
            dates = [pd.Timestamp(date) + nanoseconds for date in dates]
        return dates
    with contextlib.suppress(ValueError):
        return [dt.datetime.fromisoformat(text)]
    readings = date_readings(text)
    in_style = {date for form, date in readings.items() if form.startswith(style)}
    return sorted(in_style or set(readings.values()))
