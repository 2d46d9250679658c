"""Leave one covariate out: how much the error grows when the model is refitted without it."""

import contextlib
import io
import warnings
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.errors import ModelError
from cbr_xai.importance.grid import Terms, explained
from cbr_xai.models.adapt import adapt
from cbr_xai.models.columns import arranger
from cbr_xai.models.inspect import hints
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
    source, labels = wrapper.predictor.source, wrapper.predictor.labels
    frame = wrapper.schema.decode(rows)
    try:
        copy = _unfitted(source, seed)
        target = truth[:, 0] if labels is None else source.classes_[truth.argmax(axis=1)]
        # A talkative model must not write into the command's own output.
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            copy.fit(arranger(hints(source), frame)(frame), target)
        return ModelWrapper(adapt(copy, frame.head(8), labels=labels), wrapper.schema)
    except ModelError:
        raise
    except Exception as error:
        problem = f"{type(error).__name__}: {str(error).strip()[:200]}"
        raise ModelError(f"refitting a copy of the model failed with {problem}") from error


def _unfitted(model: Any, seed: int) -> Any:
    """A copy of the model that has learnt nothing, and leaves nothing to chance."""
    from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

    supervised = isinstance(model, BaseEstimator) and (is_classifier(model) or is_regressor(model))
    if not supervised or (copy := clone(model)) is model:
        raise ModelError("only a scikit-learn classifier or regressor can be copied and refitted.")
    unseeded = [
        name
        for name, value in copy.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return copy.set_params(**dict.fromkeys(unseeded, seed))
