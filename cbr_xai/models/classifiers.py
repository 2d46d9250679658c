"""Estimators that classify: one share for each class, with the outcomes of their ``predict``."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from cbr_xai.arrays import Matrix
from cbr_xai.errors import ModelError
from cbr_xai.models import lightgbm_models, outputs, xgboost_models
from cbr_xai.models.catboost_models import catboost_scale
from cbr_xai.models.functions import by_answer
from cbr_xai.models.kinds import LIBRARIES, is_a, last_step, library_of, overrides_predict
from cbr_xai.models.outputs import Call, Naming, one_hot, softmax, trial
from cbr_xai.models.predictor import Predictor

# Their ``predict`` need not pick the likeliest class of their ``predict_proba``.
_OWN_MIND = (
    "DummyClassifier",
    "OneVsRestClassifier",
    "RFE",
    "SGDClassifier",
    "SelfTrainingClassifier",
    "StackingClassifier",
)
# The losses of LightGBM and XGBoost under which ``predict_proba`` lies between 0 and 1. Under any
# other it gives a raw score, which ``predict`` compares with 0.5.
_SCALES = {
    **dict.fromkeys(("binary", "multiclass", "cross_entropy"), outputs.PROBABILITY),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), outputs.PROBABILITY),
    **dict.fromkeys(("multi:softmax", "multi:softprob"), outputs.PROBABILITY),
    "multiclassova": outputs.EACH_ALONE,
    "binary:hinge": outputs.VOTE,
}


def adapt_classifier(
    model: Any, feed: Call, classes: list[Any], sample: pd.DataFrame, naming: Naming
) -> Predictor:
    last = last_step(model)
    if len(classes) == 1:
        raise ModelError(
            f"the model was trained on one class only ({classes[0]}), so it has no other outcome "
            "to explain against. Train it on rows of at least two."
        )
    cut = None if overrides_predict(model) else _cut_off(last, classes)
    if cut is None:
        shares, scale = _shares(model, last, classes)
    else:
        shares, scale = _cut_shares(model, last, classes, *cut)
    own = None if is_a(last, "xgboost", "XGBModel") else classes  # it only ever saw 0, 1, ...
    predictor = outputs.classifier(lambda f: shares(feed(f)), model, sample, naming, own, scale)
    if cut is not None and scale == outputs.PROBABILITY and predictor.labels:
        return replace(predictor, threshold={predictor.labels[cut[0]]: cut[1]})
    if cut is None and scale != outputs.VOTE and _may_overrule(model, last, len(classes)):
        return outputs.obeying(predictor, lambda f: one_hot(model.predict(feed(f)), classes))
    return predictor


def _may_overrule(model: Any, last: Any, classes: int) -> bool:
    """Whether ``predict`` may choose another class than the one with the highest score."""
    return (
        overrides_predict(model)
        or library_of(last) not in LIBRARIES
        or is_a(last, "sklearn", *_OWN_MIND)
        or (is_a(last, "sklearn", "BaseSVC") and classes > 2)
        or (
            is_a(last, "catboost", "CatBoost")
            and "binclass_probability_threshold" in dict(last.get_metadata())
        )
    )


def _booster_shares(model: Any, last: Any) -> tuple[Call, str] | None:
    """A booster's shares and their scale, which depend on its loss. None for any other model."""
    if is_a(last, "catboost", "CatBoost"):
        return model.predict_proba, catboost_scale(last)
    if is_a(last, "lightgbm", "LGBMModel"):
        loss = lightgbm_models.objective(last.booster_)
    elif is_a(last, "xgboost", "XGBModel"):
        if callable(last.objective):
            return model.predict_proba, outputs.score_scale(last.n_classes_)
        loss = xgboost_models.config(last.get_booster())["objective"]["name"]
    else:
        return None
    if loss == "custom":
        return lambda rows: softmax(model.predict_proba(rows)), outputs.score_scale(last.n_classes_)
    if loss in _SCALES:
        return model.predict_proba, _SCALES[loss]
    if loss == "binary:logitraw" and xgboost_models.applies_sigmoid(last):
        # Class weights move the cut-off, the sigmoid of 0.5, back to a share of one half.
        cut = float(expit(np.float32(0.5)))

        def shares(rows: Any) -> Matrix:
            second = model.predict_proba(rows)[:, 1].astype(float)
            weighted: Matrix = np.column_stack([(1 - second) * cut, second * (1 - cut)])
            return weighted / weighted.sum(axis=1)[:, None]

        return shares, outputs.PAST_CUT_OFF
    return lambda rows: softmax(model.predict_proba(rows)[:, 1] - 0.5), outputs.PAST_CUT_OFF


def _shares(model: Any, last: Any, classes: list[Any]) -> tuple[Call, str]:
    """The function that gives one share per class, and its scale in words."""

    def votes(rows: Any) -> Matrix:
        return one_hot(model.predict(rows), classes)

    machine = is_a(last, "sklearn", "BaseSVC")  # its probabilities are a second, separate model
    if special := _booster_shares(model, last):
        return special
    if hasattr(model, "predict_proba") and not machine:
        shares, scale = model.predict_proba, outputs.PROBABILITY
    elif hasattr(model, "decision_function"):
        signs = np.eye(1 if len(classes) == 2 else len(classes))
        if machine and len(classes) > 2 and last.decision_function_shape == "ovo":
            signs = np.array([first - second for first, second in itertools.combinations(signs, 2)])

        def shares(rows: Any) -> Matrix:
            return softmax(outputs.table(model.decision_function(rows), len(rows)) @ signs)

        scale = outputs.score_scale(len(classes))
    else:
        return votes, outputs.VOTE
    return shares, scale


def _cut_off(last: Any, classes: list[Any]) -> tuple[int, float] | None:
    """The position of the class that the model predicts from a cut-off up, and that cut-off."""
    if is_a(last, "sklearn", "TunedThresholdClassifierCV"):
        positive, cut = last._curve_scorer._get_pos_label(), last.best_threshold_
    elif is_a(last, "sklearn", "FixedThresholdClassifier"):
        positive, cut = last.pos_label, last.threshold
        if cut == "auto":
            cut = 0.0 if _cuts_scores(last) else 0.5
    else:
        return None
    return 1 if positive is None else classes.index(positive), float(cut)


def _cuts_scores(last: Any) -> bool:
    return last.response_method == "decision_function" or not hasattr(last, "predict_proba")


def _cut_shares(
    model: Any, last: Any, classes: list[Any], positive: int, cut: float
) -> tuple[Call, str]:
    if _cuts_scores(last):
        shift = (cut - 1e-9) * (1 if positive else -1)  # a score on the cut-off is positive
        return lambda rows: softmax(model.decision_function(rows) - shift), outputs.PAST_CUT_OFF
    if 0 < cut < 1:
        return model.predict_proba, outputs.PROBABILITY
    return lambda rows: one_hot(model.predict(rows), classes), outputs.VOTE


def adapt_without_classes(
    shares: Call, predict: Call, model: Any, sample: pd.DataFrame, naming: Naming
) -> Predictor:
    """A classifier that does not say which of its probabilities is that of which answer."""
    predictor, answer = by_answer(shares, model, sample, naming), np.ravel(trial(predict, sample))
    labels, found = predictor.labels, set(outputs.distinct(answer.tolist()))
    if labels is None or (
        answer.dtype.kind == "f" and not all(float(n).is_integer() for n in found)
    ):
        return predictor
    order: list[Any] = labels
    if found <= set(range(len(labels))) and set(labels) != set(range(1, len(labels) + 1)):
        order = list(range(len(labels)))
    elif not found <= set(labels) or (
        naming.labels is None and _disagree(predictor, sample, answer)
    ):
        raise ModelError(
            f"the model predicts {sorted(found, key=str)}, but does not say which of its "
            "probabilities is that of which. Give its labels in the order of predict_proba."
        )
    return outputs.obeying(predictor, lambda frame: one_hot(predict(frame), order))


def _disagree(predictor: Predictor, sample: pd.DataFrame, answer: Any) -> bool:
    """Whether some label is not more probable where it is predicted than where it is not."""
    shares, votes = predictor.predict(sample), one_hot(answer, predictor.labels or []) > 0
    mixed = [n for n in range(votes.shape[1]) if 0 < votes[:, n].sum() < len(votes)]
    return not mixed or any(
        shares[votes[:, n], n].mean() <= shares[~votes[:, n], n].mean() for n in mixed
    )
