"""Perceptrons and linear models, with the encoding of categories folded into the first layer."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.models.fast.encoder import Encoder
from cbr_xai.models.fast.kernels import first_layer
from cbr_xai.models.fast.kinds import kind
from cbr_xai.models.fast.links import logistic

# BLAS picks its order of additions by the shape of a product. Giving it blocks of one height,
# which its usual tile sizes divide, makes a row's output the same in any batch.
_BLOCK = 48
_ROWS_AT_ONCE = 8 * _BLOCK  # so that the activations stay in the processor's cache
_PERCEPTRONS = {"MLPClassifier", "MLPRegressor"}
_LINEAR = {
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("HuberRegressor", "SGDRegressor", "PoissonRegressor", "GammaRegressor", "TweedieRegressor"),
    *("LogisticRegression", "LogisticRegressionCV", "LinearSVC", "LinearSVR", "RidgeClassifier"),
}
_ACTIVATIONS: dict[str, Callable[[Matrix], Matrix]] = {
    "identity": lambda scores: scores,
    "relu": lambda scores: np.maximum(scores, 0, out=scores),
    "tanh": np.tanh,
    "logistic": logistic,
}


def has_layers(model: Any) -> bool:
    """Whether the model is one of the known perceptrons or linear models."""
    return kind(model) in _PERCEPTRONS | _LINEAR


class Layers:
    """The first layer has a line of weights for each number and for each level of a category."""

    def __init__(self, model: Any, encoder: Encoder) -> None:
        if kind(model) in _PERCEPTRONS:
            weights, biases, self._activation = model.coefs_, model.intercepts_, model.activation
        else:
            weights, biases = [np.atleast_2d(model.coef_).T], [model.intercept_]
        first, *rest = (np.ascontiguousarray(matrix, float) for matrix in weights)
        self._rest = [
            (matrix, np.tile(bias, (_BLOCK, 1)).astype(float))
            for matrix, bias in zip(rest, biases[1:], strict=True)
        ]
        self.linear, self.inputs, self._units = not rest, encoder.read, first.shape[1]
        folded = [table @ first[places] for places, table in encoder.tables.values()]
        self._weights = np.vstack([first[encoder.numbers], *folded])
        self._lines = np.cumsum([0, *[1] * len(encoder.numbers), *map(len, folded)])[:-1]
        bias = np.broadcast_to(biases[0], self._units).astype(float)
        kinds = self.inputs.category.view(np.uint8), len(self.inputs)
        self._first = first_layer.bound(self._weights, bias, self._lines, *kinds, self._units)

    def margins(self, values: Matrix) -> Matrix:
        """The last layer before its activation, from rows' inputs."""
        if self.linear:
            out = np.empty((len(values), self._units))
            self._first(values, len(values), out)
            return out
        parts = []
        for start in range(0, len(values), _ROWS_AT_ONCE):
            part = values[start : start + _ROWS_AT_ONCE]
            scores: Any = np.zeros((-(-len(part) // _BLOCK), _BLOCK, self._units))
            self._first(part, len(part), scores)
            for weights, bias in self._rest:
                scores = _ACTIVATIONS[self._activation](scores) @ weights
                scores += bias
            parts.append(scores.reshape(-1, scores.shape[-1])[: len(part)])
        return np.concatenate(parts)

    def shapley(self, x: Vector, background: Matrix, players: Indices, weights: Matrix) -> Vector:
        """As ``Trees.shapley``, for a linear model."""
        rows, category = np.vstack([background, x]), self.inputs.category
        lines = self._lines + np.where(category, rows, 0).astype(np.intp)
        terms = self._weights[lines] * np.where(category, 1.0, rows)[:, :, None]
        each = np.einsum("bik,bk->i", terms[-1] - terms[:-1], weights)
        return np.asarray(np.bincount(players, each), float)
