"""Traced preprocessing as a few numpy operations on coded rows."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.models.fast.kinds import Unsupported
from cbr_xai.models.fast.tracing import Column, Operation
from cbr_xai.tables.schema import Schema


def dense(data: Any) -> Matrix:
    """A step's output as plain numbers."""
    if isinstance(data, pd.DataFrame):
        if any(dtype.kind not in "biuf" for dtype in data.dtypes):
            raise Unsupported  # text and the category dtype mean more than their numbers
        return np.asarray(data.to_numpy(dtype=float, na_value=np.nan))
    return np.asarray(data.toarray() if hasattr(data, "toarray") else data, dtype=float)


class Encoder:
    """Turns coded rows into the matrix that the estimator sees.

    ``output`` is the real preprocessing's answer to ``probes``, which hold every category.
    """

    def __init__(self, schema: Schema, columns: list[Column], probes: Matrix, output: Any) -> None:
        real = dense(output)
        self.width = len(columns)
        alike: dict[tuple[Operation, ...], list[int]] = defaultdict(list)
        owned: dict[int, list[int]] = defaultdict(list)
        for place, column in enumerate(columns):
            if column.steps is None:
                owned[column.feature].append(place)
            else:
                alike[tuple(operation for operation, _ in column.steps)].append(place)

        # Numbers that go through the same operations are worked on together.
        self.number_places = np.array([n for group in alike.values() for n in group], np.intp)
        self._sources = np.array([columns[n].feature for n in self.number_places], np.intp)
        self._program: list[tuple[slice, Operation, Matrix]] = []
        start = 0
        for operations, group in alike.items():
            constants = np.array([[k for _, k in columns[n].steps or ()] for n in group])
            part, start = slice(start, start + len(group)), start + len(group)
            self._program += [(part, op, constants[:, [n]]) for n, op in enumerate(operations)]

        # Per categorical feature: its output columns, and their values for each level.
        self._features = np.array(list(owned), np.intp)
        self._missing = np.array([[schema.features[n].known] for n in owned], float).reshape(-1, 1)
        self.tables: list[tuple[Indices, Matrix]] = []
        for places, levels in zip(owned.values(), self.levels(probes), strict=True):
            table = np.zeros((levels.max() + 1, len(places)))
            table[levels] = real[:, places]
            self.tables.append((np.array(places), table))
        self._index_nonzeros()

    def reproduces(self, rows: Matrix, output: Any) -> bool:
        """Whether this gives the real output bit for bit; less could flip a tree's test."""
        return np.array_equal(self(rows), dense(output), equal_nan=True)

    def _index_nonzeros(self) -> None:
        """List the cells that each level sets, so a one-hot feature costs one write a row."""
        owners, starts, places, values = [], [0], [np.empty(0, np.intp)], [np.empty(0)]
        for owner, (own, table) in enumerate(self.tables):
            most = np.count_nonzero(table, axis=1).max()
            for cells in np.argsort(table == 0, axis=1, kind="stable").T[:most]:
                owners.append(owner)
                starts.append(starts[-1] + len(table))
                places.append(own[cells])
                values.append(table[np.arange(len(table)), cells])
        self._owners = np.array(owners, np.intp)
        self._starts = np.array(starts[:-1], np.intp)[:, None]
        self._places, self._values = np.concatenate(places), np.concatenate(values)

    def numbers(self, rows: Matrix) -> Matrix:
        """The columns at ``number_places``, shape (columns, n)."""
        values: Matrix = rows.T[self._sources]
        for part, operation, constants in self._program:
            operation(values[part], constants, out=values[part])
        return values

    def levels(self, rows: Matrix) -> Indices:
        """Each row's line in each of the ``tables``, shape (tables, n). Missing comes last."""
        levels: Indices = np.fmin(rows.T[self._features], self._missing).astype(np.intp)
        return levels

    def __call__(self, rows: Matrix, dtype: Any = np.float64) -> Matrix:
        """The whole matrix, shape (n, width)."""
        matrix = np.zeros((len(rows), self.width), dtype)
        matrix[:, self.number_places] = self.numbers(rows).T
        if len(self._owners):
            entries = self.levels(rows)[self._owners] + self._starts
            cells = self._places.take(entries) + np.arange(0, matrix.size, self.width)
            matrix.reshape(-1)[cells] = self._values.take(entries)
        return matrix
