"""The columns of a problem, and the one coded matrix that stands for users' rows inside."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Instance, Json
from cbr_xai.tables.distance import differs, distances, gaps
from cbr_xai.tables.feature import Feature, Kind
from cbr_xai.tables.frames import FrameMaker
from cbr_xai.tables.spellings import folded
from cbr_xai.tables.values import HUGE, plain


def describe_column(name: str, column: pd.Series, categorical: bool = False) -> Json:
    """The stored description of a column, from its dtype and contents."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = [plain(level) for level in column.cat.categories]
        order = {"ordered": True} if column.cat.ordered else {}
        described = {"name": name, "kind": "category", "dtype": "category", "levels": levels}
        held = column.cat.categories.dtype
        bins = isinstance(held, pd.IntervalDtype) and held.subtype.kind in "iuf"
        return described | order | ({"level_type": str(held)} if bins or held.kind == "M" else {})
    contents = pd.api.types.infer_dtype(column, skipna=True)
    dtype = str(column.dtype)
    kind: Kind = "category"
    if contents in ("datetime64", "datetime", "date"):
        days = contents == "date" and not any(isinstance(c, dt.datetime) for c in column.dropna())
        kind, dtype = "date", dtype if days else _time_dtype(name, column)
    elif not categorical and contents in ("integer", "floating", "mixed-integer-float", "decimal"):
        numbers = column.dropna().to_numpy(dtype=float)
        kind = "integer" if len(numbers) and np.array_equal(numbers, numbers.round()) else "number"
        if column.dtype.kind == "O":
            huge = kind == "integer" and np.abs(numbers).max() >= HUGE
            dtype = "object" if huge else "float64"
    elif dtype == "object" and column[column.isna()].head(1).tolist() == [None]:
        return {"name": name, "kind": kind, "dtype": dtype, "none": True}
    return {"name": name, "kind": kind, "dtype": dtype}


def _time_dtype(name: str, column: pd.Series) -> str:
    """Times that are Python objects become a datetime column in their own time zone."""
    try:
        dtype = column.dtype
        if dtype.kind == "O":
            zones = {str(getattr(cell, "tzinfo", None)) for cell in column.dropna()}
            (zone,) = zones
            return str(pd.api.types.pandas_dtype(f"datetime64[us, {zone}]".replace(", None", "")))
        return str(pd.api.types.pandas_dtype(str(dtype)))
    except (TypeError, ValueError):
        raise InputError(
            f"column {name!r} has several time zones, or one without a name. Convert it to one, "
            'as with pd.to_datetime(column, utc=True).dt.tz_convert("Europe/Oslo").'
        ) from None


def match_columns(wanted: Sequence[str], given: Collection[Any]) -> dict[str, Any]:
    """For each wanted name, the given column that spells it, whatever its case and spaces."""
    exact = {str(column): column for column in given}
    loose: dict[str, list[Any]] = {}
    for column in given:
        loose.setdefault(folded(column), []).append(column)
    found, asked = {}, set(wanted)
    for name in wanted:
        spellings = [
            c for c in loose.get(folded(name), []) if str(c) == name or str(c) not in asked
        ]
        if len(spellings) == 1:
            found[name] = spellings[0]
        elif sum(str(column) == name for column in spellings) == 1:
            found[name] = exact[name]
        elif spellings:
            raise InputError(f"column {name!r} appears {len(spellings)} times. Keep one.")
    if absent := [name for name in wanted if name not in found]:
        taken = set(found.values())
        spare = [column for column in given if column not in taken]
        names = ", ".join(map(repr, absent[:8])) + (" and others" if len(absent) > 8 else "")
        hint = f" {suggest(absent[0], spare)}" if spare else ""
        raise InputError(f"no column {names}. Add or rename it; its cells may be empty.{hint}")
    return found


class Schema:
    """The features, with the ranges and categories of the rows it was learnt from."""

    def __init__(self, columns: Sequence[Json], rows: Sequence[Instance]) -> None:
        self.columns = list(columns)
        self.features = [Feature(**column) for column in columns]
        self.names = [feature.name for feature in self.features]
        self._positions = {name: position for position, name in enumerate(self.names)}
        coded = [feature.learn([row[feature.name] for row in rows]) for feature in self.features]
        self.rows: Matrix = np.column_stack(coded)
        self.categorical: Mask = np.array([f.kind == "category" for f in self.features])
        self.low: Vector = np.array([feature.low for feature in self.features])
        self.high: Vector = np.array([feature.high for feature in self.features])
        varies = ~self.categorical & (self.high > self.low)
        self.span: Vector = np.where(varies, self.high - self.low, 1.0)
        self.ticks: Vector = 10.0 ** np.array([feature.decimals for feature in self.features])

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, categorical: Collection[str] = ()) -> "Schema":
        """The schema of a whole frame; ``categorical`` names number columns that hold codes."""
        columns = [describe_column(str(n), frame[n], str(n) in categorical) for n in frame]
        return cls(columns, instances(frame, columns))

    def __len__(self) -> int:
        return len(self.features)

    def position(self, name: str) -> int:
        """Where a feature stands; an unknown name is an error that offers the nearest."""
        if isinstance(name, str) and name in self._positions:
            return self._positions[name]
        loose = [n for n, known in enumerate(self.names) if folded(known) == folded(name)]
        if len(loose) != 1:
            raise InputError(f"there is no feature {name!r}. {suggest(name, self.names)}")
        return loose[0]

    def parse(self, row: Mapping[Any, Any]) -> Instance:
        """A user's row as an instance: columns matched by name, values checked."""
        if not all(name in row for name in self.names):
            row = {name: row[key] for name, key in match_columns(self.names, row.keys()).items()}
        return {feature.name: feature.parse(row[feature.name]) for feature in self.features}

    def encode(self, rows: Sequence[Instance]) -> Matrix:
        """Instances as coded rows."""
        coded = [[feature.code(row[feature.name]) for feature in self.features] for row in rows]
        return np.array(coded, dtype=float).reshape(len(rows), len(self))

    def decode(self, rows: Matrix) -> pd.DataFrame:
        """Coded rows as a frame with the user's names and dtypes."""
        return self._frames(rows)

    @cached_property
    def _frames(self) -> FrameMaker:
        return FrameMaker(self.features)

    def snap(self, rows: Matrix) -> Matrix:
        """Rows rounded to each column's precision."""
        return np.rint(rows * self.ticks) / self.ticks + 0.0

    @cached_property
    def held(self) -> Vector:
        """Every code that some row has, as advice would round it, in order."""
        return np.unique(self.snap(self.rows))

    def changes(self, x: Vector, row: Vector) -> Instance:
        """The values in which a coded row differs from ``x``."""
        differing = np.flatnonzero(differs(x, row)).tolist()
        return {self.names[n]: self.features[n].value(row[n]) for n in differing}

    def gaps(self, x: Vector | Matrix, rows: Matrix) -> Matrix:
        """Per feature: |change| / range; 1 for another category, or a value on one side only."""
        return gaps(x, rows, self.span, self.categorical)

    def distance(self, x: Vector | Matrix, rows: Matrix) -> Vector:
        """The sum of the gaps. Divided by the number of features, it is Gower's distance."""
        return distances(x, rows, self.span, self.categorical)


def instances(frame: pd.DataFrame, columns: Sequence[Json]) -> list[Instance]:
    """The rows of a typed frame as instances."""
    cells = []
    for description, (_, column) in zip(columns, frame.items(), strict=True):
        narrow = column.dtype == np.float32  # tolist() would print 0.1 as 0.10000000149
        read = plain if description["kind"] == "category" else Feature(**description).parse
        cells.append(list(map(read, column.to_numpy() if narrow else column.tolist())))
    names = [description["name"] for description in columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]
