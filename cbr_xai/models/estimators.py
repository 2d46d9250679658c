"""scikit-learn estimators and pipelines, and whatever follows their conventions."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.errors import ModelError
from cbr_xai.models import outputs
from cbr_xai.models.boosters import lightgbm_levels
from cbr_xai.models.columns import arranger, check_width
from cbr_xai.models.inspect import hints
from cbr_xai.models.kinds import is_a, last_step, unwrapped
from cbr_xai.models.outputs import Call, Naming, following, one_hot, softmax, trial
from cbr_xai.models.predictor import Predictor

_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")
# Their ``predict`` need not pick the likeliest class of their ``predict_proba``.
_OWN_MIND = (
    "DummyClassifier",
    "OneVsRestClassifier",
    "RFE",
    "SGDClassifier",
    "SelfTrainingClassifier",
    "StackingClassifier",
)


def adapt_estimator(model: Any, sample: pd.DataFrame, naming: Naming) -> Predictor:
    """Outputs whose outcomes are those of the estimator's own ``predict``."""
    last = last_step(model)
    _check_usable(model, last)
    method = next(name for name in ("predict", "score_samples") if hasattr(model, name))
    feed = feeder(model, getattr(model, method), sample)

    def calling(name: str) -> Call:
        return lambda frame: getattr(model, name)(feed(frame))

    if outputs.table(trial(calling(method), sample), len(sample)).shape[1] > 1:
        raise outputs.several_outputs()
    if is_a(last, "sklearn", "OutlierMixin"):
        return outputs.anomalies(calling("decision_function"), model, sample, naming)
    if (classes := getattr(model, "classes_", None)) is not None:
        return _classifier(model, feed, list(classes), sample, naming)
    if is_a(last, "sklearn", "BaseMixture"):
        own_numbers = range(last.n_components)
        return outputs.classifier(calling("predict_proba"), model, sample, naming, own_numbers)
    if is_a(last, "sklearn", "ClusterMixin") and hasattr(last, "labels_"):
        return _classifier(model, feed, list(range(last.labels_.max() + 1)), sample, naming)
    if is_a(last, "sklearn", "RegressorMixin") or method == "score_samples":
        return outputs.regression(calling(method), model, sample, naming)
    best = "predict_proba" if hasattr(model, "predict_proba") else method
    return outputs.by_answer(calling(best), model, sample, naming)


def _check_usable(model: Any, last: Any) -> None:
    name = type(last).__name__
    if type(last).__module__.partition(".")[0] in _LIBRARIES and not _fitted(last):
        raise ModelError(f"the {name} is not fitted. Call its fit method first, then pass it.")
    if is_a(last, "sklearn", "LocalOutlierFactor") and not last.novelty:
        raise ModelError("this LocalOutlierFactor cannot score new rows. Fit it with novelty=True.")
    if not hasattr(model, "predict") and not hasattr(model, "score_samples"):
        raise ModelError(
            f"a {name} makes no predictions. Pass the whole fitted pipeline, ending in a "
            "classifier or regressor; fit a search with refit=True."
        )


def _fitted(estimator: Any) -> bool:
    if is_a(estimator, "catboost", "CatBoost"):
        return bool(estimator.is_fitted())
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def feeder(model: Any, predict: Call, sample: pd.DataFrame) -> Call:
    """How the model takes its rows. One fitted without names gets the first form that works."""
    known = hints(model)
    if is_a(unwrapped(model), "lightgbm", "LGBMModel"):
        known = lightgbm_levels(unwrapped(model).booster_, known, sample)
    arrange = arranger(known, sample)
    if known.features is not None:
        return arrange
    check_width(getattr(model, "n_features_in_", None), sample)
    digits = all(str(name).isdecimal() for name in sample.columns)
    labels = [int(name) for name in sample.columns] if digits else range(sample.shape[1])
    forms: list[Call] = [
        arrange,
        lambda frame: arrange(frame).set_axis(labels, axis=1),
        lambda frame: arrange(frame).to_numpy(),
    ]
    for form in forms:
        try:
            predict(form(sample.copy()))
        except Exception:
            continue
        return form
    return arrange


def _classifier(
    model: Any, feed: Call, classes: list[Any], sample: pd.DataFrame, naming: Naming
) -> Predictor:
    last = last_step(model)
    if len(classes) == 1:
        raise ModelError(
            f"the model was trained on one class only ({classes[0]}), so it has no other outcome "
            "to explain against. Train it on rows of at least two."
        )
    cut = _cut_off(last, classes)
    if cut is None:
        shares, scale = _shares(model, last, classes)
    else:
        shares, scale = _cut_shares(model, last, classes, *cut)
    own = None if is_a(last, "xgboost", "XGBModel") else classes  # it only ever saw 0, 1, ...
    predictor = outputs.classifier(lambda f: shares(feed(f)), model, sample, naming, own, scale)
    if cut is not None and scale == "probability" and predictor.labels:
        predictor.threshold = {predictor.labels[cut[0]]: cut[1]}
    return predictor


def _shares(model: Any, last: Any, classes: list[Any]) -> tuple[Call, str]:
    """The function that gives one share per class, and its scale in words."""

    def votes(rows: Any) -> Matrix:
        return one_hot(model.predict(rows), classes)

    machine = is_a(last, "sklearn", "BaseSVC")  # its probabilities are a second, separate model
    foreign = type(last).__module__.partition(".")[0] not in _LIBRARIES
    unsure = foreign or is_a(last, "sklearn", *_OWN_MIND) or (machine and len(classes) > 2)
    if hasattr(model, "predict_proba") and not machine:
        shares, scale = model.predict_proba, "probability"
    elif hasattr(model, "decision_function"):
        signs = np.eye(1 if len(classes) == 2 else len(classes))
        if machine and len(classes) > 2 and last.decision_function_shape == "ovo":
            signs = np.array([first - second for first, second in itertools.combinations(signs, 2)])

        def shares(rows: Any) -> Matrix:
            return softmax(outputs.table(model.decision_function(rows), len(rows)) @ signs)

        scale = outputs.score_scale(len(classes))
    else:
        return votes, outputs.VOTE
    if unsure:
        return lambda rows: following(outputs.both_sides(shares(rows)), votes(rows)), scale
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
        scale = "sigmoid of the decision score past its cut-off, not a probability"
        return lambda rows: softmax(model.decision_function(rows) - shift), scale
    if 0 < cut < 1:
        return model.predict_proba, "probability"
    return lambda rows: one_hot(model.predict(rows), classes), outputs.VOTE
