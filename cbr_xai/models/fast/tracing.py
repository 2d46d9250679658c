"""Follows probe rows through preprocessing to learn where each output column comes from.

Every step known here makes each output from one input alone. So whatever stems from a category
can be read off the real output as a table, and only arithmetic on numbers has to be restated.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.models.fast.kinds import Unsupported, kind

Operation = Callable[..., Any]  # called as operation(values, constants, out=values)


class Column(NamedTuple):
    """An output column: its feature, and for a number the arithmetic done to it."""

    feature: int
    steps: tuple[tuple[Operation, float], ...] | None  # None for a category

    def then(self, operation: Operation, constant: Any = 0.0) -> "Column":
        """This column after one more operation."""
        if self.steps is None:
            return self
        return Column(self.feature, (*self.steps, (operation, float(constant))))


def fill(values: Matrix, constants: Matrix, out: Matrix) -> None:
    """Replace missing values."""
    np.copyto(out, constants, where=np.isnan(values))


def flag(values: Matrix, _: Matrix, out: Matrix) -> None:
    """1 where a value is missing, else 0."""
    out[:] = np.isnan(values)


def narrow(values: Matrix, _: Matrix, out: Matrix) -> None:
    """Round to single precision."""
    out[:] = values.astype(np.float32)


def trace(step: Any, columns: list[Column], data: Any) -> tuple[list[Column], Any]:
    """The columns after a fitted step, and the step's real output for ``data``."""
    name = kind(step)
    if step is None or isinstance(step, str) or (name == "FunctionTransformer" and not step.func):
        return columns, data  # the spellings of "passthrough"
    if name == "Pipeline":
        for _, inner in step.steps:
            columns, data = trace(inner, columns, data)
        return columns, data
    if name == "ColumnTransformer":
        return _side_by_side(step, columns, data), step.transform(data)
    if name not in _RULES:
        raise Unsupported
    output = step.transform(data)
    return _RULES[name](step, columns, is_single(output)), output


def is_single(data: Any) -> bool:
    """Whether a frame, array or sparse matrix is all float32."""
    dtypes = data.dtypes if isinstance(data, pd.DataFrame) else [data.dtype]
    return all(dtype == np.float32 for dtype in dtypes)


def _side_by_side(step: Any, columns: list[Column], data: Any) -> list[Column]:
    if step.transformer_weights:
        raise Unsupported
    traced = []
    for name, inner, _ in step.transformers_:
        places = step._transformer_to_input_indices[name]
        if inner == "drop" or not len(places):
            continue
        part = data.iloc[:, places] if isinstance(data, pd.DataFrame) else data[:, places]
        traced += trace(inner, [columns[n] for n in places], part)[0]
    return traced


def _arithmetic(columns: list[Column], single: bool, *steps: tuple[Operation, Any]) -> list[Column]:
    """Apply each operation whose constants are not None, rounding as the real step does."""
    for operation, constants in steps:
        if constants is not None:
            constants = np.broadcast_to(constants, len(columns))
            constants = constants.astype(np.float32) if single else constants
            columns = [c.then(operation, k) for c, k in zip(columns, constants, strict=True)]
            columns = [column.then(narrow) for column in columns] if single else columns
    return columns


def _standard(step: Any, columns: list[Column], single: bool) -> list[Column]:
    mean = step.mean_ if step.with_mean else None
    return _arithmetic(columns, single, (np.subtract, mean), (np.divide, step.scale_))


def _robust(step: Any, columns: list[Column], single: bool) -> list[Column]:
    return _arithmetic(columns, single, (np.subtract, step.center_), (np.divide, step.scale_))


def _min_max(step: Any, columns: list[Column], single: bool) -> list[Column]:
    low, high = step.feature_range if step.clip else (None, None)
    scaled = _arithmetic(columns, single, (np.multiply, step.scale_), (np.add, step.min_))
    return _arithmetic(scaled, single, (np.maximum, low), (np.minimum, high))


def _max_abs(step: Any, columns: list[Column], single: bool) -> list[Column]:
    return _arithmetic(columns, single, (np.divide, step.scale_))


def _impute(step: Any, columns: list[Column], single: bool) -> list[Column]:
    if not pd.isna(step.missing_values):
        raise Unsupported
    kept = np.flatnonzero(~pd.isna(step.statistics_))  # columns that were empty are dropped
    filled = [columns[n].then(fill, step.statistics_[n]) for n in kept]
    filled = [column.then(narrow) for column in filled] if single else filled
    flagged = step.indicator_.features_ if step.add_indicator else []
    return filled + [columns[n].then(flag) for n in flagged]


def _encode(step: Any, columns: list[Column], _: bool) -> list[Column]:
    if any(column.steps is not None for column in columns):
        raise Unsupported
    widths = [1] * len(columns)
    if kind(step) == "OneHotEncoder":
        widths = step._n_features_outs
    elif kind(step) == "TargetEncoder":
        widths = [len(step.encodings_) // len(columns)] * len(columns)
    return [column for column, width in zip(columns, widths, strict=True) for _ in range(width)]


def _select(step: Any, columns: list[Column], _: bool) -> list[Column]:
    return [columns[n] for n in step.get_support(indices=True)]


_RULES: dict[str, Callable[[Any, list[Column], bool], list[Column]]] = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "SimpleImputer": _impute,
    **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"), _encode),
    **dict.fromkeys(("VarianceThreshold", "SelectKBest", "SelectPercentile"), _select),
}
