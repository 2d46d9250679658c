"""scikit-learn estimators and pipelines, and whatever follows their conventions."""

from typing import Any

import pandas as pd

from cbr_xai.errors import ModelError
from cbr_xai.models import outputs
from cbr_xai.models.classifiers import adapt_classifier, adapt_without_classes
from cbr_xai.models.columns import arranger, check_width
from cbr_xai.models.functions import by_answer
from cbr_xai.models.inspect import hints
from cbr_xai.models.kinds import LIBRARIES, is_a, last_step, library_of
from cbr_xai.models.outputs import Call, Naming, trial
from cbr_xai.models.predictor import Predictor


def adapt_estimator(model: Any, sample: pd.DataFrame, naming: Naming) -> Predictor:
    """Outputs whose outcomes are those of the estimator's own ``predict``."""
    last = last_step(model)
    _check_usable(model, last)
    method = next(name for name in ("predict", "score_samples") if hasattr(model, name))
    feed = feeder(model, getattr(model, method), sample)

    def calling(name: str) -> Call:
        return lambda frame: getattr(model, name)(feed(frame))

    several = outputs.table(trial(calling(method), sample), len(sample)).shape[1] > 1
    if several and not is_a(last, "lightgbm", "LGBMClassifier"):  # its custom loss gives scores
        raise outputs.several_outputs()
    if is_a(last, "sklearn", "OutlierMixin"):
        return outputs.anomalies(calling("decision_function"), model, sample, naming)
    if (classes := getattr(model, "classes_", None)) is not None:
        return adapt_classifier(model, feed, list(classes), sample, naming)
    if is_a(last, "sklearn", "BaseMixture"):
        own_numbers = range(last.n_components)
        return outputs.classifier(calling("predict_proba"), model, sample, naming, own_numbers)
    if is_a(last, "sklearn", "ClusterMixin") and hasattr(last, "labels_"):
        return adapt_classifier(model, feed, list(range(last.labels_.max() + 1)), sample, naming)
    if is_a(last, "sklearn", "RegressorMixin") or method == "score_samples":
        return outputs.regression(calling(method), model, sample, naming)
    if hasattr(model, "predict_proba"):
        return adapt_without_classes(
            calling("predict_proba"), calling(method), model, sample, naming
        )
    return by_answer(calling(method), model, sample, naming)


def _check_usable(model: Any, last: Any) -> None:
    name = type(last).__name__
    if library_of(last) in LIBRARIES and not _fitted(last):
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
    known = hints(model).settled_on(sample)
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
