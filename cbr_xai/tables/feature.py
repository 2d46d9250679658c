"""One column: how its values are read, coded as numbers, and given back."""

import datetime as dt
import math
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from cbr_xai.arrays import Vector
from cbr_xai.errors import RowError
from cbr_xai.records import Value
from cbr_xai.tables.dates import possible_dates
from cbr_xai.tables.numbers import DOUBTFUL, possible_numbers
from cbr_xai.tables.spellings import Spellings, folded

Kind = Literal["number", "integer", "category", "date"]

MISSING_SPELLINGS = frozenset({"", "?", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat"})
_WORDS = ("na", "none")  # spellings of missing that are real categories too
_UNSEEN = threading.Lock()
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = 86_400
_LARGEST = {False: float(np.finfo(np.float64).max), True: float(np.finfo(np.float32).max)}
_ADVICE_DIGITS = 4  # advice is never finer than this many digits of the column's range


def plain(value: Any) -> Value:
    """A cell as a JSON value: numpy scalars unwrapped, every kind of missing as None."""
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.float32 | np.float16):
        value = float(str(value))
    elif isinstance(value, np.datetime64):
        return plain(pd.Timestamp(value))
    elif isinstance(value, Decimal):
        value = float(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, dt.datetime):
        if value.tzinfo is not None:
            value = value.astimezone(dt.UTC).replace(tzinfo=None)
        return str(value.isoformat().removesuffix("T00:00:00"))
    return value if isinstance(value, str | int) else str(value)


@dataclass
class Feature:
    """A column. The fields up to ``ordered`` are stored; the rest is learnt from rows.

    Numbers are coded as themselves, dates as days since 1970, categories as their position in
    ``categories``, and a missing value as NaN. Nothing learnt from rows is stored, so an erased
    person's values cannot survive here.
    """

    name: str
    kind: Kind
    dtype: str  # the pandas dtype that the model is handed; booleans are categories
    levels: list[Value] | None = None  # the categories of a pandas "category" dtype, in order
    date_format: str | None = None  # set if the model is handed its dates as text
    ordered: bool = False  # whether the levels have an order
    categories: list[Value] = field(default_factory=list, repr=False)
    known: int = 0  # categories[:known] were seen, commonest first; the rest came with queries
    low: float = 0.0
    high: float = 0.0
    decimals: int = 0
    has_missing: bool = False

    def learn(self, values: Sequence[Value]) -> Vector:
        """Take the categories, range and precision from reference values, and code them."""
        if self.kind == "category":
            counts: Counter[Value] = Counter(value for value in values if value is not None)
            self.categories = sorted(counts, key=lambda value: (-counts[value], str(value)))
            self.known = len(self.categories)
            for cache in ("_codes", "_spellings"):
                self.__dict__.pop(cache, None)
        codes = self.encode(values)
        seen = codes[~np.isnan(codes)]
        self.has_missing = len(seen) < len(codes)
        if len(seen):
            self.low, self.high = float(seen.min()), float(seen.max())
        if self.kind == "number" and (size := self.high - self.low or abs(self.high)):
            finest = max(0, _ADVICE_DIGITS - math.floor(math.log10(size)))
            exact = (n for n in range(finest) if np.array_equal(seen.round(n), seen))
            self.decimals = next(exact, finest)
        return codes

    @cached_property
    def _codes(self) -> dict[Value, float]:
        return {None: math.nan} | {value: float(n) for n, value in enumerate(self.categories)}

    @cached_property
    def _spellings(self) -> Spellings:
        known = self.levels or self.categories[: self.known]
        types = {type(value) for value in known}
        if not types:
            types = {{"b": bool, "O": str}.get(pd.api.types.pandas_dtype(self.dtype).kind, float)}
        return Spellings(known, str if str in types else bool if types == {bool} else float)

    def parse(self, cell: Any, style: str = "") -> Value:
        """The value that a user's cell stands for.

        ``style`` is what the cell's column proves about its decimal mark or order of day and month.
        """
        if isinstance(cell, list | dict | np.ndarray):
            raise self._refusal(cell, "a single value")
        value = plain(cell)
        if value is None:
            return None
        if self.kind == "category":
            return self._parse_category(value)
        if isinstance(value, str) and value.strip().lower() in MISSING_SPELLINGS:
            return None
        return (self._parse_date if self.kind == "date" else self._parse_number)(value, style)

    def _parse_category(self, value: str | float) -> Value:
        if found := self._spellings.find(value):
            if len(found) > 1:
                raise self._doubt(value, [plain(reading) for reading in found])
            return plain(found[0])
        text, holds = folded(value), self._spellings.holds
        is_word = text in _WORDS and holds is str and not self.has_missing
        if text in MISSING_SPELLINGS and not is_word:
            return None
        if holds is bool:
            raise self._refusal(value, "true or false")
        if holds is float:
            return self._parse_number(value, "")
        text = text.removesuffix(".0") if isinstance(value, float) else str(value).strip()
        if intact := self._spellings.garbled(text):
            raise RowError(
                f"column {self.name!r}: {text!r} looks like {intact!r} in the wrong encoding. "
                'Save the file as "CSV UTF-8".'
            )
        return text

    def _parse_number(self, value: str | float, style: str) -> int | float:
        numbers = possible_numbers(value, style or DOUBTFUL) if isinstance(value, str) else [value]
        if len(numbers) > 1 and not style and not self._could_be_thousands(numbers):
            numbers = possible_numbers(str(value), "")
        if len(numbers) > 1:
            raise self._doubt(value, [f"{number:g}" for number in numbers])
        if not numbers:
            raise self._refusal(value, "a number")
        narrow = self.dtype.lower() == "float32"
        if not abs(numbers[0]) <= _LARGEST[narrow]:
            raise self._refusal(value, "a finite number")
        # As a float32 column holds it, so that 0.1 is 0.1 whether or not it was widened on the way.
        number = float(str(np.float32(numbers[0]))) if narrow else float(numbers[0])
        return int(number) if self.kind != "number" and number.is_integer() else number + 0.0

    def _could_be_thousands(self, readings: list[float]) -> bool:
        """Whether 1.234 is more like the reference values when it is read as 1234."""
        small, large = sorted(map(abs, readings))
        largest = max(abs(self.low), abs(self.high))
        unlike = self.kind == "integer" or small < self.low
        return unlike and largest * 10 >= large

    def _parse_date(self, value: str | float, style: str) -> Value:
        dates = possible_dates(str(value), style or (self.date_format or "")[:2])
        if len(dates) > 1:
            raise self._doubt(value, [plain(date) for date in dates])
        if not dates:
            raise self._refusal(value, "a date such as 2024-01-31")
        return plain(dates[0])

    def _doubt(self, value: object, readings: Sequence[Value]) -> RowError:
        return RowError(
            f"column {self.name!r}: {value!r} could be {readings[0]} or {readings[1]}. "
            "Write the column so that only one reading fits: 1234 or 1.2340, and 2024-01-31."
        )

    def _refusal(self, value: object, wanted: str) -> RowError:
        return RowError(
            f"column {self.name!r}: {value!r} is not {wanted}. "
            "Correct it, or leave it empty if it is unknown."
        )

    def code(self, value: Value) -> float:
        """The code of one parsed value. An unseen category gets the next free one."""
        if value is None:
            return math.nan
        if self.kind == "category":
            if value not in self._codes:
                with _UNSEEN:  # threads share a schema, and must not give two values one code
                    self.categories.append(value)
                    self._codes.setdefault(value, float(len(self.categories) - 1))
            return self._codes[value]
        if self.kind == "date":
            return (dt.datetime.fromisoformat(str(value)) - _EPOCH).total_seconds() / _DAY
        return float(value)

    def encode(self, values: Sequence[Value]) -> Vector:
        """The codes of many parsed values."""
        if self.kind in ("number", "integer"):
            return np.array(values, dtype=float)
        return np.array([self.code(value) for value in values], dtype=float)

    def value(self, code: float) -> Value:
        """The value behind one code."""
        if math.isnan(code):
            return None
        if self.kind == "category":
            return self.categories[int(code)]
        if self.kind == "date":
            return plain(_EPOCH + dt.timedelta(seconds=round(code * _DAY)))
        return int(code) if self.kind == "integer" and float(code).is_integer() else float(code)

    def column(self, codes: Vector) -> Any:
        """Codes as a column of the user's own dtype, widened only if the values do not fit it."""
        if self.kind == "category":
            return self._category_column(codes)
        if self.kind == "date":
            dates = pd.to_datetime((codes * _DAY).round(), unit="s", utc=True)
            if self.date_format:
                return dates.strftime(self.date_format)
            zone = getattr(pd.api.types.pandas_dtype(self.dtype), "tz", None)
            return dates.tz_convert(zone).astype(self.dtype)
        return self._number_column(codes)

    def _number_column(self, codes: Vector) -> Any:
        dtype = pd.api.types.pandas_dtype(self.dtype)
        nullable = not isinstance(dtype, np.dtype)
        if dtype.kind in "iu":
            values = codes[~np.isnan(codes)] if nullable else codes
            with np.errstate(invalid="ignore"):
                if not np.array_equal(values.astype(dtype.type), values):
                    return codes
        return pd.array(codes, dtype=dtype) if nullable else codes.astype(dtype)

    def _category_column(self, codes: Vector) -> Any:
        missing = np.isnan(codes)
        positions = np.where(missing, -1, codes).astype(np.intp)
        if self.levels is not None:
            places = pd.Index(self.levels).get_indexer(self.categories)
            chosen = np.append(places, -1)[positions]
            return pd.Categorical.from_codes(chosen, self.levels, ordered=self.ordered)
        values = np.array([*self.categories, np.nan], dtype=object)[positions]
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if isinstance(dtype, np.dtype) and dtype.kind in "biu" and missing.any():
            dtype = np.dtype(object if dtype.kind == "b" else float)
        if dtype.kind in "iu" and len(self.categories) > self.known:
            return self._number_column(values.astype(float))
        return pd.Series(values, dtype=dtype, copy=False)
