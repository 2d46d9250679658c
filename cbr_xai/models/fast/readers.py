"""What a reader makes of a tree model, and the reader for scikit-learn's."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.models.fast.encoder import dense
from cbr_xai.models.fast.kinds import Unsupported, kind
from cbr_xai.models.fast.links import Link
from cbr_xai.models.fast.operations import narrow
from cbr_xai.models.fast.trees import Ensemble, from_nodes

_TASKS = ("Classifier", "Regressor")
_FORESTS = {
    family + task
    for family in ("RandomForest", "ExtraTrees", "DecisionTree", "ExtraTree")
    for task in _TASKS
}
_BOOSTERS = {"GradientBoosting" + task for task in _TASKS}
_HISTOGRAMS = {"HistGradientBoosting" + task for task in _TASKS}


class Reading(NamedTuple):
    """One way in which a model may be called. The real outputs decide between several."""

    ensemble: Ensemble
    link: Link = Link()
    numbers: Callable[[Any], Matrix] = dense  # the estimator's input as its trees see it


def read_sklearn(model: Any) -> Iterator[Reading]:
    """The model's trees, if it is one of the known kinds."""
    if kind(model) in _FORESTS and model.n_outputs_ == 1:
        members = getattr(model, "estimators_", [model])
        worth = np.concatenate([member.tree_.value[:, 0] for member in members])
        start, group = np.zeros(worth.shape[1]), np.zeros(len(members), int)
        yield Reading(_plain(model, members, worth, start, group), Link(divisor=len(members)))
    elif kind(model) in _BOOSTERS and model.init in (None, "zero"):  # else it varies by row
        members, (rounds, runs) = model.estimators_.ravel(), model.estimators_.shape
        worth = model.learning_rate * np.concatenate([m.tree_.value[:, 0, 0] for m in members])
        start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
        ensemble = _plain(model, members, worth, start, np.tile(np.arange(runs), rounds))
        yield Reading(ensemble)
        if model.loss == "exponential":
            yield Reading(ensemble, Link(scale=2.0))
    elif kind(model) in _HISTOGRAMS:
        yield _histogram(model)


def _plain(model: Any, members: Any, worth: Any, start: Any, group: Any) -> Ensemble:
    for part in (model, *members):
        # Newer versions split on sets of categories, which the arrays below do not show.
        declared = getattr(part, "categorical_features", None)
        by_dtype = isinstance(declared, str)  # such a column is refused when it is met
        if np.any(getattr(part, "is_categorical_", False)) or not (declared is None or by_dtype):
            raise Unsupported
    fields = ("children_left", "children_right", "feature", "threshold", "missing_go_to_left")
    left, right, column, threshold, missing = (
        np.concatenate([getattr(member.tree_, field) for member in members]) for field in fields
    )
    sizes = [member.tree_.node_count for member in members]
    tests = {"column": column, "threshold": threshold, "missing_left": missing != 0}
    nodes = from_nodes(sizes, left, right, worth, **tests)
    return Ensemble(**nodes, group=group, start=start, reading=[(narrow, 0.0)])


def _histogram(model: Any) -> Reading:
    trees = [tree for one_round in model._predictors for tree in one_round]
    nodes, sizes = np.concatenate([tree.nodes for tree in trees]), [len(t.nodes) for t in trees]
    bitsets = [tree.raw_left_cat_bitsets for tree in trees]
    counts, words = list(map(len, bitsets)), bitsets[0].shape[1]
    first_set = np.repeat(np.cumsum(counts) - counts, sizes) + nodes["bitset_idx"]
    sets = np.column_stack([first_set * words, np.where(nodes["is_categorical"], words, 0)])
    # The model moves its categorical columns to the front.
    coded = model.is_categorical_
    order = np.arange(model.n_features_in_) if coded is None else np.argsort(~coded, kind="stable")
    fields = from_nodes(
        sizes,
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp)),
        nodes["right"].astype(np.intp),
        nodes["value"],
        column=order[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"] != 0,
        sets=sets,
    )
    group = np.arange(len(trees)) % model.n_trees_per_iteration_
    start, bits = model._baseline_prediction.ravel(), np.concatenate(bitsets).ravel()

    def numbers(data: Any) -> Matrix:
        return dense(model._preprocess_X(data, reset=False))[:, np.argsort(order)]

    return Reading(Ensemble(**fields, group=group, start=start, bits=bits), numbers=numbers)
