"""Names for the arrays that pass between modules, and a few ways to handle their rows."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Matrix: TypeAlias = NDArray[np.float64]  # coded rows (n, d), or model outputs (n, k)
Vector: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.integer[Any]]


def row_keys(rows: Matrix | Mask | Indices) -> NDArray[np.void]:
    """Each row's bytes as one value, for finding equal rows quickly."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()


def evenly_spaced(total: int, most: int) -> Indices:
    """At most ``most`` of ``total`` positions, from the first to the last."""
    return np.unique(np.linspace(0, total - 1, most).astype(np.intp))


def edited(rows: Vector | Matrix, features: Indices, values: Vector) -> Matrix:
    """Row i of the result has ``values[i]`` in column ``features[i]``."""
    copies = np.empty((len(features), rows.shape[-1]))
    copies[:] = rows
    copies[np.arange(len(features)), features] = values
    return copies


def copied_rows(rows: Any, width: int) -> Matrix:
    """A new array of coded rows, from whatever a caller gave."""
    own = np.array(rows, dtype=float, order="C")
    if own.shape[1:] != (width,):
        raise ValueError(f"rows must have the shape (n, {width}), not {own.shape}")
    return own
