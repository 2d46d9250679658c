"""Recorded rows as points, whichever problem they were recorded under.

Every feature counts alike, however little the model heeds it, so a near twin is always nearest.
"""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.memory.parameters import MEMORY
from cbr_xai.records import Instance, Value
from cbr_xai.tables.distance import gaps
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.schema import Schema

_UNSEEN_CODES = 2**22  # few enough for 32-bit floats to tell apart


class TableSpace:
    """Rows are as far apart as ``Schema.distance`` says. A feature that one lacks is missing."""

    euclidean = False

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._ranks = [
            {value: rank for rank, value in enumerate(f.categories[: f.known])}
            for f in schema.features
        ]
        self._numbers = np.flatnonzero(~schema.categorical)
        self._gappy = [n for n in self._numbers if schema.features[n].has_missing]
        self._categories = np.flatnonzero(schema.categorical)
        levels = [f.known + f.has_missing for f in schema.features if f.kind == "category"]
        self._axes = np.clip(np.array(levels, dtype=int), 1, MEMORY.category_axes)

    def rows(self, instances: Sequence[Instance]) -> Matrix:
        """Numbers as shares of their range, and categories as codes that every process shares."""
        schema = self._schema
        rows: Matrix = np.empty((len(instances), len(schema)), np.float32)
        for n, (feature, ranks) in enumerate(zip(schema.features, self._ranks, strict=True)):
            values = [instance.get(feature.name) for instance in instances]
            if feature.kind == "category":
                rows[:, n] = [ranks[v] if v in ranks else _unseen(v, len(ranks)) for v in values]
            else:
                shares = (_numbers(feature, values) - schema.low[n]) / schema.span[n]
                rows[:, n] = shares.clip(-1e30, 1e30)
        return rows

    def vectors(self, rows: Matrix) -> Matrix:
        """Points whose summed differences never exceed the distance between their rows."""
        numbers = np.nan_to_num(rows[:, self._numbers].clip(0, 1), nan=0.5)
        codes = np.nan_to_num(rows[:, self._categories], nan=-1).astype(int)
        levels = np.zeros((len(rows), self._axes.sum()), np.float32)
        np.put_along_axis(levels, codes % self._axes + self._axes.cumsum() - self._axes, 0.5, 1)
        return np.hstack([numbers, np.isnan(rows[:, self._gappy]) / 2, levels], dtype=np.float32)

    def gaps(self, row: Vector, rows: Matrix) -> Matrix:
        return gaps(row, rows, np.ones_like(row), self._schema.categorical)

    def distances(self, row: Vector, rows: Matrix) -> Vector:
        total: Vector = self.gaps(row, rows).sum(axis=1, dtype=float)
        return total


class ImageSpace:
    """Images are as far apart as their thumbnails."""

    euclidean = True

    def __init__(self, gallery: Any) -> None:
        self._gallery = gallery

    def rows(self, instances: Sequence[Instance]) -> Matrix:
        regions = len(self._gallery.regions.names)
        keys = (next(iter(instance.values())) for instance in instances)
        return np.array([self._gallery.thumbnail([key] * regions) for key in keys], np.float32)

    def vectors(self, rows: Matrix) -> Matrix:
        return rows

    def distances(self, row: Vector, rows: Matrix) -> Vector:
        lengths: Vector = np.linalg.norm(rows - row, axis=1)
        return lengths


def _unseen(value: Value, known: int) -> float:
    if value is None:
        return math.nan
    return known + zlib.crc32(ascii(value).encode()) % _UNSEEN_CODES


def _numbers(feature: Feature, values: Sequence[Value]) -> Vector:
    """Under an earlier problem the column may have held something else, which counts as missing."""
    try:
        return feature.encode(values)
    except ValueError:
        if len(values) == 1:
            return np.array([math.nan])
        return np.concatenate([_numbers(feature, [value]) for value in values])
