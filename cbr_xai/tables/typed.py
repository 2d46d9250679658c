"""Whole columns of raw cells, typed as pandas types a clean file and as the model knows them."""

import datetime as dt
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError, RowError
from cbr_xai.records import Value
from cbr_xai.tables.dtypes import typed_array
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.numbers import DOUBTFUL, UNSETTLED, number_readings, number_style
from cbr_xai.tables.options import read_options
from cbr_xai.tables.spellings import folded
from cbr_xai.tables.table import Cells
from cbr_xai.tables.values import HUGE, MISSING_SPELLINGS, plain

_UNITS = "$€£¥₹% \u00a0"  # "$12" is a number to be corrected, not a category
_PADDED = re.compile(r"\s*0\d+\s*")
DECLARE = " If the column holds categories, declare it as categorical."


@dataclass
class RawColumn:
    """A column of a reference table. Each distinct cell is read once, however often it occurs."""

    name: str
    cells: Cells
    place: Callable[[int], str]

    @cached_property
    def _factors(self) -> tuple[Cells, list[Value]]:
        """The distinct cells, and for each row its position among them."""
        cells = self.cells.astype(object)
        try:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        except TypeError:
            row = next(n for n, cell in enumerate(cells) if not pd.api.types.is_hashable(cell))
            raise InputError(
                f"{self.place(row)}: column {self.name!r} holds a {type(cells[row]).__name__}. "
                "Give each value a column of its own."
            ) from None
        return codes, [plain(cell) for cell in distinct]

    @cached_property
    def _present(self) -> list[Value]:
        return [cell for cell in self._factors[1] if folded(cell) not in MISSING_SPELLINGS]

    @cached_property
    def _clean(self) -> Cells | None:
        """Text that is all plain numbers and blanks, converted without a loop in Python."""
        if self.cells.dtype.kind != "T":
            return None
        blank = self.cells == ""
        cells = self.cells.copy()
        cells[blank] = "nan"
        for dtype in (np.int64, np.float64):
            try:
                numbers = cells.astype(dtype)
            except (ValueError, OverflowError):
                continue
            odd = np.strings.find(cells, "_") >= 0  # Python reads 1_000
            if dtype is np.float64:
                odd |= np.abs(numbers) >= HUGE
            return None if odd.any() else numbers
        return None

    @cached_property
    def style(self) -> str:
        """The decimal mark that the user named or the cells prove, if any."""
        if named := read_options().decimal:
            return named
        if self._clean is not None and number_style(self.cells[:100]):
            return "."
        if self._clean is not None and self._clean.dtype.kind == "i":
            return ""
        style = number_style(self._factors[1])
        # A column that has 729 beside 1.169 and 5.951 may well be setting thousands apart.
        bare = (isinstance(c, str) and len(c) in (2, 3) and c.isdigit() for c in self._factors[1])
        return style or (DOUBTFUL if any(bare) else "")

    def distinct(self) -> set[Value]:
        """The different cells. Lists and other nested values are refused."""
        return set(self._factors[1])

    def convert(self, read: Callable[[Any], Any], remedy: str = "") -> Cells:
        """Every cell through ``read``; a refusal names the first row that it concerns."""
        codes, distinct = self._factors
        values = np.empty(len(distinct), dtype=object)
        for n, cell in enumerate(distinct):
            try:
                values[n] = read(cell)
            except RowError as error:
                row = int(np.argmax(codes == n))
                raise InputError(f"{self.place(row)}: {error}{remedy}") from None
        return values[codes]

    def as_known(self, categories: Sequence[Value]) -> pd.Series:
        """The column in the spelling and type of the model's own categories."""
        feature = Feature(self.name, "category", "object")
        feature.learn([*map(plain, categories), None])  # an "NA" that it lacks was missing to it
        return _series(self.convert(feature.parse))

    def as_numbers(self, otherwise: str, remedy: str = "") -> pd.Series:
        """The column as numbers. ``otherwise`` is its style if its own cells prove none."""
        if self._is_boolean():
            return self.as_known([True, False])
        style = self.style or otherwise
        if self._clean is not None and (style in (".", UNSETTLED) or not self._has_points()):
            return pd.Series(self._clean)
        feature = Feature(self.name, "number", "object")
        values = self.convert(lambda cell: feature.parse(cell, style), remedy)
        numbers = values.astype(float)
        if (np.abs(numbers) >= HUGE).any() and _are_long_integers(values):
            exact = [np.nan if value is None else int(value) for value in values]
            unsigned = np.nanmin(numbers) >= 0 and np.nanmax(numbers) >= 2**63
            return pd.Series(typed_array(exact, np.dtype(np.uint64 if unsigned else np.int64)))
        whole = np.array_equal(numbers, numbers.round()) and np.abs(numbers).max() < 2**63
        written = (cell for cell in self._present if isinstance(cell, str))
        decimals = style in (".", ",") and any(style in cell for cell in written)
        return pd.Series(numbers.astype(np.int64) if whole and not decimals else numbers)

    def as_found(self, otherwise: str, categorical: bool, codes: bool = True) -> pd.Series:
        """The column when the model says nothing of it. Mostly numbers means a number column.

        Without ``codes``, digits with leading zeros are numbers like any other.
        """
        if codes and (code := self._padded_code()) is not None:
            if categorical:
                return _series(self.convert(Feature(self.name, "category", "str").parse))
            raise InputError(
                f"{self.place(code)}: column {self.name!r}: {self.cells[code]!r} could be a code "
                "or a number, and the model does not say. If the model takes it as text, declare "
                "the column as categorical. Otherwise save it without leading zeros."
            )
        if self._is_boolean() or self._clean is not None:
            return self.as_numbers(otherwise)
        places, distinct = self._factors
        counts = np.bincount(places)
        present = np.array([folded(cell) not in MISSING_SPELLINGS for cell in distinct])
        numeric = np.array([_is_number(cell, "" if categorical else _UNITS) for cell in distinct])
        numbers, texts = counts[present & numeric].sum(), counts[present & ~numeric].sum()
        if not texts or (numbers >= texts and not categorical):
            return self.as_numbers(otherwise, "" if categorical else DECLARE)
        series = _series(self.convert(Feature(self.name, "category", "str").parse))
        return self._with_midnights(series)

    def _has_points(self) -> bool:
        return bool((np.strings.find(self.cells, ".") >= 0).any())

    def _padded_code(self) -> int | None:
        """The first row with a leading zero, in a column of nothing but digits."""
        if self.cells.dtype.kind == "T":
            padded = np.strings.startswith(self.cells, "0") & np.strings.isdigit(self.cells)
            if not (padded & (self.cells != "0")).any():
                return None
        if not all(str(cell).strip().isdigit() for cell in self._present):
            return None
        rows = (n for n, c in enumerate(self.cells) if isinstance(c, str) and _PADDED.fullmatch(c))
        return next(rows, None)

    def _with_midnights(self, series: pd.Series) -> pd.Series:
        """A workbook's dates and times as a text file shows them, all in one format."""
        if self.cells.dtype == object and any(isinstance(c, dt.datetime) for c in self.cells):
            dates = pd.to_datetime(series, format="ISO8601", errors="coerce")
            return dates.astype(str).where(dates.notna(), series)
        return series

    def _is_boolean(self) -> bool:
        if self._clean is not None or not self._present:
            return False
        return all(folded(cell) in ("true", "false") for cell in self._present)


def _is_number(cell: Value, units: str) -> bool:
    return not isinstance(cell, str) or bool(number_readings(cell.strip(units)))


def _are_long_integers(values: Cells) -> bool:
    """Whether all are whole, and the huge ones were written with all their digits."""
    written = (value for value in values if value is not None and not isinstance(value, int))
    return all(value.is_integer() and abs(value) < HUGE for value in written)


def _series(values: Cells) -> pd.Series:
    """Values with the dtype that pandas gives them in a file, where missing is NaN."""
    missing = pd.isna(values)
    values[missing] = np.nan
    whole = missing.any() and pd.api.types.infer_dtype(values, skipna=True) == "integer"
    if whole and np.abs(values[~missing]).max() >= HUGE:
        return pd.Series(typed_array(values.tolist(), np.dtype(np.int64)))
    return pd.Series(values).infer_objects()
