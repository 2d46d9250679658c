"""Dates and times as codes, and back in the form in which the model takes them."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Vector
from cbr_xai.tables.dates import possible_dates
from cbr_xai.tables.dtypes import named_dtype
from cbr_xai.tables.exact import ExactCodes
from cbr_xai.tables.values import plain

_EPOCH = dt.datetime(1970, 1, 1)
_DAY = 86_400
_UNITS = ("s", "ms", "us", "ns")
_FRACTION = re.compile(r"\.(\d+)")


class Times:
    """A time is coded as days since 1970 in UTC, and a code stands for its nearest whole second.

    A time with a fraction of a second, or with an unusual offset from UTC, has an exact code.
    """

    def __init__(self, dtype: str, form: str | None, digits: int, offset: str | None) -> None:
        self._dtype = named_dtype(dtype)
        self._form, self._offset = form, offset
        self._digits = digits if form and "%f" in form else 0
        self._zone = dt.datetime.strptime(offset, "%z").tzinfo if offset else None
        self._exact = ExactCodes()
        self._days = not form and (dtype == "object" or dtype.startswith(("date32", "date64")))

    def iso(self, time: dt.datetime) -> str:
        """A time as a record holds it. It keeps its offset only if the model is shown that."""
        return time.isoformat() if self._zone and time.tzinfo else str(plain(time))

    def code(self, value: str) -> float:
        time = dt.datetime.fromisoformat(value)
        since = time.replace(tzinfo=None) - _EPOCH - (time.utcoffset() or dt.timedelta())
        days = since.total_seconds() / _DAY
        if "." in value or time.tzinfo not in (None, self._zone):
            return self._exact.code(value, days, _is_whole_second)
        return days

    def value(self, code: float) -> str:
        if code in self._exact.values:
            return str(self._exact.values[code])
        time = _EPOCH + dt.timedelta(
            seconds=round(code) * _DAY if self._days else round(code * _DAY)
        )
        return self.iso(time.replace(tzinfo=dt.UTC).astimezone(self._zone) if self._zone else time)

    def column(self, codes: Vector) -> Any:
        """The codes as text in the column's format, or else in its dtype or a finer one."""
        if self._form:
            distinct, places = np.unique(codes, return_inverse=True)
            known = distinct[~np.isnan(distinct)].tolist()
            texts = np.array([*self._texts([*map(self.value, known)]), np.nan], dtype=object)
            return pd.array(texts[places], dtype=self._dtype)
        missing = np.isnan(codes)
        if self._days:
            days = np.where(missing, 0, np.rint(codes)).astype(np.int64).astype("M8[D]")
            days[missing] = np.datetime64("NaT", "D")
            return pd.array(days.astype(object), dtype=self._dtype)
        seconds = np.where(missing, 0, np.rint(codes * _DAY)).astype(np.int64).astype("M8[s]")
        seconds[missing] = np.datetime64("NaT", "s")
        stored = getattr(self._dtype, "pyarrow_dtype", self._dtype)
        unit = getattr(stored, "unit", None) or np.datetime_data(stored)[0]
        exact = self._exact.values
        fine = {n: exact[c] for n, c in enumerate(codes.tolist()) if c in exact} if exact else {}
        digits = max((len(_fraction(str(value))) for value in fine.values()), default=0)
        needed = max(unit, _UNITS[-(-digits // 3)], key=_UNITS.index)
        times = pd.array(seconds).as_unit(needed)
        if fine:
            times[list(fine)] = np.array(list(fine.values()), dtype=f"M8[{needed}]")
        if zone := getattr(stored, "tz", None):
            times = times.tz_localize("UTC").tz_convert(zone)
        return times.astype(self._dtype) if stored is not self._dtype and needed == unit else times

    def _texts(self, values: Sequence[str]) -> list[str]:
        """If any value has more decimals of a second than the format, all are given as many."""
        times = [possible_dates(value, "")[0] for value in values]
        fractions = [_fraction(value) for value in values]
        form, digits = self._form or "", max(map(len, fractions), default=0)
        if digits and "%f" not in form:
            form = form.replace("%S", "%S.%f")
        digits = max(digits, self._digits)
        texts = []
        for time, fraction in zip(times, fractions, strict=True):
            own = form.replace("%f", fraction.ljust(digits, "0")).replace("%z", self._suffix(time))
            texts.append(time.strftime(own))
        return texts

    def _suffix(self, time: dt.datetime) -> str:
        offset = time.strftime("%z") or "+0000"
        if self._offset == "Z" and offset == "+0000":
            return "Z"
        colon = self._offset is not None and len(self._offset) != len("+0000")
        return f"{offset[:3]}:{offset[3:]}" if colon else offset

    def holds(self, value: str) -> bool:
        """Whether the column's format has room for a time's hours, minutes and seconds."""
        time, form = dt.datetime.fromisoformat(value), self._form or ("" if self._days else "%M%S")
        if "%S" in form:
            return True
        minutes = time.hour or time.minute
        return not (time.second or "." in value or (minutes and "%M" not in form))


def _fraction(value: str) -> str:
    found = _FRACTION.search(value)
    return found[1].rstrip("0") if found else ""


def _is_whole_second(code: float) -> bool:
    return round(code * _DAY) / _DAY == code
