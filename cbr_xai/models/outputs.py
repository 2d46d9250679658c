"""From whatever a model answers to one probability per label, or one number a row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.errors import CbrXaiError, InputError, ModelError
from cbr_xai.models.predictor import Predictor
from cbr_xai.records import Value
from cbr_xai.tables.feature import plain

Call: TypeAlias = Callable[[Any], Any]

NUMBER = "predicted value"
PROBABILITY = "probability"
EACH_ALONE = "score of each class against the rest, not a probability"
PAST_CUT_OFF = "sigmoid of the decision score past its cut-off, not a probability"
LIFTED = "score in which the model's own choice is lifted to the top, not a probability"
VOTE = "1 for the predicted label, 0 for the others"


@dataclass
class Naming:
    """What is known about a model's classes from outside it."""

    labels: list[Value] | None
    seen: list[Value]  # the target column's distinct values, sorted

    @classmethod
    def of(cls, labels: Sequence[Value] | None, targets: Sequence[Value] | None) -> "Naming":
        names = None if labels is None else [plain(label) for label in labels]
        if names is not None and (isinstance(labels, str) or len(set(names)) < len(names)):
            raise InputError(f"labels must be a list of different class names, not {labels!r}.")
        return cls(names, distinct([] if targets is None else targets))

    @property
    def classes(self) -> list[Value]:
        return self.labels or self.seen

    def name(self, count: int, own: Sequence[Any] | None = None) -> list[Value]:
        """The names of ``count`` classes; ``own`` are the names that the model has kept."""
        kept = None if own is None else [plain(label) for label in own]
        if self.labels is not None:
            if len(self.labels) != count:
                raise ModelError(
                    f"the model has {count} classes, but the labels are {self.labels}. "
                    "Give one label per class, in the model's order."
                )
            return kept if kept and set(kept) == set(self.labels) else self.labels
        if kept is None and len(self.seen) > count:
            raise ModelError(
                f"the model gives {count} class scores a row, but the target column has "
                f"{len(self.seen)} different values. Check the target column; if the model "
                "predicts several quantities, wrap it in a function that returns one of them."
            )
        return kept or (self.seen if len(self.seen) == count else list(range(count)))


def distinct(values: Sequence[Any]) -> list[Any]:
    """The different values, sorted, without the missing one."""
    found: set[Any] = {plain(value) for value in set(values)} - {None}
    return sorted(found, key=lambda value: (isinstance(value, str), value))


def trial(call: Call, sample: Any) -> Any:
    """The model's answer for the sample, as proof that it runs."""
    try:
        return call(sample.copy())
    except CbrXaiError:
        raise
    except Exception as error:
        raise failure(error) from error


def failure(error: Exception) -> ModelError:
    """The user's view of an exception raised inside their model."""
    return ModelError(
        f"the model failed with {type(error).__name__}: {str(error).strip()[:300]}. "
        "Check that the rows have the columns, types and values it was trained on."
    )


def table(answer: Any, rows: int) -> Any:
    """An answer as an array with one line per row."""
    try:
        array = np.asarray(answer)
    except ValueError:
        raise several_outputs() from None
    if array.ndim == 3:
        raise several_outputs()
    if array.ndim not in (1, 2) or len(array) != rows or not array.size:
        found = f"shape {array.shape}" if array.ndim else f"a single {type(answer).__name__}"
        raise ModelError(
            f"the model returned {found} for {rows} rows. It must return one number, one label "
            "or one probability per class for each row."
        )
    return array.reshape(rows, -1)


def several_outputs() -> ModelError:
    return ModelError(
        "the model predicts several things for each row, and an explanation is about one. "
        "Wrap it in a function that takes the rows and returns the one to explain."
    )


def softmax(scores: Any) -> Matrix:
    """Probabilities from logits. A single logit is that of the second of two classes."""
    logits = np.asarray(scores, dtype=float).reshape(len(scores), -1)
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares: Matrix = weights / weights.sum(axis=1, keepdims=True)
    return shares


def score_scale(classes: int) -> str:
    return f"{'sigmoid' if classes == 2 else 'softmax'} of the decision score, not a probability"


def both_sides(probabilities: Any) -> Matrix:
    """One column per class, where a single column is that of the second of two classes."""
    shares = np.asarray(probabilities, dtype=float).reshape(len(probabilities), -1)
    return np.column_stack([1 - shares, shares]) if shares.shape[1] == 1 else shares


def are_probabilities(numbers: Matrix) -> bool:
    """Whether all lie between 0 and 1 and, if there are several a row, add up to 1."""
    within = not ((numbers < -1e-6) | (numbers > 1 + 1e-6)).any()
    return within and (numbers.shape[1] == 1 or not (abs(numbers.sum(axis=1) - 1) > 0.02).any())


def one_hot(answer: Any, labels: Sequence[Any]) -> Matrix:
    """Predicted labels as probabilities of 0 and 1."""
    predicted = np.asarray(answer).ravel()
    positions = pd.Index(labels, dtype=object).get_indexer(predicted.astype(object))
    if (positions < 0).any():
        raise ModelError(
            f"the model predicted {plain(predicted[positions.argmin()])!r}, which is not among "
            f"its known labels {[plain(label) for label in labels]}. Name all its labels, or "
            "give a target column that holds them all."
        )
    return (positions[:, None] == np.arange(len(labels))).astype(float)


def following(shares: Matrix, votes: Matrix) -> Matrix:
    """Probabilities in which the voted class is lifted to the top wherever it is not there."""
    behind = (shares.argmax(axis=1) != votes.argmax(axis=1))[:, None]
    lifted = np.maximum(shares, 1.01 * votes * shares.max(axis=1, keepdims=True))
    return np.where(behind, lifted / lifted.sum(axis=1, keepdims=True), shares)


def regression(call: Call, source: object, sample: pd.DataFrame, naming: Naming) -> Predictor:
    """A model that gives one number a row."""
    if table(trial(call, sample), len(sample)).shape[1] > 1:
        raise several_outputs()
    if naming.labels is not None:
        raise ModelError(
            f"the model predicts a number, not one of the labels {naming.labels}. "
            "Leave the labels out, or give a model that returns probabilities."
        )
    return Predictor(lambda frame: table(call(frame), len(frame)), None, source, NUMBER)


def classifier(
    call: Call,
    source: object,
    sample: pd.DataFrame,
    naming: Naming,
    own: Sequence[Any] | None = None,
    scale: str = PROBABILITY,
) -> Predictor:
    """A model that gives probabilities, or other shares on the scale that is named."""

    def predict(frame: pd.DataFrame) -> Matrix:
        shares = both_sides(table(call(frame), len(frame)))
        if shares.min() < -1e-6 or shares.max() > 1 + 1e-6:
            raise ModelError(
                "the model was taken to give probabilities, but not all lie between 0 and 1. To "
                "explain its score, pass a function that returns it, with no target or labels."
            )
        return shares

    first = trial(predict, sample)
    if scale == PROBABILITY and not are_probabilities(first):
        scale = EACH_ALONE
    labels = naming.name(first.shape[1], own)
    guessed = own is None and naming.labels is None and labels == naming.seen
    return Predictor(predict, labels, source, scale, guessed=guessed)


def share(call: Call, source: object, sample: pd.DataFrame, naming: Naming) -> Predictor:
    """A model of a share from 0 to 1, which is a probability if there are two classes."""
    kind = classifier if len(naming.classes) == 2 else regression
    return kind(call, source, sample, naming)


def past_cut_off(
    score: Call, cut: float, source: object, sample: pd.DataFrame, naming: Naming
) -> Predictor:
    """A model that predicts the second of two classes where its score exceeds ``cut``."""
    scale = PAST_CUT_OFF if cut else score_scale(2)
    return classifier(lambda f: softmax(score(f) - cut), source, sample, naming, None, scale)


def raw_scores(call: Call, source: object, sample: pd.DataFrame, naming: Naming) -> Predictor:
    """A model whose loss is unknown, so that its scores may or may not be logits.

    One score a row decides between two classes by its sign. But a regression on a target of 0
    and 1 has another cut-off, and shows itself by keeping near those two values.
    """
    scores = table(trial(call, sample), len(sample))
    if scores.shape[1] > 1:
        scale = score_scale(scores.shape[1])
        return classifier(lambda f: softmax(call(f)), source, sample, naming, None, scale)
    signed = np.mean(np.abs(scores - 0.5) > 0.75) > 0.1
    if naming.labels or (len(naming.classes) == 2 and signed):
        return past_cut_off(call, 0.0, source, sample, naming)
    return regression(call, source, sample, naming)


def obeying(predictor: Predictor, votes: Call) -> Predictor:
    """The classifier with its outcomes decided by ``votes``, its own ``predict`` as 0s and 1s."""
    shares = predictor.predict
    return replace(
        predictor,
        predict=lambda frame: following(shares(frame), votes(frame)),
        overruled=lambda frame: shares(frame).argmax(axis=1) != votes(frame).argmax(axis=1),
    )


def anomalies(score: Call, source: object, sample: pd.DataFrame, naming: Naming) -> Predictor:
    """A detector whose score is negative for an anomaly."""
    own, scale = ["normal", "anomaly"], "sigmoid of the anomaly score, not a probability"
    return classifier(lambda frame: softmax(-score(frame)), source, sample, naming, own, scale)
