"""How a model must be called, where the saved model no longer says so."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from cbr_xai.arrays import Vector
from cbr_xai.errors import InputError, ModelError, suggest
from cbr_xai.records import Json

NONE = "none"  # the user's answer that the model has no such thing


@dataclass(frozen=True)
class Calling:
    """What the user has said. A field is None until they say something about it."""

    missing: float | str | None = None  # the number, or CatBoost's category, that meant "missing"
    sparse: bool | None = None  # whether it was trained on a sparse matrix, which omits zeros
    offset: str | None = None  # "COLUMN" or "log(COLUMN)", added to the raw score
    rounds: str | None = None  # "best" or "all", for a booster that was stopped early

    @classmethod
    def of(cls, given: Mapping[str, Any] | None) -> Self:
        """The checked options, from the user's mapping or from a spec."""
        names = [field.name for field in fields(cls)]
        if not isinstance(given, Mapping | None):
            raise InputError(f'calling must be a mapping such as {{"missing": -999}}: {given!r}.')
        options = {name: value for name, value in (given or {}).items() if value is not None}
        for name in options:
            if name not in names:
                raise InputError(f"calling has no option {name!r}. {suggest(name, names)}")
        if not isinstance(options.get("sparse", False), bool):
            raise InputError(f"sparse must be True or False, not {options['sparse']!r}.")
        if not isinstance(options.get("offset", NONE), str):
            raise InputError("offset must be the name of a column. Add the values to the table.")
        if options.get("rounds", "all") not in ("best", "all"):
            raise InputError(f"rounds must be 'best' or 'all', not {options['rounds']!r}.")
        if "missing" in options:
            options["missing"] = _code(options["missing"])
        return cls(**options)

    def to_json(self) -> Json | None:
        return {name: value for name, value in asdict(self).items() if value is not None} or None

    @property
    def code(self) -> float | None:
        """The number that stands for a missing value."""
        return self.missing if isinstance(self.missing, float) else None

    @property
    def offset_column(self) -> str | None:
        if self.offset in (None, NONE):
            return None
        return re.sub(r"^log\((.+)\)$", r"\1", str(self.offset))

    def offsets(self, frame: pd.DataFrame) -> Vector | None:
        """What is added to each row's raw score."""
        if (name := self.offset_column) is None:
            return None
        if name not in frame:
            raise ModelError(f"the offset {name!r} is no column. {suggest(name, frame.columns)}")
        values: Vector = frame[name].to_numpy(dtype=float, na_value=np.nan)
        values = values if name == self.offset else np.log(values)
        if not np.isfinite(values).all():
            raise ModelError(f"the offset {self.offset} is not a number in every row. Correct it.")
        return values

    def masked(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with NaN for each number that the model knew as missing."""
        codes = [*([] if self.code is None else [self.code]), *([0.0] if self.sparse else [])]
        if not codes:
            return frame
        columns = {}
        for name, column in frame.items():
            columns[name] = column
            if column.dtype.kind in "biuf" and name != self.offset_column:
                values = column.to_numpy(dtype=float, na_value=np.nan)
                absent = np.isin(values.astype(np.float32), np.array(codes, dtype=np.float32))
                if absent.any():
                    kind = np.float32 if column.dtype == np.float32 else float
                    columns[name] = pd.Series(np.where(absent, np.nan, values), frame.index, kind)
        return pd.DataFrame(columns, copy=False)


PLAINLY = Calling()


def _code(given: Any) -> float | str:
    if not isinstance(given, str | Real):
        raise InputError(f"missing must be one number or word, not {given!r}.")
    try:
        number = float(given)
    except ValueError:
        return str(given)
    if math.isinf(number):
        raise InputError("missing cannot be infinite. Leave those cells of the table empty.")
    return NONE if math.isnan(number) else number
