"""Whole columns of raw cells, typed as pandas types a clean file and as the model knows them."""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError, RowError
from cbr_xai.records import Value
from cbr_xai.tables.dates import date_readings, date_style
from cbr_xai.tables.feature import MISSING_SPELLINGS, Feature, folded, plain
from cbr_xai.tables.numbers import DOUBTFUL, number_readings, number_style
from cbr_xai.tables.table import Cells

_UNITS = "$€£¥₹% \u00a0"  # "$12" is a number to be corrected, not a category
_DECLARE = " If the column holds categories, declare it as categorical."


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
            odd = np.isinf(numbers) | (np.strings.find(cells, "_") >= 0)  # Python reads 1_000
            return None if odd.any() else numbers
        return None

    @cached_property
    def style(self) -> str:
        """The decimal mark that the cells prove, if any."""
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

    def as_numbers(self, commas: bool, remedy: str = "") -> pd.Series:
        """The column as numbers. ``commas`` says that the table has decimal commas somewhere."""
        if self._is_boolean():
            return self.as_known([True, False])
        style = self.style or (DOUBTFUL if commas else "")
        if self._clean is not None and style != DOUBTFUL:
            return pd.Series(self._clean)
        feature = Feature(self.name, "number", "float64")
        numbers = self.convert(lambda cell: feature.parse(cell, style), remedy).astype(float)
        whole = np.array_equal(numbers, numbers.round()) and np.abs(numbers).max() < 2**63
        written = (cell for cell in self._present if isinstance(cell, str))
        decimals = style in (".", ",") and any(style in cell for cell in written)
        return pd.Series(numbers.astype(np.int64) if whole and not decimals else numbers)

    def as_found(self, commas: bool, categorical: bool) -> pd.Series:
        """The column when the model says nothing of it. Mostly numbers means a number column."""
        if self._is_boolean() or self._clean is not None:
            return self.as_numbers(commas)
        codes, distinct = self._factors
        counts = np.bincount(codes)
        present = np.array([folded(cell) not in MISSING_SPELLINGS for cell in distinct])
        numeric = np.array([_is_number(cell, "" if categorical else _UNITS) for cell in distinct])
        numbers, texts = counts[present & numeric].sum(), counts[present & ~numeric].sum()
        if not texts or (numbers >= texts and not categorical):
            return self.as_numbers(commas, "" if categorical else _DECLARE)
        series = _series(self.convert(Feature(self.name, "category", "str").parse))
        return self._with_midnights(series)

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


def _series(values: Cells) -> pd.Series:
    """Values with the dtype that pandas gives them in a file, where missing is NaN."""
    values[pd.isna(values)] = np.nan
    return pd.Series(values).infer_objects()


def text_dates(
    name: str, column: pd.Series, place: Callable[[int], str]
) -> tuple[pd.Series, str | None]:
    """A text column that is mostly dates, all put in the first one's format, and that format."""
    sample = [cell for cell in column.dropna().head(20) if isinstance(cell, str)]
    dates = [cell.strip() for cell in sample if date_readings(cell.strip())]
    if 2 * len(dates) <= len(sample):
        return column, None
    formats = list(date_readings(dates[0]))
    style = "" if formats[0].startswith("%Y") else date_style(column.unique())
    formats = [form for form in formats if form.startswith(style)] or formats
    odd = np.ones(len(column), dtype=bool)
    if len(formats) == 1:
        odd = pd.to_datetime(column, format=formats[0], errors="coerce", utc=True).isna().to_numpy()
    rows = np.flatnonzero(odd & column.notna().to_numpy())
    if len(rows):
        feature = Feature(name, "date", "str")

        def rewrite(cell: Value) -> str | float:
            date = feature.parse(cell, style)
            return np.nan if date is None else pd.Timestamp(date, tz="UTC").strftime(formats[0])

        others = RawColumn(name, column.iloc[rows].to_numpy(object), lambda n: place(rows[n]))
        column = column.copy()
        column.iloc[rows] = others.convert(rewrite, _DECLARE)
    return column, formats[0]
