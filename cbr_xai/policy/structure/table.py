"""The reference table as the learners see it, and the statistics that they share."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records import Json, Value
from cbr_xai.tables.values import plain

_MOST_DECIMALS = 9


@dataclass(eq=False)
class Column:
    """Numbers, dates as days, or places in ``labels``. NaN is a missing value."""

    name: str
    position: int
    values: Vector
    labels: list[Value] | None = None

    @cached_property
    def present(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def tally(self) -> tuple[Vector, Vector]:
        """The distinct values in order, and how many rows have each."""
        values, counts = np.unique(self.values[self.present], return_counts=True)
        return values, counts.astype(float)

    @property
    def distinct(self) -> int:
        return len(self.tally[0])

    @cached_property
    def decimals(self) -> int | None:
        return decimals_of(self.tally[0])

    def label(self, value: float) -> Value:
        """A value as a stored rule spells it."""
        return float(value) if self.labels is None else self.labels[int(value)]


def read_columns(frame: pd.DataFrame, descriptions: Sequence[Json]) -> list[Column]:
    """The rows are ordered by their hashes, so their order in the table does not matter.

    Copies of a row would pass for evidence. They are dropped, unless all columns have so few
    values that different people do have equal rows.
    """
    hashes = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    size = int(np.clip(STRUCTURE.cells // frame.shape[1], *STRUCTURE.rows))
    places = np.unique(hashes, return_index=True)[1][:size]
    if not (frame.iloc[places[: STRUCTURE.probe_rows]].nunique() > STRUCTURE.varied).any():
        copy = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(dtype=np.uint64)
        places = np.argsort(pd.util.hash_array(hashes + copy), kind="stable")[:size]
    pairs = zip(descriptions, frame.iloc[places].items(), strict=True)
    return [read_column(n, description, cells) for n, (description, (_, cells)) in enumerate(pairs)]


def read_column(position: int, description: Json, cells: pd.Series) -> Column:
    name = description["name"]
    if description["kind"] == "category":
        codes, labels = pd.factorize(cells)
        return Column(name, position, np.where(codes < 0, np.nan, codes), list(map(plain, labels)))
    if description["kind"] == "date":
        form = description.get("date_format")
        dates = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
        cells = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return Column(name, position, cells.to_numpy(dtype=float, na_value=np.nan))


def words(name: str) -> list[str]:
    """The words of a name in snake case, camel case or plain text, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def decimals_of(values: Vector) -> int | None:
    """The decimals to which the values were rounded; None if they were not."""
    with np.errstate(over="ignore"):
        narrow = np.array_equal(values.astype(np.float32), values)
    noise = np.abs(values) * (1.2e-7 if narrow else 1e-13)
    exact = (n for n in range(_MOST_DECIMALS) if (np.abs(values.round(n) - values) <= noise).all())
    return next(exact, None)


def significant(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def enough_evidence(trials: float) -> float:
    """The least -log(p) that a finding needs when so many were tried (Bonferroni's bound)."""
    return math.log(max(trials, 1) / STRUCTURE.chance)


def standardised(series: Matrix) -> Matrix:
    """Each row centred and of length 1, with 0 for gaps: products of two are correlations."""
    with np.errstate(all="ignore"):
        known = np.abs(series) < 1e150
        series = np.where(known, series, 0.0)
        mean = series.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)
        series = (series - mean) * known
        length = np.sqrt(np.einsum("ij,ij->i", series, series))[:, None]
        return np.asarray(series / np.where(length > 1e-9 * np.abs(mean), length, np.inf))
