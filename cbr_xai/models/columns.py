"""Handing a model its columns: by name, in its own order, with its own category levels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import InputError, ModelError
from cbr_xai.models.calling import Calling
from cbr_xai.records import Value
from cbr_xai.tables.feature import plain
from cbr_xai.tables.hints import Hints, respelt
from cbr_xai.tables.schema import match_columns


def arranger(hints: Hints, sample: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """A function that turns frames like the sample into the frame that the model was fitted on."""
    if hints.features is None:
        names = order = list(sample.columns)
    else:
        names, spelling = hints.features, respelt(hints.features, sample.columns)
        try:
            found = match_columns(list(spelling.values()), sample.columns)
        except InputError as error:
            raise ModelError(f"the model does not fit the table: {error}") from None
        order = [found[spelling[name]] for name in names]
    levels = {name: pd.Index(values) for name, values in hints.levels.items()}
    right: dict[str, Any] = {}  # the dtype of each column that was last found to have its levels

    def arrange(frame: pd.DataFrame) -> pd.DataFrame:
        if frame.columns.tolist() != order:
            frame = frame[order]
        if names != order:
            frame = frame.set_axis(names, axis=1)
        if not levels:
            return frame
        dtypes = dict(zip(names, frame.dtypes.tolist(), strict=True))
        for name, known in levels.items():
            if dtypes[name] is not right.get(name) and _has(dtypes[name], known):
                right[name] = dtypes[name]
        if stale := [name for name in levels if dtypes[name] is not right.get(name)]:
            frame = frame.set_axis(names, axis=1)  # a frame of its own, to write to
        for name in stale:
            codes = levels[name].get_indexer(frame[name].astype(object))
            frame[name] = pd.Categorical.from_codes(codes, levels[name])
        return frame

    return arrange


def _has(dtype: Any, levels: pd.Index) -> bool:
    """Whether a column has just these levels already, in this order and of this type."""
    own = dtype.categories if isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered else None
    return own is not None and own.dtype == levels.dtype and own.tolist() == levels.tolist()


def arranger_beside_offset(
    hints: Hints, sample: pd.DataFrame, width: int, how: Calling
) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """As ``arranger``, for a model of ``width`` columns. The offset need not be one of them."""
    if hints.features is not None:
        return arranger(hints, sample)
    if how.offset_column in sample.columns and sample.shape[1] > width:
        sample = sample.drop(columns=how.offset_column)
    check_width(width, sample)
    return arranger(hints, sample)


def positions(count: int, prefix: str) -> list[str]:
    """Names for columns that have none."""
    return [f"{prefix}{n}" for n in range(count)]


def distinct_cells(column: Any) -> list[Value]:
    """The different cells of a column, without the missing one."""
    cells = {plain(cell) for cell in pd.unique(np.asarray(column, dtype=object))}
    return [cell for cell in cells if cell is not None]


def check_width(wanted: object, sample: pd.DataFrame) -> None:
    """A model without column names takes the table's columns as they come, so they must tally."""
    if isinstance(wanted, int | np.integer) and wanted and wanted != sample.shape[1]:
        raise ModelError(
            f"the model takes {wanted} unnamed columns, but the table has {sample.shape[1]} "
            f"features ({', '.join(map(str, sample.columns[:12]))}). Give exactly the columns it "
            "was trained on, in that order, and name the target and id columns if there are any."
        )


def numbers(frame: pd.DataFrame) -> Any:
    """A frame as one array of floats, for models that take nothing else."""
    try:
        return frame.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        text = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
        raise ModelError(
            f"the model takes only numbers, but column {text[0]!r} holds something else. "
            "Wrap the model in a function that encodes the raw columns and then calls it."
        ) from None
