"""Copies of a row with one cell changed in each."""

import numpy as np

from cbr_xai.problem.arrays import Indices, Matrix, Vector


def edited(rows: Vector | Matrix, features: Indices, values: Vector) -> Matrix:
    """Row i of the result has ``values[i]`` in column ``features[i]``."""
    copies = np.empty((len(features), rows.shape[-1]))
    copies[:] = rows
    copies[np.arange(len(features)), features] = values
    return copies
