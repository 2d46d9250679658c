"""One column: how its values are read, coded as numbers, and given back."""

import datetime as dt
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from cbr_xai.errors import RowError
from cbr_xai.problem.arrays import Vector
from cbr_xai.records import Value

Kind = Literal["number", "integer", "category", "date"]

MISSING_SPELLINGS = frozenset({"", "?", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat"})
TRUTH_SPELLINGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = 86_400
_ADVICE_DIGITS = 4  # advice is never finer than this many digits of the column's range


def plain(value: Any) -> Value:
    """A cell as a JSON value: numpy scalars unwrapped, every kind of missing as None."""
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.float32 | np.float16):
        value = float(str(value))
    elif isinstance(value, np.datetime64):
        return plain(pd.Timestamp(value))
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, dt.datetime):
        if value.tzinfo is not None:
            value = value.astimezone(dt.UTC).replace(tzinfo=None)
        return str(value.isoformat().removesuffix("T00:00:00"))
    return value if isinstance(value, str | int) else str(value)


def folded(text: object) -> str:
    """A name or category without its letter case and stray spaces."""
    return " ".join(str(text).split()).casefold()


@dataclass
class Feature:
    """A column. The first five fields are stored; the rest is learnt from the reference rows.

    Numbers are coded as themselves, dates as days since 1970, categories as their position in
    ``categories``, and a missing value as NaN. Nothing learnt from rows is stored, so an erased
    person's values cannot survive here.
    """

    name: str
    kind: Kind
    dtype: str  # the pandas dtype that the model is handed; booleans are categories
    levels: list[Value] | None = None  # the categories of a pandas "category" dtype, in order
    date_format: str | None = None  # set if the model is handed its dates as text
    categories: list[Value] = field(default_factory=list, repr=False)
    known: int = 0  # categories[:known] were seen, commonest first; the rest came with queries
    low: float = 0.0
    high: float = 0.0
    decimals: int = 0
    has_missing: bool = False

    def learn(self, values: Sequence[Value]) -> Vector:
        """Take the categories, range and precision from reference values, and code them."""
        if self.kind == "category":
            counts = Counter(value for value in values if value is not None)
            self.categories = sorted(counts, key=lambda value: (-counts[value], str(value)))
            self.known = len(self.categories)
            for cache in ("_codes", "_spellings"):
                self.__dict__.pop(cache, None)
        codes = self.encode(values)
        seen = codes[~np.isnan(codes)]
        self.has_missing = len(seen) < len(codes)
        if len(seen):
            self.low, self.high = float(seen.min()), float(seen.max())
        if self.kind == "number" and self.high > self.low:
            finest = max(0, _ADVICE_DIGITS - math.floor(math.log10(self.high - self.low)))
            exact = (n for n in range(finest) if np.array_equal(seen.round(n), seen))
            self.decimals = next(exact, finest)
        return codes

    @cached_property
    def _codes(self) -> dict[Value, float]:
        return {None: math.nan} | {value: float(n) for n, value in enumerate(self.categories)}

    @cached_property
    def _spellings(self) -> dict[str, Value]:
        """Other ways to write the known categories; a spelling that fits two is left out."""
        known = self.categories[: self.known]
        counts = Counter(map(folded, known))
        spellings = {folded(value): value for value in known if counts[folded(value)] == 1}
        return (TRUTH_SPELLINGS if self._boolean else {}) | spellings

    @property
    def _boolean(self) -> bool:
        return self.known > 0 and isinstance(self.categories[0], bool)

    def parse(self, cell: Any) -> Value:
        """The value that a user's cell stands for."""
        value = plain(cell)
        if value is None:
            return None
        if self.kind == "category":
            return self._parse_category(value)
        if isinstance(value, str) and folded(value) in MISSING_SPELLINGS:
            return None
        return self._parse_date(value) if self.kind == "date" else self._parse_number(value)

    def _parse_category(self, value: str | float) -> Value:
        if (code := self._codes.get(value, math.inf)) < self.known:
            return self.categories[int(code)]
        text = folded(value)
        if text in self._spellings:
            return self._spellings[text]
        if text in ("", "?"):
            return None
        if self.known and isinstance(self.categories[0], str):
            return str(value).strip()
        if text in MISSING_SPELLINGS:
            return None
        if self._boolean:
            raise self._refusal(value, "true or false")
        return self._parse_number(value) if self.known else value

    def _parse_number(self, value: str | float) -> int | float:
        if isinstance(value, str) and not _NUMBER.fullmatch(value.strip()):
            raise self._refusal(value, "a number")
        number = float(value)
        if not math.isfinite(number):
            raise self._refusal(value, "a finite number")
        return int(number) if self.kind != "number" and number.is_integer() else number + 0.0

    def _parse_date(self, value: str | float) -> Value:
        text = str(value).strip()
        try:
            return plain(dt.datetime.fromisoformat(text))
        except ValueError:
            try:
                return plain(dt.datetime.strptime(text, self.date_format or "%Y/%m/%d"))
            except ValueError:
                raise self._refusal(value, "a date such as 2024-01-31") from None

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
                self._codes[value] = float(len(self.categories))
                self.categories.append(value)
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
            return pd.Categorical.from_codes(np.append(places, -1)[positions], self.levels)
        values = np.array([*self.categories, np.nan], dtype=object)[positions]
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if isinstance(dtype, np.dtype) and dtype.kind in "biu" and missing.any():
            dtype = np.dtype(object if dtype.kind == "b" else float)
        return pd.Series(values, dtype=dtype, copy=False)
