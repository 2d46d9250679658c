"""``CalibratedClassifierCV``: the mean of compiled members, each with its calibration curves."""

from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.models.fast.compiled import compile_whole
from cbr_xai.models.fast.kinds import Unsupported, kind
from cbr_xai.models.fast.links import agree, logistic, secants
from cbr_xai.models.fast.plan import Plan, steps_of


class _Member:
    """One fitted classifier and its calibrators, as a link from its margins."""

    def __init__(self, outer: Plan, member: Any, by_logits: bool) -> None:
        steps = [*outer.transformers, *steps_of(member.estimator)]
        plan, self._calibrators = Plan(outer.wrapper, outer.probes, steps), member.calibrators
        self._by_logits = by_logits and member.method == "sigmoid"
        scores = hasattr(member.estimator, "decision_function") and not by_logits
        respond = getattr(plan.estimator, "decision_function" if scores else "predict_proba")
        real = np.asarray(respond(plan.sample), float).reshape(len(plan.plain), -1)
        self.compiled = compile_whole(plan, plan.plain, real)
        self.binary = len(member.classes) == 2
        if len(self._calibrators) != (1 if self.binary else len(member.classes)):
            raise Unsupported
        if not agree(self(self.compiled.margins(plan.plain)), member.predict_proba(outer.sample)):
            raise Unsupported

    def __call__(self, margins: Matrix) -> Matrix:
        responses = self.compiled.link(margins).T[-len(self._calibrators) :]
        if self._by_logits:
            from scipy.special import logit

            tiny = np.finfo(responses.dtype).eps
            responses = logit(responses.clip(tiny, 1 - tiny))
        pairs = zip(self._calibrators, responses, strict=True)
        shares = np.array([_calibrate(*pair) for pair in pairs], float).T.copy()
        if self.binary:
            return np.concatenate([1 - shares, shares], axis=1)
        total = shares.sum(axis=1, keepdims=True)
        uniform = np.full_like(shares, 1 / shares.shape[1])
        return np.asarray(np.divide(shares, total, out=uniform, where=total != 0))

    def slopes(self, margins: Matrix) -> Matrix | None:
        """As ``Link.slopes``, for two classes."""
        if margins.shape[1] == 1:
            return secants(self, margins)
        if not self.binary:
            return None
        # A forest has a margin for each class, and only the second one is calibrated.
        slopes = secants(lambda second: self(np.tile(second, 2)), margins[:, 1:])
        return np.concatenate([np.zeros_like(slopes), slopes], axis=2)


def _calibrate(calibrator: Any, responses: Any) -> Any:
    if kind(calibrator) == "_SigmoidCalibration":
        return logistic(-(calibrator.a_ * responses + calibrator.b_))
    if kind(calibrator) != "IsotonicRegression":
        raise Unsupported
    dtype = calibrator.X_thresholds_.dtype
    inside = responses.astype(dtype).clip(calibrator.X_min_, calibrator.X_max_)
    return calibrator.f_(inside).astype(dtype)


class Calibrated:
    """A calibrated classifier whose members can all be compiled."""

    def __init__(self, plan: Plan) -> None:
        if kind(plan.estimator) != "CalibratedClassifierCV":
            raise Unsupported
        members = plan.estimator.calibrated_classifiers_
        try:
            self._members = [_Member(plan, member, by_logits=False) for member in members]
        except Unsupported:  # newer versions start from probabilities, and a sigmoid from logits
            self._members = [_Member(plan, member, by_logits=True) for member in members]
        self.head = self._members[0].compiled.head

    def __call__(self, rows: Matrix) -> Matrix:
        outputs = sum(member(member.compiled.margins(rows)) for member in self._members)
        return np.asarray(outputs / len(self._members))

    def shapley(self, rows: Matrix, players: Indices) -> Matrix | None:
        """The mean of the members' values."""
        values = [member.compiled.shapley(rows, players, member) for member in self._members]
        found = [own for own in values if own is not None]
        return np.mean(found, axis=0) if len(found) == len(values) else None
