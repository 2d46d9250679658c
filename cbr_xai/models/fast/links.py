"""From a model's margins to its outputs. Which link a model has is found from its own answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.models.fast.kernels import exponentials
from cbr_xai.models.fast.kinds import Unsupported

_TOLERANCE, _SINGLE_TOLERANCE = 1e-12, 1e-5


@cache
def _expit() -> Any:
    from scipy.special import expit

    return expit


def logistic(scores: Matrix) -> Matrix:
    """The logistic function, in the precision of its argument."""
    return np.asarray(_expit()(scores))


def _exp(scores: Matrix) -> Matrix:
    values = np.array(scores, order="C")
    exponentials(values, values.size)
    return values


def _softmax(scores: Matrix, exp: Callable[[Matrix], Matrix] = np.exp) -> Matrix:
    odds = exp(scores - scores.max(axis=1, keepdims=True))
    total = odds[:, 0].astype(float)
    for column in odds.T[1:]:
        total += column
    return np.asarray(odds / total[:, None].astype(odds.dtype))


# numpy and the C library round some exponentials differently, so both are on offer.
_CURVES: dict[str, Callable[[Matrix], Matrix]] = {
    "identity": lambda scores: scores,
    "logistic": logistic,
    "softmax": _softmax,
    "exp": np.exp,
    "softmax in C": lambda scores: _softmax(scores, _exp),
    "exp in C": _exp,
}


@dataclass(frozen=True)
class Link:
    """outputs = curve(margins × scale / divisor + offset), with the other class put in front."""

    scale: float = 1.0
    divisor: float = 1.0
    offset: Any = None
    curve: str = "identity"
    binary: bool = False
    widened: int = 0  # float32 becomes float64 at the end (0), after the curve (1) or before (2)

    def scores(self, margins: Matrix) -> Matrix:
        """What the curve is applied to."""
        scores = margins.astype(float) if self.widened == 2 else margins
        scores = scores if self.scale == 1 else scores * self.scale
        scores = scores if self.divisor == 1 else scores / self.divisor
        return scores if self.offset is None else scores + self.offset

    def __call__(self, margins: Matrix) -> Matrix:
        outputs = _CURVES[self.curve](self.scores(margins))
        outputs = outputs.astype(float, copy=False) if self.widened else outputs
        return np.concatenate([1 - outputs, outputs], axis=1) if self.binary else outputs

    def fitted(self, margins: Matrix, real: Matrix) -> "Link":
        """This link with the curve that gives the real outputs; bit for bit, if any does."""
        binary = (margins.shape[1], real.shape[1]) == (1, 2)
        stages = range(3 if margins.dtype == np.float32 else 1)
        close = []
        for curve, widened in product(_CURVES, stages):
            if curve.startswith("softmax") and margins.shape[1] == 1:
                continue
            link = replace(self, curve=curve, binary=binary, widened=widened)
            with np.errstate(all="ignore"):
                outputs = link(margins)
            if np.array_equal(outputs, real):
                return link
            if agree(outputs, real):
                close.append(link)
        if not close:
            raise Unsupported
        return close[0]

    def slopes(self, margins: Matrix) -> Matrix | None:
        """Per row b but the last, x: a matrix J with outputs(x) − outputs(b) = J (x − b).

        The shape is (rows, outputs, margins). For a softmax, J = diag(L) − L Lᵀ / ΣL, where L
        holds the logarithmic means of each class's two probabilities.
        """
        factor, count = self.scale / self.divisor, margins.shape[1]
        if count == 1:
            return secants(self, margins)
        if self.curve == "identity":
            return np.tile(factor * np.eye(count), (len(margins) - 1, 1, 1))
        if not self.curve.startswith("softmax"):
            return None
        shares = _softmax(self.scores(margins.astype(float))).clip(1e-300)
        gap = np.abs(np.log(shares[-1] / shares[:-1])).clip(1e-300)
        means = np.maximum(shares[-1], shares[:-1]) * -np.expm1(-gap) / gap
        outer = means[:, :, None] * means[:, None] / means.sum(axis=1)[:, None, None]
        return np.asarray(factor * (means[:, :, None] * np.eye(count) - outer))


def secants(link: Callable[[Matrix], Matrix], margins: Matrix) -> Matrix:
    """``Link.slopes`` for any function of one margin. Where margins tie, its derivative."""
    margins = margins.astype(float)
    ends = np.vstack([margins[-1] - 1e-6, margins[-1] + 1e-6])
    outputs, gaps = link(np.vstack([margins, ends])), margins[-1] - margins[:-1]
    tied = np.abs(gaps) < 1e-9 * max(1.0, abs(margins[-1, 0]))
    width = max(ends[1, 0] - ends[0, 0], 1e-6)
    rises = np.where(tied, outputs[-1] - outputs[-2], outputs[-3] - outputs[:-3])
    return np.asarray(rises / np.where(tied, width, gaps))[:, :, None]


def agree(outputs: Matrix | None, real: Matrix) -> bool:
    """Whether outputs are the real ones, as closely as the model's own precision allows."""
    if outputs is None or outputs.shape != real.shape:
        return False
    last = real[:, -1]  # the first class may be 1 minus it, worked out in float64
    single = np.array_equal(last, last.astype(np.float32))
    tolerance = _SINGLE_TOLERANCE if single else _TOLERANCE
    return bool(np.allclose(outputs, real, rtol=tolerance, atol=tolerance * np.abs(real).mean()))
