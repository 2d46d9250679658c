"""Leave one covariate out: how much the error grows when the model is refitted without it."""

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.importance.grid import Terms, explained
from cbr_xai.models.adapt import adapt
from cbr_xai.models.refit import refit
from cbr_xai.models.wrapper import ModelWrapper

_MOST_ROWS = 1_000  # to fit on, and as many to test on


def loco(wrapper: ModelWrapper, rows: Matrix, truth: Matrix, seed: int) -> Terms:
    """Fit on the first half of the shuffled rows and test on the second.

    ``truth`` holds the ideal outputs. A pipeline expects all its columns, so a feature is left out
    by making it constant. Raises ``ModelError`` if the model cannot be refitted.
    """
    half = min(len(rows) // 2, _MOST_ROWS)
    rows, train, test = rows[: 2 * half], slice(half), slice(half, 2 * half)

    def errors(table: Matrix) -> Matrix:
        refitted = _refit(wrapper, table[train], truth[train], seed)
        squares: Matrix = (explained(refitted(table[test]) - truth[test]) ** 2).sum(axis=1)
        return squares

    base = errors(rows)
    without = []
    for n, column in enumerate(rows.T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        usual = values[counts.argmax()] if len(values) else np.nan
        without.append(errors(np.where(np.arange(rows.shape[1]) == n, usual, rows)))
    return Terms(np.column_stack(without), base)


def _refit(wrapper: ModelWrapper, rows: Matrix, truth: Matrix, seed: int) -> ModelWrapper:
    """A wrapper to a copy of the model that was fitted on these rows."""
    predictor, frame = wrapper.predictor, wrapper.schema.decode(rows)
    labels, calling = predictor.labels, predictor.calling.to_json()
    targets = truth[:, 0].tolist() if labels is None else [labels[n] for n in truth.argmax(axis=1)]
    copy = refit(predictor.source, frame, targets, seed, labels=labels, calling=calling)
    return ModelWrapper(adapt(copy, frame.head(8), labels=labels, calling=calling), wrapper.schema)
