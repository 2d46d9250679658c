"""Turn anyone's lists and arrays into checked arrays, cheaply enough for every explanation."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.errors import InputError

Shape: TypeAlias = tuple[int | str, ...]  # a number is an exact length; a word is any length
RowFunction: TypeAlias = Callable[[Matrix], ArrayLike]  # answers for a batch of rows
Seed: TypeAlias = int | np.random.Generator


def numbers(
    values: ArrayLike, name: str, *shapes: Shape, missing: bool = False, empty: bool = False
) -> Matrix:
    """Finite floats in one of ``shapes``; ``missing`` allows NaN and ``empty`` allows no rows."""
    array = _shaped(values, float, name, shapes, empty)
    bad = np.isinf(array) if missing else ~np.isfinite(array)
    if bad.any():
        place = np.argwhere(bad)[0].tolist()
        raise InputError(f"{name}{place} is {array[bad][0]}. Give a finite number.")
    return array


def cells(values: ArrayLike, name: str, *shapes: Shape, empty: bool = False) -> Matrix:
    """Rows of data, in which NaN is a missing value."""
    return numbers(values, name, *shapes, missing=True, empty=empty)


def sizes(values: ArrayLike, name: str, length: int) -> Vector:
    """A vector with nothing below zero."""
    array = numbers(values, name, (length,))
    if array.min() < 0:
        raise InputError(f"{name}[{array.argmin()}] is {array.min()}. Give 0 or more.")
    return array


def flags(values: ArrayLike, name: str, *shapes: Shape, empty: bool = False) -> Mask:
    """Booleans only, so that a list of positions is never misread as a mask."""
    array = _shaped(values, None, name, shapes, empty)
    if array.dtype != bool and array.size:
        raise InputError(f"{name} must hold True or False in each place, not {array.dtype}.")
    return array.astype(bool, copy=False)


def kinds(categorical: ArrayLike | None, d: int) -> Mask:
    """Which features are categories; by default none."""
    return np.zeros(d, bool) if categorical is None else flags(categorical, "categorical", (d,))


def scales(span: ArrayLike, categorical: ArrayLike | None, d: int) -> tuple[Vector, Mask]:
    """The last two arguments of ``gaps``. A range of zero counts as 1, as in a schema."""
    ranges = sizes(span, "span", d)
    return np.where(ranges > 0, ranges, 1.0), kinds(categorical, d)


def whole_number(value: int, name: str, least: int = 1) -> int:
    """A count."""
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _shaped(
    values: ArrayLike, dtype: type | None, name: str, shapes: tuple[Shape, ...], empty: bool
) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.asarray(values, dtype=dtype)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not a regular array ({error}). "
            "Give rows of equal length, with categories coded as numbers."
        ) from error
    if array.size == 0 and not empty:
        raise InputError(f"{name} is empty. Give at least one value.")
    for shape in shapes:
        if array.shape == (0,) and isinstance(shape[0], str):  # an empty list has no width
            return array.reshape([n if isinstance(n, int) else 0 for n in shape])
        if array.ndim == len(shape) and all(
            want == have or isinstance(want, str)
            for want, have in zip(shape, array.shape, strict=True)
        ):
            return array
    wanted = " or ".join(str(shape).replace("'", "") for shape in shapes)
    raise InputError(f"{name} has shape {array.shape}. Give shape {wanted}.")
