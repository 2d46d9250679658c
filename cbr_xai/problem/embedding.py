"""Rows as vectors for retrieval, weighted by how much the model heeds each feature."""

import hashlib

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.records import Json, Value, canonical
from cbr_xai.tables.schema import Schema


def describe_embedding(schema: Schema, importance: Vector) -> Json:
    """The stored form. It holds only coarse aggregates, so erasing a row leaves vectors valid."""
    shares = np.sqrt(importance / (importance.max() or 1.0) + 1e-3)
    axes = {}
    for position in sorted(
        np.argsort(-shares, kind="stable")[: SAMPLING.embedded_features].tolist()
    ):
        column = schema.rows[:, position]
        seen = column[~np.isnan(column)]
        varies = not schema.categorical[position] and len(seen) and seen.std() > 0
        scale = float(f"{seen.std():.2g}") if varies else 1.0
        centre = round(seen.mean() / scale) * scale if varies else 0.0
        axes[schema.names[position]] = [centre, scale, round(float(shares[position]), 3)]
    return axes


class Embedding:
    """A number gets an axis of its own; a category or a missing value, a fixed direction."""

    def __init__(self, schema: Schema, axes: Json) -> None:
        self.schema = schema
        self.positions = np.array([schema.position(name) for name in axes])
        self.centre, self.scale, self.weight = np.array(list(axes.values())).T
        self.numeric = ~schema.categorical[self.positions]
        self._directions: dict[tuple[int, Value], Vector] = {}

    def __call__(self, rows: Matrix) -> Matrix:
        cells = rows[:, self.positions]
        missing = np.isnan(cells)
        scaled = (
            np.clip(
                (cells - self.centre) / self.scale,
                -SAMPLING.embedded_reach,
                SAMPLING.embedded_reach,
            )
            * self.weight
        )
        shared = np.zeros((len(rows), SAMPLING.shared_axes))
        for row, axis in np.argwhere(missing | ~self.numeric).tolist():
            shared[row] += self._direction(axis, cells[row, axis])
        return np.hstack([np.where(missing, 0.0, scaled)[:, self.numeric], shared])

    def _direction(self, axis: int, code: float) -> Vector:
        feature = self.schema.features[self.positions[axis]]
        key = (axis, feature.value(code))
        if key not in self._directions:
            digest = hashlib.sha256(canonical([feature.name, key[1]]).encode()).digest()
            signs = np.frombuffer(digest[: SAMPLING.shared_axes], dtype=np.uint8) % 2 * 2.0 - 1.0
            self._directions[key] = signs * self.weight[axis] / np.sqrt(SAMPLING.shared_axes)
        return self._directions[key]
