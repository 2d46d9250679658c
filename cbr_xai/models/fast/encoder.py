"""Traced preprocessing: arithmetic on each number, and a table for each categorical feature."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.models.fast.inputs import Inputs
from cbr_xai.models.fast.kinds import Unsupported
from cbr_xai.models.fast.operations import Column, Operation

# Per categorical feature: its output columns, and their values for each level. Missing is first.
Tables = dict[int, tuple[Indices, Matrix]]


def dense(data: Any) -> Matrix:
    """A step's output as plain numbers."""
    if isinstance(data, pd.DataFrame):
        if any(dtype.kind not in "biuf" for dtype in data.dtypes):
            raise Unsupported  # text and the category dtype mean more than their numbers
        return np.asarray(data.to_numpy(dtype=float, na_value=np.nan))
    return np.asarray(data.toarray() if hasattr(data, "toarray") else data, dtype=float)


class Encoder:
    """Turns coded rows of ``features`` columns into the matrix that the estimator sees."""

    def __init__(self, columns: list[Column], tables: Tables, features: int) -> None:
        self.columns, self.tables, self.features = columns, tables, features
        self.numbers = np.flatnonzero([column.steps is not None for column in columns])
        self.inputs = [columns[n] for n in self.numbers] + [Column(n, None) for n in tables]
        self.owners = np.empty(len(columns), np.intp)  # the input behind each column
        self.owners[self.numbers] = np.arange(len(self.numbers))
        for n, (places, _) in enumerate(tables.values(), len(self.numbers)):
            self.owners[places] = n

    @classmethod
    def learn(cls, columns: list[Column], probes: Matrix, real: Matrix) -> "Encoder":
        """Read the tables off the real output for probes that hold every category."""
        owned: dict[int, list[int]] = defaultdict(list)
        for place, column in enumerate(columns):
            if column.steps is None:
                owned[column.feature].append(place)
        tables: Tables = {}
        for feature, places in owned.items():
            levels = np.nan_to_num(probes[:, feature] + 1).astype(np.intp)
            table = np.zeros((levels.max() + 1, len(places)))
            table[levels] = real[:, places]
            tables[feature] = np.array(places), table
        return cls(columns, tables, probes.shape[1])

    @classmethod
    def unchanged(cls, width: int, codes: dict[int, int]) -> "Encoder":
        """For rows that are the estimator's matrix. ``codes`` counts some columns' categories."""
        columns = [Column(n, None if n in codes else ()) for n in range(width)]
        tables: Tables = {
            n: (np.array([n]), np.array([np.nan, *range(count)])[:, None])
            for n, count in codes.items()
        }
        return cls(columns, tables, width)

    def then(self, steps: list[tuple[Operation, Any]]) -> "Encoder":
        """This encoder followed by operations, each with one constant or one for each column."""
        columns = self.columns
        tables = {n: (places, table.copy()) for n, (places, table) in self.tables.items()}
        for operation, given in steps:
            constants = np.broadcast_to(given, len(columns))
            columns = [c.then(operation, k) for c, k in zip(columns, constants, strict=True)]
            for places, table in tables.values():
                operation(table, constants[places], out=table)
        return Encoder(columns, tables, self.features)

    @cached_property
    def read(self) -> Inputs:
        """All the inputs: the numbers first, then the categorical features."""
        return Inputs(self.inputs, self.features)

    def __call__(self, rows: Matrix, dtype: Any = np.float64) -> Matrix:
        """The whole matrix, shape (n, columns)."""
        values = self.read(np.ascontiguousarray(rows))
        matrix = np.empty((len(rows), len(self.columns)), dtype)
        matrix[:, self.numbers] = values[:, : len(self.numbers)]
        levels = values[:, len(self.numbers) :].T.astype(np.intp)
        for own, (places, table) in zip(levels, self.tables.values(), strict=True):
            matrix[:, places] = table[own]
        return matrix
