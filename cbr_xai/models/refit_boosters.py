"""Training a native booster again, with the parameters that it has kept or that its trees show."""

import copy
import json
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import ModelError
from cbr_xai.models.calling import Calling
from cbr_xai.models.catboost_models import catboost_rows
from cbr_xai.models.columns import arranger
from cbr_xai.models.inspect import hints
from cbr_xai.models.lightgbm_models import coded_columns
from cbr_xai.models.xgboost_models import config, forest
from cbr_xai.records import Json

LIGHTGBM_STOPPING = (
    "early_stopping",
    "early_stopping_round",
    "early_stopping_rounds",
    "n_iter_no_change",
)
LIGHTGBM_ROUNDS = (
    *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
    *("num_rounds", "nrounds", "num_boost_round", "n_estimators", "max_iter"),
)
_CATBOOST_DROPPED = (
    *("n_estimators", "num_trees", "num_boost_round", "eta", "random_state", "train_dir"),
    *("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model"),
    *("verbose", "silent", "verbose_eval", "metric_period", "save_snapshot", "snapshot_file"),
)


def lightgbm_rounds(booster: Any) -> int:
    return int(
        booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    )


def train_lightgbm(booster: Any, frame: pd.DataFrame, goal: Any, seed: int) -> Any:
    import lightgbm

    # The model's text holds every parameter under its main name, whatever aliases were used.
    params = lightgbm.Booster(model_str=booster.model_to_string(num_iteration=1)).params
    if params.get("objective") in (None, "custom", "none"):
        raise ModelError("the booster has not kept its custom objective.")
    dropped = (*LIGHTGBM_STOPPING, *LIGHTGBM_ROUNDS, "categorical_feature")
    params = {k: v for k, v in params.items() if k not in dropped and not k.endswith("seed")}
    rows = arranger(hints(booster).settled_on(frame), frame)(frame)
    data = lightgbm.Dataset(rows, goal, categorical_feature=coded_columns(booster))
    return lightgbm.train(params | {"seed": seed, "verbosity": -1}, data, lightgbm_rounds(booster))


def train_xgboost(booster: Any, frame: pd.DataFrame, goal: Any, seed: int) -> Any:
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


def unfitted_catboost(model: Any, seed: int) -> Any:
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


def train_catboost(model: Any, frame: pd.DataFrame, goal: Any, seed: int, how: Calling) -> Any:
    fresh = unfitted_catboost(model, seed).fit(catboost_rows(model, frame, how)(frame), goal)
    if cut := dict(model.get_metadata()).get("binclass_probability_threshold"):
        fresh.get_metadata()["binclass_probability_threshold"] = cut
    return fresh
