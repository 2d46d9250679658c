"""Codes as arrays of the user's own dtypes. A dtype is widened only for values that do not fit."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Vector
from cbr_xai.records import Value
from cbr_xai.tables.values import HUGE


def named_dtype(name: str) -> Any:
    """The dtype of a stored name. Before pandas 3, "str" is numpy's, and text is "object"."""
    dtype = pd.api.types.pandas_dtype(name)
    return np.dtype(object) if isinstance(dtype, np.dtype) and dtype.kind == "U" else dtype


def number_array(codes: Vector, dtype: Any, exact: Mapping[float, Value]) -> Any:
    """``exact`` has the huge integers that some of the codes stand for."""
    nullable = not isinstance(dtype, np.dtype)
    if dtype.kind in "iuO" and (exact or (np.abs(codes) >= HUGE).any()):
        whole = (int(code) if code.is_integer() else code for code in codes.tolist())
        return typed_array([exact.get(c, v) for c, v in zip(codes, whole, strict=True)], dtype)
    if dtype.kind in "iu":
        values = codes[~np.isnan(codes)] if nullable else codes
        with np.errstate(invalid="ignore"):
            if not np.array_equal(values.astype(dtype.type), values):
                return codes.copy()
    return pd.array(codes, dtype=dtype) if nullable else codes.astype(dtype)


def typed_array(values: Sequence[Any], dtype: Any) -> Any:
    """Plain values, among which a missing one is NaN, or None if the column had it so."""
    cells = np.array(values, dtype=object)
    if dtype == np.dtype(object):
        return cells
    if dtype.kind in "iu":
        return _integers(cells, dtype)
    if not isinstance(dtype, np.dtype):
        return pd.array(cells, dtype=dtype)
    return cells if dtype.kind == "b" and pd.isna(cells).any() else cells.astype(dtype)


def _integers(cells: Any, dtype: Any) -> Any:
    """Floats take what the dtype cannot, as in pandas, unless that would lose digits."""
    missing = pd.isna(cells)
    present = cells[~missing].tolist()
    huge = any(abs(value) >= HUGE for value in present)
    if all(isinstance(value, int) for value in present):
        for wanted in (dtype, pd.Int64Dtype(), pd.UInt64Dtype()) if huge else (dtype,):
            with contextlib.suppress(OverflowError):
                numbers = np.array(np.where(missing, 0, cells).tolist(), dtype=_numpy(wanted))
                if not isinstance(wanted, np.dtype):
                    return pd.arrays.IntegerArray(numbers, missing).astype(wanted)
                if not missing.any():
                    return numbers
    return cells if huge and max(map(abs, present)) < 2**64 else cells.astype(float)


def _numpy(dtype: Any) -> Any:
    return getattr(dtype, "numpy_dtype", dtype)


def level_dtype(levels: Sequence[Value], ordered: bool, holding: str | None) -> Any:
    """A pandas category. ``holding`` is the dtype of levels that a record holds as text."""
    if holding is None:
        return pd.CategoricalDtype(levels, ordered)
    dtype = pd.api.types.pandas_dtype(holding)
    if isinstance(dtype, pd.IntervalDtype):
        ends = np.array([str(level)[1:-1].split(", ") for level in levels]).astype(dtype.subtype)
        return pd.CategoricalDtype(pd.IntervalIndex.from_arrays(*ends.T, dtype.closed), ordered)
    times = pd.to_datetime(levels, format="ISO8601", utc=True)
    return pd.CategoricalDtype(times.tz_convert(getattr(dtype, "tz", None)).astype(dtype), ordered)
