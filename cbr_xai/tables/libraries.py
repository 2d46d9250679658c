"""Frames of other libraries, such as polars and PyArrow, by way of narwhals."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.tables.dtypes import typed_array

LIBRARY = "library"  # the key in a pandas frame's ``attrs`` that says whose frame it stands for


def to_pandas(data: Any) -> pd.DataFrame | None:
    """Any frame that narwhals knows, with every value intact; otherwise None."""
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    converted = pd.DataFrame({column.name: _column(column) for column in frame.iter_columns()})
    if frame.implementation.is_polars():
        converted.attrs[LIBRARY] = "polars"
    return converted


def _column(column: Any) -> pd.Series:
    import narwhals as nw

    dtype = column.dtype
    if dtype.is_integer() and column.null_count():
        cells = [np.nan if cell is None else cell for cell in column.to_list()]
        return pd.Series(typed_array(cells, np.dtype(str(dtype).lower().replace("128", "64"))))
    if dtype.is_integer() or dtype.is_float():
        return pd.Series(column.to_numpy())
    if isinstance(dtype, nw.Datetime):
        unit, zone = "ms" if dtype.time_unit == "s" else dtype.time_unit, dtype.time_zone
        times = pd.Series(np.array(column.dt.timestamp(unit).to_list(), dtype=f"M8[{unit}]"))
        return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(column.to_list(), dtype.categories, ordered=True))
    return pd.Series(column.to_list(), dtype="category" if dtype == nw.Categorical else None)


def in_own_library(function: Callable[[Any], Any], sample: pd.DataFrame) -> Callable[[Any], Any]:
    """A function of pandas frames, which hands on polars frames if the reference table was one.

    A function that fails on the sample as polars was written for pandas, and stays as it is.
    """

    def on_polars(frame: pd.DataFrame) -> Any:
        answer = function(_to_polars(frame))
        return answer.to_numpy() if type(answer).__module__.startswith("polars") else answer

    if sample.attrs.get(LIBRARY) == "polars":
        with contextlib.suppress(Exception):
            on_polars(sample)
            return on_polars
    return function


def _to_polars(frame: pd.DataFrame) -> Any:
    import narwhals as nw

    def series(name: str, column: pd.Series) -> Any:
        if zone := getattr(column.dtype, "tz", None):
            return series(name, column.dt.tz_convert(None)).dt.convert_time_zone(str(zone))
        if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
            values = column.to_numpy()
            made = nw.new_series(name, values, backend="polars")
            floats = values.dtype.kind == "f"
            return made.scatter(np.flatnonzero(np.isnan(values)).tolist(), None) if floats else made
        cells = column.to_numpy(dtype=object, na_value=None).tolist()
        dtype: Any = nw.String if isinstance(column.dtype, pd.StringDtype) else None
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories.tolist()
            dtype = nw.Enum(levels) if column.cat.ordered else nw.Categorical
        return nw.new_series(name, cells, dtype, backend="polars")

    first, *others = (series(name, column) for name, column in frame.items())
    return first.to_frame().with_columns(*others).to_native()
