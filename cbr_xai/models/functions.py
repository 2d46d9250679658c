"""Functions, and other models that say nothing about themselves."""

import numpy as np
import pandas as pd

from cbr_xai.errors import ModelError
from cbr_xai.models.outputs import (
    VOTE,
    Call,
    Naming,
    are_probabilities,
    classifier,
    distinct,
    one_hot,
    regression,
    table,
    trial,
)
from cbr_xai.models.predictor import Predictor
from cbr_xai.records import Value

_MOST_CLASSES = 20  # whole numbers with more distinct values than this are counts, not classes


def by_answer(call: Call, source: object, sample: pd.DataFrame, naming: Naming) -> Predictor:
    """A model that says nothing about itself, judged by its answer for the sample."""
    raw = trial(call, sample)
    answer = table(raw, len(sample))
    if answer.dtype == object:
        answer = np.array(answer.tolist())
    classes = naming.classes
    if answer.shape[1] > 1:
        if answer.dtype.kind not in "biuf" or not are_probabilities(answer):
            raise ModelError(
                f"the model returned {answer.shape[1]} values a row that are not probabilities "
                "adding up to 1. Return those, or only the one number to explain."
            )
        named = isinstance(raw, pd.DataFrame) and not isinstance(raw.columns, pd.RangeIndex)
        return classifier(call, source, sample, naming, list(raw.columns) if named else None)
    found = distinct(answer.ravel().tolist())
    if answer.dtype.kind not in "biuf":
        labels = naming.labels or distinct(
            [*(classes if set(found) & set(classes) else []), *found]
        )
        if len(labels) < 2:
            raise ModelError(
                f"the model returned only {found} for the rows tried, so its other labels are "
                "unknown. Name its labels, or give a target column that holds them."
            )
        return _voter(call, source, labels)
    if answer.dtype.kind == "b":
        return classifier(call, source, sample, naming, None if classes else [False, True], VOTE)
    whole = answer.dtype.kind in "iu"
    two_shares = len(classes) == 2 and are_probabilities(answer)
    few = len(classes) > 1 and (naming.labels or len(classes) <= _MOST_CLASSES)
    if few and set(found) <= set(classes) and (whole or (len(classes) == 2 and not two_shares)):
        return _voter(call, source, classes)
    if two_shares:
        return classifier(call, source, sample, naming)
    if few and whole and isinstance(classes[0], str) and set(found) <= set(range(len(classes))):
        places, guessed = range(len(classes)), naming.labels is None
        return Predictor(lambda f: one_hot(call(f), places), classes, source, VOTE, guessed=guessed)
    return regression(call, source, sample, naming)


def _voter(call: Call, source: object, labels: list[Value]) -> Predictor:
    return Predictor(lambda frame: one_hot(call(frame), labels), labels, source, VOTE)
