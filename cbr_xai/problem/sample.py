"""An order of a table's rows that looks random and depends on their content alone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.util import hash_array

from cbr_xai.arrays import Indices
from cbr_xai.records import Json
from cbr_xai.tables.feature import Feature, plain


def content_order(frame: pd.DataFrame, columns: Sequence[Json]) -> Indices:
    """The rows' positions, sorted by a hash of their values.

    Any leading part is a fair sample, and it holds the same rows however the table was sorted or
    saved. Equal rows are numbered first, so that a sample takes its share of them.
    """
    keys = np.zeros(len(frame), dtype=np.uint64)
    for description, (_, column) in zip(columns, frame.items(), strict=True):
        keys = hash_array(keys) + _hashes(column, description)
    repeats = pd.Series(keys).groupby(keys).cumcount().to_numpy(dtype=np.uint64)
    return np.argsort(hash_array(hash_array(keys) + repeats), kind="stable")


def _hashes(column: "pd.Series[float]", description: Json) -> Indices:
    """Numbers count to seven digits, so that the type they are held in makes no difference."""
    if description["kind"] in ("number", "integer"):
        with np.errstate(over="ignore"):
            values = column.to_numpy(dtype=float, na_value=np.nan).astype(np.float32)
        return hash_array(np.nan_to_num(values, nan=np.pi) + np.float32(0))
    codes, distinct = pd.factorize(column)
    known = [plain(value) for value in distinct]
    if description["kind"] == "date":
        known = list(map(Feature(**description).parse, known))
    words = [str(value).removesuffix(".0") for value in [*known, None]]
    hashes: Indices = hash_array(np.array(words, dtype=object))[codes]
    return hashes
