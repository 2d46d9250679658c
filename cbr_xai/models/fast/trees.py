"""Every kind of tree ensemble in one form: trees whose leaf values are summed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.models.fast.kinds import Unsupported, kind

FORESTS = {
    family + task
    for family in ("RandomForest", "ExtraTrees", "DecisionTree", "ExtraTree")
    for task in ("Classifier", "Regressor")
}
BOOSTERS = {"GradientBoostingClassifier", "GradientBoostingRegressor"}
HISTOGRAMS = {"HistGradientBoostingClassifier", "HistGradientBoostingRegressor"}


class Nodes(NamedTuple):
    """The nodes of all trees, end to end. Children are numbered within their own tree."""

    leaf: Mask
    left: Indices
    right: Indices
    column: Indices
    threshold: Vector  # at or below it, a row goes left
    missing_left: Mask


@dataclass
class Ensemble:
    """Trees in ``groups`` equal runs; each run is summed by itself, as boosting does per class."""

    sizes: Indices  # nodes per tree
    values: Matrix  # (outputs, nodes)
    groups: int
    finish: Callable[[Matrix], Matrix]  # from sums (n, outputs × groups) to the model's outputs
    nodes: Callable[[], Nodes]
    trees: list[Any]  # scikit-learn's compiled trees, which compare in float32, if it has them

    def outputs(self, values: Matrix, leaves: Indices) -> Matrix:
        """The model's outputs from each row's leaves, shape (n, trees), as places in ``values``."""
        leaves = leaves.reshape(len(leaves), self.groups, -1)
        # Summing along the last axis gives each row the same order of additions in any batch.
        sums = [line.take(leaves).sum(axis=2) for line in values]
        return self.finish(np.concatenate(sums, axis=1))


def read_ensemble(model: Any) -> Ensemble | None:
    """The model as an ensemble, if it is one of the known kinds."""
    if kind(model) in FORESTS:
        return _forest(model)
    if kind(model) in BOOSTERS:
        return _booster(model)
    return _histogram(model) if kind(model) in HISTOGRAMS else None


def _forest(model: Any) -> Ensemble:
    if model.n_outputs_ != 1:
        raise Unsupported
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    count, binary = len(trees), len(getattr(model, "classes_", ())) == 2

    def finish(sums: Matrix) -> Matrix:
        return (np.concatenate([count - sums, sums], axis=1) if binary else sums) / count

    values = np.concatenate([tree.value[:, 0, int(binary) :] for tree in trees])
    return _compiled(trees, np.ascontiguousarray(values.T), 1, finish)


def _booster(model: Any) -> Ensemble:
    if model.init not in (None, "zero"):
        raise Unsupported  # the starting score would depend on the row
    trees = [member.tree_ for member in model.estimators_.T.ravel()]
    values = model.learning_rate * np.concatenate([tree.value[:, 0, 0] for tree in trees])
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    return _compiled(trees, values[None], model.estimators_.shape[1], _link(model, start))


def _compiled(
    trees: list[Any], values: Matrix, groups: int, finish: Callable[[Matrix], Matrix]
) -> Ensemble:
    def nodes() -> Nodes:
        fields = ("children_left", "children_right", "feature", "threshold", "missing_go_to_left")
        left, right, column, threshold, missing = (
            np.concatenate([getattr(tree, field) for tree in trees]) for field in fields
        )
        return Nodes(left < 0, left, right, column, threshold, missing != 0)

    sizes = np.array([tree.node_count for tree in trees])
    return Ensemble(sizes, values, groups, finish, nodes, trees)


def _histogram(model: Any) -> Ensemble:
    if model.is_categorical_ is not None:
        raise Unsupported
    trees = [tree.nodes for run in zip(*model._predictors, strict=True) for tree in run]
    fields = ("is_leaf", "left", "right", "feature_idx", "num_threshold", "missing_go_to_left")
    leaf, left, right, column, threshold, missing, values = (
        np.concatenate([tree[field] for tree in trees]) for field in (*fields, "value")
    )
    nodes = Nodes(leaf != 0, left, right, column, threshold, missing != 0)
    sizes, finish = np.array(list(map(len, trees))), _link(model, model._baseline_prediction)
    return Ensemble(sizes, values[None], model.n_trees_per_iteration_, finish, lambda: nodes, [])


def _link(model: Any, start: Matrix) -> Callable[[Matrix], Matrix]:
    loss = model._loss
    inverse = loss.predict_proba if hasattr(model, "classes_") else loss.link.inverse
    return lambda sums: inverse(sums + start)
