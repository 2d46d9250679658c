"""Whatever a user passes as data, as a table or a typed frame."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError
from cbr_xai.tables.files import file_name, read_file
from cbr_xai.tables.libraries import to_pandas
from cbr_xai.tables.spellings import folded
from cbr_xai.tables.table import Table, from_records, title


def load(
    data: Any, wanted: Collection[str], order: Sequence[str] | None = None
) -> tuple[str, Table | pd.DataFrame]:
    """The origin and contents. ``wanted`` finds a header; ``order`` names an array's columns."""
    origin = ""
    if isinstance(data, str | os.PathLike):
        origin, data = file_name(data), read_file(data, wanted)
    elif isinstance(data, np.ndarray):
        data = _from_array(np.atleast_2d(data), order)
    elif isinstance(data, pd.Series):
        names = [str(label) for label in data.index.tolist()]
        data = Table("", names, data.to_numpy(dtype=object)[None, :], [1])
    elif hasattr(data, "tocsr"):
        raise InputError(
            f"a sparse matrix ({type(data).__name__}) is not read, since to some models its empty "
            "cells are 0 and to others missing. Pass matrix.toarray(), or the raw table together "
            "with the pipeline that encodes it."
        )
    elif isinstance(data, Mapping):
        data = from_records("", [(1, data)])
    elif not isinstance(data, pd.DataFrame):
        data = _from_other(data)
    if isinstance(data, Table):
        origin, count = data.origin, len(data.lines)
    else:
        data, count = _with_index(data, wanted), len(data)
    if not count:
        raise InputError(f"{title(origin)} has no rows. It needs at least one.")
    return origin, data


def load_cells(data: Any, wanted: Collection[str], order: Sequence[str] | None = None) -> Table:
    """The same, for readers that go through the cells one by one."""
    origin, loaded = load(data, wanted, order)
    if isinstance(loaded, Table):
        return loaded
    names = [str(label) for label in loaded.columns.tolist()]
    # One row of mixed types is far quicker to take whole. A row of numbers would become floats.
    if len(loaded) == 1 and (row := loaded.iloc[0]).dtype == object:
        return Table(origin, names, row.to_numpy()[None, :], [1])
    return Table(origin, names, loaded.to_numpy(dtype=object), range(1, len(loaded) + 1))


def _from_other(data: Any) -> Table | pd.DataFrame:
    if not isinstance(data, list | tuple) and (frame := to_pandas(data)) is not None:
        return frame
    if not isinstance(data, Iterable):
        raise InputError(
            f"a {type(data).__name__} is not a table. Pass a file name, a DataFrame or a dict."
        )
    return from_records("", enumerate(data, 1))


def _from_array(array: Any, order: Sequence[str] | None) -> Table | pd.DataFrame:
    names = list(order or (f"x{n}" for n in range(array.shape[1])))
    if array.shape[1:] != (len(names),):
        raise InputError(
            f"the array has the shape {array.shape}, but rows of {len(names)} values are needed. "
            "Pass only the features, in the model's order, or pass a DataFrame."
        )
    if array.dtype.kind in "OUT":
        return Table("", names, array.astype(object), range(1, len(array) + 1))
    return pd.DataFrame(array, columns=names)


def _with_index(frame: pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """An id is often the index and not a column."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    levels = [name for name in levels if folded(name) in map(folded, wanted)]
    return frame.reset_index(levels) if levels else frame
