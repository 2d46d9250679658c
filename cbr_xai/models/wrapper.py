"""The one place that calls the model: coded rows go in, checked outputs come out."""

import textwrap
import time
from collections.abc import Callable

import numpy as np

from cbr_xai.arrays import Matrix, row_keys
from cbr_xai.errors import CbrXaiError, ModelError
from cbr_xai.models.containment import quiet
from cbr_xai.models.predictor import Predictor
from cbr_xai.tables.schema import Schema

CELLS_PER_CALL = 1_000_000
_KEPT_BITS = 40  # of 52; the rest vary with the batch that a row happens to be in


class FastPathError(Exception):
    """The fast path disagreed with the model. Whoever began the work drops it and starts again."""


def once_each(predict: Callable[[Matrix], Matrix], rows: Matrix) -> Matrix:
    """The outputs for all rows, asking ``predict`` about each distinct row once."""
    _, first, inverse = np.unique(row_keys(rows), return_index=True, return_inverse=True)
    return predict(rows[first])[inverse]


class ModelWrapper:
    """Decodes, batches, checks and counts every model call."""

    def __init__(self, predictor: Predictor, schema: Schema) -> None:
        self.predictor = predictor
        self.schema = schema
        self.width = len(predictor.labels or [None])
        self.batch = max(64, CELLS_PER_CALL // len(schema))
        # Gives the same outputs as ``direct`` more quickly, or None for rows it cannot vouch for.
        self.fast_path: Callable[[Matrix], Matrix | None] | None = None
        self.calls = self.rows = 0
        self.seconds = 0.0

    def use_fast_path(self, fast_path: Callable[[Matrix], Matrix | None] | None) -> None:
        """Take a quicker way to the outputs; None goes back to the model itself."""
        self.fast_path = fast_path

    def __call__(self, rows: Matrix) -> Matrix:
        """The model's outputs, shape (n, width)."""
        started = time.perf_counter()
        outputs = np.empty((len(rows), self.width))
        for start in range(0, len(rows), self.batch):
            part = rows[start : start + self.batch]
            quick = self.fast_path(part) if self.fast_path else None
            answers = once_each(self.direct, part) if quick is None else quick
            outputs[start : start + len(part)] = answers
            self.calls += 1
        if not np.isfinite(outputs).all():
            raise ModelError(
                "the model returned NaN or infinity. It must give a number for every row; "
                "if missing values are the cause, impute them inside the model."
            )
        self.rows += len(rows)
        self.seconds += time.perf_counter() - started
        fraction, exponent = np.frexp(outputs)
        return np.ldexp(np.rint(fraction * 2.0**_KEPT_BITS), exponent - _KEPT_BITS)

    def direct(self, rows: Matrix) -> Matrix:
        """The outputs of the user's own ``predict``, with no fast path."""
        try:
            with quiet:
                answer = self.predictor.predict(self.schema.decode(rows))
            outputs = np.asarray(answer, dtype=float)
        except CbrXaiError:
            raise
        except Exception as error:
            said = textwrap.shorten(str(error), 300, placeholder=" [...]").removesuffix(".")
            raise ModelError(
                f"the model failed with {type(error).__name__}: {said}. "
                "Check that the rows have the columns, types and values it was trained on."
            ) from error
        if outputs.shape != (len(rows), self.width):
            raise ModelError(
                f"the model returned shape {outputs.shape} for {len(rows)} rows; "
                f"it must return {self.width} number(s) for each row."
            )
        return outputs
