"""Coded rows as the frame that the model is handed. Every model call pays for this."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.tables.dtypes import named_dtype, typed_array
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.libraries import LIBRARY
from cbr_xai.tables.values import HUGE

try:
    from pandas.api.internals import create_dataframe_from_blocks
except ImportError:  # before pandas 3
    create_dataframe_from_blocks = None

Block = tuple[Any, Indices]  # the values of one column, or a matrix with a row for each of several


class FrameMaker:
    """Converts all the number columns of one dtype in a single step, and all the text columns."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._names = pd.Index([feature.name for feature in features])
        groups: dict[Any, list[int]] = {}
        for place, feature in enumerate(features):
            dtype = feature.pandas_dtype if feature.kind in ("number", "integer") else None
            plain = isinstance(dtype, np.dtype) and dtype.kind in "iuf"
            groups.setdefault(str(dtype) if plain else None, []).append(place)
        others = groups.pop(None, [])
        texts = [p for p in others if features[p].kind == "category" and features[p].dtype == "str"]
        self._others, self._texts = sorted({*others} - {*texts}), np.array(texts, dtype=np.intp)
        self._known = np.array([features[place].known for place in texts], dtype=np.intp)[:, None]
        self._starts = np.cumsum(self._known, axis=0) - self._known
        known = [value for p in texts for value in features[p].categories[: features[p].known]]
        self._words = typed_array(known, named_dtype("str"))
        self._groups = [(np.dtype(dtype), np.array(places)) for dtype, places in groups.items()]

    def __call__(self, rows: Matrix) -> pd.DataFrame:
        frame = self._frame(self._blocks(rows), pd.RangeIndex(len(rows)))
        if library := self._features[0].library:
            frame.attrs[LIBRARY] = library
        return frame

    def _blocks(self, rows: Matrix) -> list[Block]:
        blocks: list[Block] = []
        singly = list(self._others)
        for dtype, places in self._groups:
            codes = rows.T[places]
            with np.errstate(invalid="ignore"):
                values = codes.astype(dtype, order="C", copy=False)
            if dtype.kind != "f":
                fits = ((values == codes) & (np.abs(codes) < HUGE)).all(axis=1)
                if not fits.all():
                    singly += places[~fits].tolist()
                    values, places = values[fits], places[fits]
            if len(places):
                blocks.append((values, places))
        if len(self._texts):
            codes, count = rows.T[self._texts], len(rows)
            fits = (codes < self._known).all(axis=1)  # not so if any is missing or unseen
            singly += self._texts[~fits].tolist()
            words = self._words.take((codes + self._starts)[fits].astype(np.intp).ravel())
            for n, place in enumerate(self._texts[fits][:, None]):
                blocks.append((_as_block(words[n * count : (n + 1) * count]), place))
        for place in singly:
            column = self._features[place].column(rows[:, place])
            blocks.append((_as_block(column), np.array([place])))
        return blocks

    def _frame(self, blocks: list[Block], index: pd.Index) -> pd.DataFrame:
        names = self._names.view()
        if create_dataframe_from_blocks:
            return create_dataframe_from_blocks(blocks, index, names)
        columns = {
            place: pd.Series(column, dtype=column.dtype, copy=False)
            for values, places in blocks
            for place, column in zip(places, values if values.ndim == 2 else [values], strict=True)
        }
        return pd.DataFrame({name: columns[n] for n, name in enumerate(names)}, copy=False)


def _as_block(column: Any) -> Any:
    """pandas keeps numpy arrays and datetimes as matrices, and its other arrays as they are."""
    if type(column) is pd.arrays.NumpyExtensionArray:
        column = column.to_numpy()
    matrix = isinstance(column, np.ndarray | pd.arrays.DatetimeArray)
    return column.reshape(1, -1) if matrix else column
