"""Copies of the user's model, fitted on other rows. The user's own object is never changed."""

import copy
import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import ModelError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.calling import Calling
from cbr_xai.models.catboost_models import catboost_rows
from cbr_xai.models.columns import arranger
from cbr_xai.models.containment import contained, quiet
from cbr_xai.models.estimators import feeder
from cbr_xai.models.inspect import hints
from cbr_xai.models.kinds import is_a
from cbr_xai.models.lightgbm_models import coded_columns
from cbr_xai.models.xgboost_models import config, forest
from cbr_xai.records import Json, Value

_LIGHTGBM_STOPPING = (
    "early_stopping",
    "early_stopping_round",
    "early_stopping_rounds",
    "n_iter_no_change",
)
_LIGHTGBM_ROUNDS = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
    *("num_rounds", "nrounds", "num_boost_round", "n_estimators", "max_iter"),
)
_CATBOOST_DROPPED = (
    *("n_estimators", "num_trees", "num_boost_round", "eta", "random_state", "train_dir"),
    *("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model"),
    *("verbose", "silent", "verbose_eval", "metric_period", "save_snapshot", "snapshot_file"),
)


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
        return _train_lightgbm
    if is_a(model, "xgboost", "Booster"):
        return _train_xgboost
    if is_a(model, "catboost", "CatBoost"):
        return partial(_train_catboost, how=how)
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
        return _unfitted_catboost(model, seed)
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
        changes |= {name: 0 for name in _LIGHTGBM_STOPPING if name in own} | {"verbose": -1}
        if model.__sklearn_is_fitted__():
            changes |= {name: _rounds(model.booster_) for name in _LIGHTGBM_ROUNDS if name in own}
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


def _rounds(booster: Any) -> int:
    return int(
        booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    )


def _train_lightgbm(booster: Any, frame: pd.DataFrame, goal: Any, seed: int) -> Any:
    import lightgbm

    # The model's text holds every parameter under its main name, whatever aliases were used.
    params = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=1)).params
    if params.get("objective") in (None, "custom", "none"):
        raise ModelError("the booster has not kept its custom objective.")
    dropped = (*_LIGHTGBM_STOPPING, *_LIGHTGBM_ROUNDS, "categorical_feature")
    params = {k: v for k, v in params.items() if k not in dropped and not k.endswith("seed")}
    rows = arranger(hints(booster).settled_on(frame), frame)(frame)
    data = lightgbm.Dataset(rows, goal, categorical_feature=coded_columns(booster))
    return lightgbm.train(params | {"seed": seed, "verbosity": -1}, data, _rounds(booster))


def _train_xgboost(booster: Any, frame: pd.DataFrame, goal: Any, seed: int) -> Any:
    import xgboost

    learner = config(booster)
    if learner["gradient_booster"]["name"] != "gbtree":
        raise ModelError("only an XGBoost booster of plain trees can be refitted.")
    objective = learner["objective"]
    params = learner["gradient_booster"]["tree_train_param"]
    params = {k: v for k, v in params.items() if v not in ("", "()") and k != "learning_rate"}
    for group in objective.values():
        params |= group if isinstance(group, dict) else {}
    grown = forest(booster)
    params |= _measured(grown["trees"][:50], params)
    params |= {
        "objective": objective["name"],
        "num_parallel_tree": grown["gbtree_model_param"]["num_parallel_tree"],
        "nthread": learner["generic_param"]["nthread"],
        "seed": seed,
        "verbosity": 0,
    }
    rows = xgboost.DMatrix(arranger(hints(booster), frame)(frame), goal, enable_categorical=True)
    fresh = xgboost.train(params, rows, booster.num_boosted_rounds())
    fresh.set_attr(**booster.attributes())  # so that it stops at the same round
    return fresh


def _measured(trees: list[Json], params: Json) -> Json:
    """A file keeps no learning rate or depth, but its trees show both.

    A leaf holds rate × weight, and a node's weight × (its cover + 1) is the sum of its children's.
    """
    rates, deepest = [], 1
    for tree in trees:
        cover, value, depths = tree["sum_hessian"], tree["split_conditions"], {0: 0}
        children = zip(tree["left_children"], tree["right_children"], strict=True)
        for node, pair in enumerate(children):
            if pair[0] < 0 or node not in depths:
                continue
            depths |= dict.fromkeys(pair, depths[node] + 1)
            whole = tree["base_weights"][node] * (cover[node] + 1)
            if whole and all(tree["left_children"][child] < 0 for child in pair):
                rates.append(sum(value[child] * (cover[child] + 1) for child in pair) / whole)
        deepest = max(deepest, *depths.values())
    defaults = np.isclose(float(params["eta"]), 0.3) and params["max_depth"] == "6"
    if not (defaults and rates):
        return {}
    return {"eta": float(np.clip(np.median(rates), 1e-3, 1)), "max_depth": deepest}


def _unfitted_catboost(model: Any, seed: int) -> Any:
    params = copy.deepcopy(model.get_params())
    if model.is_fitted():
        if not params:  # it was read from a file
            params = json.loads(model.get_metadata()["params"])["flat_params"]
            params["loss_function"] = model.get_all_params()["loss_function"]
        params = {name: value for name, value in params.items() if name not in _CATBOOST_DROPPED}
        params |= {"iterations": model.tree_count_, "learning_rate": model.learning_rate_}
        params["cat_features"] = model.get_cat_feature_indices() or None
    else:
        params = {k: v for k, v in params.items() if k not in _CATBOOST_DROPPED[4:]}
    params |= {"random_seed": seed, "allow_writing_files": False, "logging_level": "Silent"}
    params = {name: value for name, value in params.items() if value is not None}
    return type(model)(params) if type(model).__name__ == "CatBoost" else type(model)(**params)


def _train_catboost(model: Any, frame: pd.DataFrame, goal: Any, seed: int, how: Calling) -> Any:
    fresh = _unfitted_catboost(model, seed).fit(catboost_rows(model, frame, how)(frame), goal)
    if cut := dict(model.get_metadata()).get("binclass_probability_threshold"):
        fresh.get_metadata()["binclass_probability_threshold"] = cut
    return fresh
