"""One column: how its values are read, coded as numbers, and given back."""

import math
import reprlib
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from cbr_xai.arrays import Vector
from cbr_xai.errors import RowError
from cbr_xai.records import Value
from cbr_xai.tables.dates import possible_dates
from cbr_xai.tables.dtypes import level_dtype, named_dtype, number_array, typed_array
from cbr_xai.tables.exact import ExactCodes
from cbr_xai.tables.limits import check_limit
from cbr_xai.tables.numbers import DOUBTFUL, possible_numbers
from cbr_xai.tables.spellings import Spellings, folded
from cbr_xai.tables.times import Times
from cbr_xai.tables.values import HUGE, MISSING_SPELLINGS, check_text, plain

Kind = Literal["number", "integer", "category", "date"]

_WORDS = ("na", "none")  # spellings of missing that are real categories too
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80
_UNSEEN = threading.Lock()
_LARGEST = {False: float(np.finfo(np.float64).max), True: float(np.finfo(np.float32).max)}
_NAME_THE_MARK = "Name the decimal mark, '.' or ',', with --decimal or decimal=."
_WRITE_ISO = "Write the column's dates as 2024-01-31."
_SPELL_IT = "Spell it as the reference table does."
_ADVICE_DIGITS = 4  # advice is never finer than this many digits of the column's range


@dataclass
class Feature:
    """A column. The fields up to ``library`` are stored; the rest is learnt from rows.

    Numbers are coded as themselves, dates as days since 1970, categories as their position in
    ``categories``, and a missing value as NaN. A value that no float can hold has an exact code
    next to its own. Nothing learnt from rows is stored, so an erased person's values cannot survive
    here.
    """

    name: str
    kind: Kind
    dtype: str  # the pandas dtype that the model is handed; booleans are categories
    levels: list[Value] | None = None  # the categories of a pandas "category" dtype, in order
    date_format: str | None = None  # set if the model is handed its dates as text
    ordered: bool = False  # whether the levels have an order
    level_type: str | None = None  # the dtype of levels that are intervals or datetimes
    digits: int = 6  # the decimals of a second in dates that are text
    offset: str | None = None  # their commonest offset from UTC, as it was written
    none: bool = False  # whether a missing value is None, and not NaN, in an "object" column
    library: str | None = None  # "polars", if the reference table was a frame of that library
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
            for cache in ("_codes", "_spellings", "_known_array"):
                self.__dict__.pop(cache, None)
        elif self.kind == "date" or self._keeps_digits:
            for value in sorted({v for v in values if v is not None}):
                self.code(value)  # so that exact codes are in the order of their values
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
    def pandas_dtype(self) -> Any:
        if self.levels is not None:
            return level_dtype(self.levels, self.ordered, self.level_type)
        return named_dtype(self.dtype)

    @cached_property
    def _keeps_digits(self) -> bool:
        """Whether the model is handed whole numbers, which may have more digits than a float."""
        return bool(self.pandas_dtype.kind in "iuO")

    @cached_property
    def _narrow(self) -> bool:
        return bool(getattr(self.pandas_dtype, "numpy_dtype", self.pandas_dtype) == np.float32)

    @cached_property
    def _times(self) -> Times:
        return Times(self.dtype, self.date_format, self.digits, self.offset)

    @cached_property
    def _exact(self) -> ExactCodes:
        return ExactCodes()

    @cached_property
    def _codes(self) -> dict[Value, float]:
        return {None: math.nan} | {value: float(n) for n, value in enumerate(self.categories)}

    @cached_property
    def _spellings(self) -> Spellings:
        known = self.levels or self.categories[: self.known]
        types = {type(value) for value in known}
        if not types:
            types = {{"b": bool, "O": str, "U": str}.get(self.pandas_dtype.kind, float)}
        return Spellings(known, str if str in types else bool if types == {bool} else float)

    def parse(self, cell: Any, style: str = "") -> Value:
        """The value that a user's cell stands for.

        ``style`` is what the cell's column proves about its decimal mark or order of day and month.
        """
        if type(cell) is int and self.kind == "integer" and abs(cell) < 2**24:
            return cell
        if type(cell) is float and self.kind == "number" and abs(cell) < HUGE and not self._narrow:
            return cell + 0.0
        if isinstance(cell, (list, dict, np.ndarray)):
            raise self._refusal(cell, "a single value")
        value = cell.isoformat() if self.offset and hasattr(cell, "tzinfo") else plain(cell)
        if value is None:
            return None
        if isinstance(value, str):
            check_limit("characters in a cell", len(value), f"column {self.name!r}", RowError)
        if self.kind == "category":
            return self._parse_category(value)
        if isinstance(value, str) and value.strip().lower() in MISSING_SPELLINGS:
            return None
        return (self._parse_date if self.kind == "date" else self._parse_number)(value, style)

    def _parse_category(self, value: str | float) -> Value:
        if self._codes.get(value, math.inf) < self.known:
            return self.categories[int(self._codes[value])]
        if found := self._spellings.find(value):
            if len(found) > 1:
                raise self._doubt(value, [plain(reading) for reading in found], _SPELL_IT)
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
        check_text(text, f"column {self.name!r}")
        return text

    def _parse_number(self, value: str | float, style: str) -> int | float:
        numbers = possible_numbers(value, style or DOUBTFUL) if isinstance(value, str) else [value]
        if len(numbers) > 1 and not style and not self._could_be_thousands(numbers):
            numbers = possible_numbers(str(value), "")
        if len(numbers) > 1:
            raise self._doubt(value, [f"{number:g}" for number in numbers], _NAME_THE_MARK)
        if not numbers:
            raise self._refusal(value, "a number")
        (number,) = numbers
        if not abs(number) <= _LARGEST[self._narrow]:
            raise self._refusal(value, "a finite number")
        if abs(number) >= HUGE and self._keeps_digits:
            if isinstance(number, int):
                return number
            if self._holds_huge:
                raise RowError(
                    f"column {self.name!r}: {value!r} has lost digits as a decimal number. "
                    "Give it as a whole number; of a DataFrame, ask about frame.iloc[[n]]."
                )
        # As a float32 column holds it, so that 0.1 is 0.1 whether or not it was widened on the way.
        number = float(str(np.float32(number))) if self._narrow else float(number)
        return int(number) if self.kind != "number" and number.is_integer() else number + 0.0

    @property
    def _holds_huge(self) -> bool:
        known = self.categories[: self.known] if self.kind == "category" else [self.low, self.high]
        return any(isinstance(value, int | float) and abs(value) >= HUGE for value in known)

    def _could_be_thousands(self, readings: list[float]) -> bool:
        """Whether 1.234 is more like the reference values when it is read as 1234."""
        small, large = sorted(map(abs, readings))
        largest = max(abs(self.low), abs(self.high))
        unlike = self.kind == "integer" or small < self.low
        return unlike and largest * 10 >= large

    def _parse_date(self, value: str | float, style: str) -> Value:
        dates = possible_dates(str(value), style or (self.date_format or "")[:2])
        if len(dates) > 1:
            raise self._doubt(value, [plain(date) for date in dates], _WRITE_ISO)
        if not dates:
            raise self._refusal(value, "a date such as 2024-01-31")
        try:
            time = self._times.iso(dates[0])
        except OverflowError:
            raise self._refusal(value, "a date between the years 1 and 9999 in UTC") from None
        if not self._times.holds(time):
            raise RowError(
                f"column {self.name!r}: {value!r} gives the time more exactly than the reference "
                f"table. Write it in the format {self.date_format or '%Y-%m-%d'}."
            )
        return time

    def _doubt(self, value: object, readings: Sequence[Value], remedy: str) -> RowError:
        return RowError(
            f"column {self.name!r}: {value!r} could be {readings[0]} or {readings[1]}. {remedy}"
        )

    def _refusal(self, value: object, wanted: str) -> RowError:
        return RowError(
            f"column {self.name!r}: {_BRIEF.repr(value)} is not {wanted}. "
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
            return self._times.code(str(value))
        if isinstance(value, int) and abs(value) >= HUGE and self._keeps_digits:
            return self._exact.code(value, float(value))
        return float(value)

    def encode(self, values: Sequence[Value]) -> Vector:
        """The codes of many parsed values."""
        if self.kind in ("number", "integer"):
            codes = np.array(values, dtype=float)
            if not (np.abs(codes) >= HUGE).any():
                return codes
        return np.array([self.code(value) for value in values], dtype=float)

    def value(self, code: float) -> Value:
        """The value behind one code."""
        if math.isnan(code):
            return None
        if self.kind == "category":
            return self.categories[int(code)]
        if self.kind == "date":
            return self._times.value(code)
        if self.kind == "integer" and float(code).is_integer():
            return self._exact.values.get(code, int(code))
        return float(code)

    def column(self, codes: Vector) -> Any:
        """Codes as an array of the user's own dtype, widened only if the values do not fit it."""
        if self.kind == "date":
            return self._times.column(codes)
        if self.kind != "category":
            return number_array(codes, self.pandas_dtype, self._exact.values)
        if len(codes) and codes.max() < self.known:  # not so if any is missing
            return self._known_array.take(codes.astype(np.intp))
        distinct, places = np.unique(codes, return_inverse=True)
        return self._array([self.value(code) for code in distinct.tolist()]).take(places)

    @cached_property
    def _known_array(self) -> Any:
        return self._array(self.categories[: self.known])

    def _array(self, values: Sequence[Value]) -> Any:
        if self.levels is not None:  # to pandas, a value that is not a level is missing
            places = {level: place for place, level in enumerate(self.levels)}
            codes = [places.get(value, -1) for value in values]
            return pd.Categorical.from_codes(codes, dtype=self.pandas_dtype)
        missing = None if self.none else np.nan
        return typed_array([missing if v is None else v for v in values], self.pandas_dtype)
