"""LightGBM's and XGBoost's trees, read from the formats in which they are saved."""

import json
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.models.fast.encoder import dense
from cbr_xai.models.fast.kinds import Unsupported, kind
from cbr_xai.models.fast.links import Link
from cbr_xai.models.fast.operations import blank, flush, narrow
from cbr_xai.models.fast.readers import Reading
from cbr_xai.models.fast.trees import Ensemble, from_nodes
from cbr_xai.models.xgboost_models import xgboost_hints

_LIGHTGBM_ZERO = float(np.float32(1e-35))  # it takes anything smaller for 0


def with_codes(levels: list[Any], data: Any) -> Matrix:
    """Data as numbers. The n-th column of categories gets its places in ``levels[n]``, if any."""
    if not isinstance(data, pd.DataFrame):
        return dense(data)
    coded = np.array([dtype.kind == "O" for dtype in data.dtypes])
    if not coded.any():
        return dense(data)
    matrix = np.empty(data.shape)
    matrix[:, ~coded] = dense(data.iloc[:, ~coded])
    for n, known in zip(np.flatnonzero(coded), levels or [None] * coded.sum(), strict=True):
        column = data.iloc[:, n]
        codes = pd.Index(known).get_indexer(column.astype(object)) if known else column.cat.codes
        matrix[:, n] = np.where(codes < 0, np.nan, codes)
    return matrix


def lightgbm_booster(model: Any) -> Any:
    """The booster of one of LightGBM's own classes, or None."""
    name = kind(model, "lightgbm")
    return model if name == "Booster" else model.booster_ if name.startswith("LGBM") else None


def read_lightgbm(model: Any) -> Iterator[Reading]:
    """The trees up to the best round, as ``predict`` uses them."""
    if (booster := lightgbm_booster(model)) is None:
        return
    if model is not booster and model.get_params().get("pred_early_stop"):
        return
    text = booster.model_to_string().partition("\nend of trees")[0]
    head, *blocks = text.split("\nTree=")
    trees = [dict(line.partition("=")[::2] for line in block.split("\n")) for block in blocks]
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        return

    def field(name: str, dtype: Any = np.int64) -> Any:
        return np.array(" ".join(tree.get(name, "") for tree in trees).split(), dtype)

    leaves, decision = field("num_leaves"), field("decision_type")
    tree = np.repeat(np.arange(len(trees)), leaves - 1)
    first_leaf = np.cumsum(leaves) - leaves
    first_test = first_leaf - np.arange(len(trees))
    children = np.column_stack([field("left_child"), field("right_child")])
    children += np.where(children < 0, -first_leaf[tree, None], first_test[tree, None])
    column, threshold = field("split_feature"), field("threshold", float)

    # Bit 0 marks a set and bit 1 the default side. Bits 2 and 3 say what takes that side:
    # nothing (a missing value counts as 0), zero and missing values, or missing values.
    has_set, default_left, by_default = decision & 1 > 0, decision & 2 > 0, decision >> 2 & 3
    missing_left = np.where(by_default == 0, threshold >= 0, default_left) & ~has_set
    zero = np.full(booster.num_feature(), np.nan)
    zero[column[(by_default == 1) & ~has_set]] = 0.0
    sets, bounds = np.zeros((len(column), 2), np.intp), field("cat_boundaries")
    if has_set.any():
        counts = field("num_cat")
        ends = np.cumsum(counts + (counts > 0))
        words = np.where(counts > 0, bounds[ends - 1], 0)
        place = (ends - counts - 1)[tree[has_set]] + threshold[has_set].astype(np.intp)
        sets[has_set, 0] = (np.cumsum(words) - words)[tree[has_set]] + bounds[place]
        sets[has_set, 1] = bounds[place + 1] - bounds[place]

    runs = booster.num_model_per_iteration()
    ensemble = Ensemble(
        roots=np.where(leaves > 1, first_test, ~first_leaf),
        group=np.arange(len(trees)) % runs,
        children=children,
        column=column,
        threshold=threshold,
        missing_left=missing_left,
        worth=field("leaf_value", float)[:, None],
        start=np.zeros(runs),
        reading=[(flush, _LIGHTGBM_ZERO), (blank, zero)],
        sets=sets,
        bits=field("cat_threshold").astype(np.uint32),
    )
    divisor = len(trees) // runs if "\naverage_output" in head else 1
    numbers = partial(with_codes, booster.pandas_categorical)
    if (steepness := re.search(r" sigmoid:(\S+)", head)) and float(steepness[1]) != 1:
        yield Reading(ensemble, Link(float(steepness[1]), divisor), numbers)
    yield Reading(ensemble, Link(divisor=divisor), numbers)


def xgboost_booster(model: Any) -> Any:
    """The booster of one of XGBoost's own classes, or None."""
    name = kind(model, "xgboost")
    return model if name == "Booster" else model.get_booster() if name.startswith("XGB") else None


def xgboost_numbers(booster: Any) -> Callable[[Any], Matrix]:
    """Gives data as numbers, with categories coded as in training if the booster has kept them."""
    places = [str(n) for n in range(booster.num_features())]
    known = xgboost_hints(booster, places)
    levels = [known.levels.get(place) for place in places if place in known.categories]
    return partial(with_codes, levels if any(levels) else [])


def read_xgboost(model: Any, missing: list[float]) -> Iterator[Reading]:
    """The trees up to the best round, and then all of them. ``missing`` stand for no value."""
    booster = xgboost_booster(model)
    learner = json.loads(booster.save_raw("json"))["learner"]
    if learner["gradient_booster"]["name"] != "gbtree":
        return
    saved, settings = learner["gradient_booster"]["model"], learner["learner_model_param"]
    runs = max(1, int(settings["num_class"]))
    base = np.broadcast_to(np.array(json.loads(settings["base_score"]), np.float32), runs)
    # The file holds the start as an output, and the objective says which margin that is.
    objective = learner["objective"]["name"]
    if objective.endswith(":logistic"):
        base = np.array([-math.log(np.float32(1) / p - np.float32(1)) for p in base])
    elif objective.endswith(("poisson", "gamma", "tweedie", "cox", "aft")):
        base = np.array([math.log(p) for p in base])
    counts = [len(saved["trees"])]
    if (best := booster.attr("best_iteration")) is not None:
        counts.insert(0, saved["iteration_indptr"][int(best) + 1])
    numbers = xgboost_numbers(booster)
    for count in counts:
        fields = _xgboost_nodes(saved["trees"][:count])
        reading = [(narrow, 0.0), *((blank, np.float32(code)) for code in missing)]
        group = np.array(saved["tree_info"][:count])
        yield Reading(Ensemble(**fields, group=group, start=base, reading=reading), Link(), numbers)


def _xgboost_nodes(trees: list[dict[str, Any]]) -> dict[str, Any]:
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise Unsupported

    def field(name: str, dtype: Any = np.int64) -> Any:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), dtype)

    sizes = np.array([len(tree["left_children"]) for tree in trees])
    left, right = field("left_children"), field("right_children")
    conditions, has_set = field("split_conditions", np.float32), field("split_type") > 0
    listed = [len(tree["categories_nodes"]) for tree in trees]
    owners = field("categories_nodes") + np.repeat(np.cumsum(sizes) - sizes, listed)
    members = field("categories")
    words = int(members.max(initial=0)) // 32 + 1
    bits, sets = np.zeros(len(owners) * words, np.uint32), np.zeros((len(left), 2), np.intp)
    sets[owners, 0], sets[owners, 1] = np.arange(len(owners)) * words, words
    cells = np.repeat(sets[owners, 0], field("categories_sizes")) + (members >> 5)
    np.bitwise_or.at(bits, cells, (1 << (members & 31)).astype(np.uint32))
    # XGBoost sends a row left if it is below the condition, or if it is not in the set.
    return {"bits": bits} | from_nodes(
        sizes,
        np.where(has_set, right, left),
        np.where(has_set, left, right),
        conditions,
        column=field("split_indices"),
        threshold=np.nextafter(conditions, np.float32(-np.inf)).astype(float),
        missing_left=(field("default_left") > 0) ^ has_set,
        sets=sets,
    )
