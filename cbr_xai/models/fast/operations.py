"""An output column of preprocessing, as the feature it comes from and the arithmetic done to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbr_xai.arrays import Matrix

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


def blank(values: Matrix, constants: Matrix, out: Matrix) -> None:
    """Take one value for missing."""
    np.copyto(out, np.nan, where=values == constants)


def blank_single(values: Matrix, constants: Matrix, out: Matrix) -> None:
    """Take for missing whatever equals one value in single precision."""
    np.copyto(out, np.nan, where=values.astype(np.float32) == np.float32(constants))


def flush(values: Matrix, constants: Matrix, out: Matrix) -> None:
    """Take tiny values for zero."""
    np.copyto(out, 0.0, where=np.abs(values) <= constants)


def _unary(function: Any) -> Operation:
    return lambda values, _, out: function(values, out=out)


FUNCTIONS: dict[Any, Operation] = {
    function: _unary(function) for function in (np.log1p, np.log, np.sqrt)
}
# The kernels know an operation by its place here.
OPERATIONS: list[Operation] = [
    narrow, fill, np.subtract, np.divide, np.multiply, np.add, np.maximum, np.minimum,
    flag, blank, flush, blank_single, *FUNCTIONS.values(),
]  # fmt: skip
