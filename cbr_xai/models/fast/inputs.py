"""What a compiled estimator reads from a coded row: its numbers, and a level for each category."""

import numpy as np

from cbr_xai.arrays import Mask, Matrix
from cbr_xai.models.fast.kernels import read_inputs
from cbr_xai.models.fast.operations import OPERATIONS, Column


class Inputs:
    """Each input is one preprocessed number, or one categorical feature however it is encoded.

    A category's level is 0 if it is missing, else its code plus 1.
    """

    def __init__(self, columns: list[Column], width: int) -> None:
        self.columns = columns
        self.features = np.array([column.feature for column in columns], np.intp)
        self.category: Mask = np.array([column.steps is None for column in columns], bool)
        steps = [step for column in columns for step in column.steps or ()]
        starts = np.cumsum([0, *(len(column.steps or ()) for column in columns)])
        codes = np.array([OPERATIONS.index(operation) for operation, _ in steps], np.intp)
        constants = np.array([constant for _, constant in steps], float)
        program = self.features, self.category.view(np.uint8), starts, codes, constants
        self._read = read_inputs.bound(*program, len(columns), width)

    def __len__(self) -> int:
        return len(self.category)

    def __call__(self, rows: Matrix) -> Matrix:
        """The inputs of contiguous rows inside the domain, shape (n, inputs)."""
        values = np.empty((len(rows), len(self)))
        self._read(rows, len(rows), values)
        return values
