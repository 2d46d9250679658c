"""Perceptrons and linear models, which are perceptrons of one layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.models.fast.kinds import kind

# BLAS picks its order of additions by the shape of a product. Giving it blocks of one height,
# which its usual tile sizes divide, makes a row's output the same in any batch.
_BLOCK = 48
_BLOCKS_AT_ONCE = 8  # so that the activations stay in the processor's cache
_LINEAR = {"LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"}
_LOGISTIC = {"LogisticRegression", "LogisticRegressionCV"}


def _logistic(scores: Matrix) -> Matrix:
    from scipy.special import expit

    return np.asarray(expit(scores))


def _softmax(scores: Matrix) -> Matrix:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


_ACTIVATIONS: dict[str, Callable[[Matrix], Matrix]] = {
    "identity": lambda scores: scores,
    "relu": lambda scores: np.maximum(scores, 0, out=scores),
    "tanh": np.tanh,
    "exp": np.exp,
    "logistic": _logistic,
    "softmax": _softmax,
}


@dataclass
class Layers:
    """Weights, bias and activation for each layer."""

    layers: list[tuple[Matrix, Matrix, Callable[[Matrix], Matrix]]]
    binary: bool  # the last layer gives only the second class's probability

    def __call__(self, matrix: Matrix) -> Matrix:
        """The model's outputs for preprocessed rows."""
        padded = np.zeros((-(-len(matrix) // _BLOCK) * _BLOCK, matrix.shape[1]))
        padded[: len(matrix)] = matrix
        blocks, parts = padded.reshape(-1, _BLOCK, matrix.shape[1]), []
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            values = blocks[start : start + _BLOCKS_AT_ONCE]
            for weights, bias, activation in self.layers:
                values = values @ weights
                values += bias
                values = activation(values)
            parts.append(values)
        outputs = np.concatenate(parts).reshape(len(padded), -1)[: len(matrix)]
        return np.concatenate([1 - outputs, outputs], axis=1) if self.binary else outputs


def read_layers(model: Any) -> Layers | None:
    """The model as layers, if it is one of the known kinds."""
    binary = len(getattr(model, "classes_", ())) == 2
    if kind(model) in ("MLPClassifier", "MLPRegressor"):
        weights, biases = model.coefs_, model.intercepts_
        names = [model.activation] * (len(weights) - 1) + [model.out_activation_]
    elif kind(model) in _LINEAR | _LOGISTIC:
        weights, biases = [np.atleast_2d(model.coef_).T], [model.intercept_]
        names = ["identity" if kind(model) in _LINEAR else "logistic" if binary else "softmax"]
    else:
        return None
    layers = [
        (np.ascontiguousarray(w, float), np.tile(b, (_BLOCK, 1)).astype(float), _ACTIVATIONS[name])
        for w, b, name in zip(weights, biases, names, strict=True)
    ]
    return Layers(layers, binary)
