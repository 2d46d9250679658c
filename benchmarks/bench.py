"""One table and one model, as the peers and the scoring see them: numbers in, probabilities out."""

from functools import cached_property
from typing import Any

import numpy as np

from benchmarks.tasks import Table
from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.models.adapt import adapt
from cbr_xai.models.fast.attach import attach_fast_path
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.records import Instance
from cbr_xai.tables.schema import Schema


class Bench:
    """Every prediction here goes through the user's own pipeline, with no fast path.

    Not all peers take a regression, so it is posed as crossing the median prediction.
    """

    def __init__(self, table: Table, model: Any, seed: int = 0) -> None:
        self.table, self.model, self.seed = table, model, seed
        self.schema = Schema.from_frame(table.features)
        complete = ~np.isnan(self.schema.rows).any(axis=1)
        self.rows: Matrix = self.schema.rows[complete]
        self.labels = table.train[table.target].to_numpy()[complete]

    @cached_property
    def _cut(self) -> tuple[float, float]:
        predictions = self.model.predict(self.table.features)
        return float(np.median(predictions)), float(predictions.std())

    def _outputs(self, rows: Matrix) -> Matrix:
        predict = self.model.predict if self.table.regression else self.model.predict_proba
        return np.asarray(predict(self.schema.decode(rows)))

    def chances(self, rows: Matrix) -> Matrix:
        outputs = self._outputs(np.atleast_2d(np.asarray(rows, dtype=float)))
        if not self.table.regression:
            return outputs
        above = 1 / (1 + np.exp((self._cut[0] - outputs.ravel()) / self._cut[1]))
        return np.column_stack([1 - above, above])

    def outcome(self, x: Vector) -> int:
        return int(self.chances(x)[0].argmax())

    def flips(self, x: Vector, rows: Matrix) -> Mask:
        outcomes = self.chances(np.vstack([x, rows])).argmax(axis=1)
        flipped: Mask = outcomes[1:] != outcomes[0]
        return flipped

    def desired(self, x: Vector) -> tuple[float | None, float | None] | None:
        """What to ask cbr-xai for, so that it has the same goal as the peers."""
        if not self.table.regression:
            return None
        return (None, self._cut[0]) if self.outcome(x) else (self._cut[0], None)

    def encode(self, rows: list[Instance]) -> Matrix:
        return self.schema.encode([self.schema.parse(row) for row in rows])

    def sample(self, count: int, purpose: int) -> Matrix:
        """Complete training rows. Each purpose draws its own."""
        order = np.random.default_rng([self.seed, purpose]).permutation(len(self.rows))
        return self.rows[order[:count]]


class QuickBench(Bench):
    """The same outputs through our fast path, for the peers' answers in runs that time nothing."""

    @cached_property
    def _wrapper(self) -> ModelWrapper:
        predictor = adapt(self.model, self.schema.decode(self.rows[:8]))
        attach_fast_path(wrapper := ModelWrapper(predictor, self.schema))
        return wrapper

    def _outputs(self, rows: Matrix) -> Matrix:
        return self._wrapper(rows)
