"""Follows probe rows through preprocessing to learn where each output column comes from.

Every step known here makes each output from one input alone. So whatever stems from a category
can be read off the real output as a table, and only arithmetic on numbers has to be restated.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.models.fast.encoder import dense
from cbr_xai.models.fast.kinds import Unsupported, kind
from cbr_xai.models.fast.operations import FUNCTIONS, Column, Operation, blank, fill, flag, narrow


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
    if name == "FunctionTransformer" and step.func in FUNCTIONS and not step.kw_args:
        return [column.then(FUNCTIONS[step.func]) for column in columns], step.transform(data)
    if name not in _RULES:
        raise Unsupported
    output = step.transform(data)
    return _RULES[name](step, columns, data, output), output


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


def _scale(step: Any, columns: list[Column], data: Any, output: Any) -> list[Column]:
    """A scaler's arithmetic, rounded as the real step rounds it."""
    steps = [
        (operation, np.broadcast_to(constants, len(columns)))
        for operation, constants in _SCALERS[kind(step)](step)
        if constants is not None
    ]
    if single := is_single(output):
        # Some scalers, in some versions, round their constants too. The real output tells.
        values = dense(data).astype(np.float32)
        for operation, constants in steps:
            operation(values, constants, out=values)
        if not np.array_equal(values, dense(output), equal_nan=True):
            steps = [(operation, constants.astype(np.float32)) for operation, constants in steps]
    for operation, constants in steps:
        columns = [c.then(operation, k) for c, k in zip(columns, constants, strict=True)]
        columns = [column.then(narrow) for column in columns] if single else columns
    return columns


_SCALERS: dict[str, Callable[[Any], list[tuple[Operation, Any]]]] = {
    "StandardScaler": lambda step: [
        (np.subtract, step.mean_ if step.with_mean else None),
        (np.divide, step.scale_),
    ],
    "RobustScaler": lambda step: [(np.subtract, step.center_), (np.divide, step.scale_)],
    "MinMaxScaler": lambda step: [
        (np.multiply, step.scale_),
        (np.add, step.min_),
        *zip((np.maximum, np.minimum), step.feature_range if step.clip else (), strict=False),
    ],
    "MaxAbsScaler": lambda step: [
        (np.divide, step.scale_),
        *([(np.maximum, -1), (np.minimum, 1)] if getattr(step, "clip", False) else []),
    ],
}


def _impute(step: Any, columns: list[Column], _: Any, output: Any) -> list[Column]:
    if isinstance(step.missing_values, Real) and not pd.isna(step.missing_values):
        columns = [column.then(blank, step.missing_values) for column in columns]
    kept = np.flatnonzero(~pd.isna(step.statistics_))  # columns that were empty are dropped
    filled = [columns[n].then(fill, step.statistics_[n]) for n in kept]
    filled = [column.then(narrow) for column in filled] if is_single(output) else filled
    flagged = step.indicator_.features_ if step.add_indicator else []
    return filled + [columns[n].then(flag) for n in flagged]


def _encode(step: Any, columns: list[Column], *_: Any) -> list[Column]:
    if any(column.steps is not None for column in columns):
        raise Unsupported
    widths = [1] * len(columns)
    if kind(step) == "OneHotEncoder":
        widths = step._n_features_outs
    elif kind(step) == "TargetEncoder":
        widths = [len(step.encodings_) // len(columns)] * len(columns)
    return [column for column, width in zip(columns, widths, strict=True) for _ in range(width)]


def _select(step: Any, columns: list[Column], *_: Any) -> list[Column]:
    return [columns[n] for n in step.get_support(indices=True)]


_RULES: dict[str, Callable[[Any, list[Column], Any, Any], list[Column]]] = {
    **dict.fromkeys(_SCALERS, _scale),
    "SimpleImputer": _impute,
    **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder", "TargetEncoder"), _encode),
    **dict.fromkeys(("VarianceThreshold", "SelectKBest", "SelectPercentile"), _select),
}
