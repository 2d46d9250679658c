"""Copies of the user's model, fitted on other rows. The user's own object is never changed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.calling import Calling
from cbr_xai.models.containment import contained, quiet
from cbr_xai.models.estimators import feeder
from cbr_xai.models.kinds import is_a
from cbr_xai.models.lightgbm_models import coded_columns
from cbr_xai.models.refit_boosters import (
    LIGHTGBM_ROUNDS,
    LIGHTGBM_STOPPING,
    lightgbm_rounds,
    train_catboost,
    train_lightgbm,
    train_xgboost,
    unfitted_catboost,
)
from cbr_xai.records import Json, Value


def refitted(
    model: Any,
    frame: pd.DataFrame,
    targets: Sequence[Value],
    seed: int,
    *,
    labels: Sequence[Value] | None = None,
    calling: Json | None = None,
) -> Any | None:
    """A copy fitted on these rows with this seed, or None if the model cannot be refitted.

    The copy is adapted like the model itself, with the same ``labels`` and ``calling``.
    """
    try:
        fresh = refit(model, frame, targets, seed, labels=labels, calling=calling)
        old, new = (adapt(m, frame.head(8), labels=labels, calling=calling) for m in (model, fresh))
        if old.labels is not None:
            return fresh
        with quiet:
            before, after = (np.ravel(each.predict(frame)) for each in (old, new))
    except ModelError:
        return None
    # A model of the target's logarithm, say, gives a copy that predicts in other units.
    return fresh if np.mean((after - before) ** 2) <= 2 * before.var() else None


def refit(
    model: Any,
    frame: pd.DataFrame,
    targets: Sequence[Value],
    seed: int,
    *,
    labels: Sequence[Value] | None = None,
    calling: Json | None = None,
) -> Any:
    """As ``refitted``, but a ``ModelError`` says why there is no copy.

    ``targets`` are the table's target values. ``labels`` are those values in the order of the
    model's classes; without them, each value goes to the class that the model gives its rows.
    """
    try:
        with contained(np.random.default_rng(seed)):
            how = Calling.of(calling)
            if how.offset_column:
                raise ModelError("a model with an offset cannot be refitted.")
            train = _trainer(model, how)
            known = ~pd.isna(np.array(targets, dtype=object))
            frame, truth = frame[known], np.array(targets, dtype=object)[known]
            goal = _goal(model, frame, truth, labels, calling)
            return train(model, how.masked(frame), goal, seed)
    except ModelError:
        raise
    except Exception as error:
        problem = f"{type(error).__name__}: {str(error).strip()[:200]}"
        raise ModelError(f"refitting a copy of the model failed with {problem}") from error


def _trainer(model: Any, how: Calling) -> Any:
    if is_a(model, "lightgbm", "Booster"):
        return train_lightgbm
    if is_a(model, "xgboost", "Booster"):
        return train_xgboost
    if is_a(model, "catboost", "CatBoost"):
        return partial(train_catboost, how=how)
    if is_a(model, "sklearn", "BaseEstimator"):
        from sklearn.base import is_classifier, is_regressor

        if is_classifier(model) or is_regressor(model):
            return _train_estimator
    raise ModelError(
        "only a scikit-learn classifier or regressor, or a booster, can be copied and refitted."
    )


def _goal(
    model: Any,
    frame: pd.DataFrame,
    truth: Any,
    labels: Sequence[Value] | None,
    calling: Json | None,
) -> Any:
    """The targets as the model was trained on them: its own class codes, or numbers."""
    predictor = adapt(model, frame.head(8), labels=labels, calling=calling)
    if predictor.labels is None:
        return truth.astype(float)
    names = pd.Index(predictor.labels, dtype=object)
    if (places := names.get_indexer(truth)).min() < 0:
        places = _places_by_outputs(np.asarray(predictor.predict(frame)), truth)
    if len(np.unique(places)) < len(names):
        raise ModelError("the rows do not hold every class of the model.")
    classes = getattr(model, "classes_", None)
    return places if classes is None or not len(classes) else np.asarray(classes)[places]


def _places_by_outputs(outputs: Any, truth: Any) -> Any:
    from scipy.optimize import linear_sum_assignment

    groups, values = pd.factorize(truth)
    if len(values) != outputs.shape[1]:
        raise ModelError("the target's values are not the model's classes.")
    means = np.array([outputs[groups == n].mean(axis=0) for n in range(len(values))])
    return linear_sum_assignment(means / (outputs.std(axis=0) + 1e-12), maximize=True)[1][groups]


def _train_estimator(model: Any, frame: pd.DataFrame, goal: Any, seed: int) -> Any:
    rows = feeder(model, model.predict, frame.head(8))(frame)
    return _unfitted(model, seed).fit(rows.copy(), goal)


def _unfitted(model: Any, seed: int) -> Any:
    """A copy that has learnt nothing. A search is replaced by the estimator that it chose."""
    from sklearn.base import clone

    if is_a(model, "sklearn", "BaseSearchCV"):
        return _unfitted(model.best_estimator_, seed)
    if is_a(model, "catboost", "CatBoost"):
        return unfitted_catboost(model, seed)
    own = model.get_params(deep=False)
    prefit = own.get("prefit") is True or (isinstance(own.get("cv"), str) and own["cv"] == "prefit")
    if prefit or is_a(model, "sklearn", "FrozenEstimator"):
        raise ModelError("a part of the model is frozen, so a copy cannot be refitted.")
    changes = {name: _unfitted_parts(value, seed) for name, value in own.items()}
    changes = {name: value for name, value in changes.items() if value is not own[name]}
    changes |= {name: seed for name in ("random_state", "seed") if name in own}
    if is_a(model, "xgboost", "XGBModel"):
        changes |= {"early_stopping_rounds": None, "callbacks": None, "verbosity": 0}
        if model.__sklearn_is_fitted__() and hasattr(model, "best_iteration"):
            changes["n_estimators"] = model.best_iteration + 1
    elif is_a(model, "lightgbm", "LGBMModel"):
        changes |= {name: 0 for name in LIGHTGBM_STOPPING if name in own} | {"verbose": -1}
        if model.__sklearn_is_fitted__():
            changes |= {
                name: lightgbm_rounds(model.booster_) for name in LIGHTGBM_ROUNDS if name in own
            }
            if coded := coded_columns(model.booster_):
                changes["categorical_column"] = coded
    return clone(model).set_params(**changes)


def _unfitted_parts(value: Any, seed: int) -> Any:
    """A parameter with each estimator in it, such as a pipeline's steps, replaced by a copy."""
    if isinstance(value, list | tuple):
        parts = [_unfitted_parts(part, seed) for part in value]
        same = all(new is old for new, old in zip(parts, value, strict=True))
        return value if same else type(value)(parts)
    if not hasattr(value, "get_params") or not hasattr(value, "fit") or isinstance(value, type):
        return value
    if is_a(value, "sklearn", "BaseSearchCV") and not hasattr(value, "best_estimator_"):
        return _unfitted(value.estimator, seed)
    return _unfitted(value, seed)
