"""A model as it is registered: with its classes named, and tried against the whole table.

Where the names are lost, sorted order is only a habit: a model that was trained on
``risk == "bad"`` has "bad" last.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.errors import InputError
from cbr_xai.models.adapt import adapt
from cbr_xai.models.column_order import check_order
from cbr_xai.models.containment import quiet
from cbr_xai.models.inspect import takes_positions
from cbr_xai.models.kinds import overrides_predict
from cbr_xai.models.outputs import LIFTED, PROBABILITY, trial
from cbr_xai.models.signs import check_calling, ideal_outputs
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.records import Json, Value
from cbr_xai.tables.schema import Schema

_DOUBT = 0.005  # the chance that a model which knows nothing looks this sure of one order


def named_wrapper(
    model: Any,
    schema: Schema,
    labels: Sequence[Value] | None,
    targets: Sequence[Value] | None,
    places: Sequence[int] | None = None,
    calling: Json | None = None,
) -> ModelWrapper:
    """The model with its right class names. The rows are at ``places`` among ``targets``."""
    sample = schema.decode(schema.rows[:64])
    predictor = adapt(model, sample, labels=labels, targets=targets, calling=calling)
    truth = [targets[place] for place in places] if targets and places is not None else targets
    order = guess = predictor.labels
    if predictor.guessed and guess and truth:
        order = _supported_order(guess, ModelWrapper(predictor, schema)(schema.rows), truth)
    if order not in (None, guess):
        predictor = adapt(model, sample, labels=order, calling=calling)
    frame = schema.decode(schema.rows)
    with quiet:
        ideal = ideal_outputs(predictor, truth, len(frame))
        trial(lambda rows: check_calling(predictor, rows, ideal), frame)
        if takes_positions(model):
            check_order(predictor, frame, ideal)
        overruled = predictor.overruled if predictor.scale == PROBABILITY else None
        if overruled and (overrides_predict(model) or trial(overruled, frame).any()):
            predictor = replace(predictor, scale=LIFTED)
    if guess and order is None and guess != list(range(len(guess))):  # 0, 1, ... name themselves
        names = ",".join(map(str, guess))
        raise InputError(
            "the model has no class names, and the target column does not show clearly which "
            f"class is which. Give them in the model's order, such as --labels {names} "
            "(labels=[...] in Python). A single output is the probability of the last."
        )
    return ModelWrapper(predictor, schema)


def _supported_order(
    names: list[Value], outputs: Matrix, truth: Sequence[Value]
) -> list[Value] | None:
    """The names in the order of the outputs that are highest on their rows, if that is clear.

    Each pair of classes is tested against its swap. Leaving the sorted order takes every pair;
    keeping it takes most, since a rare class has too few rows to speak for itself.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.stats import mannwhitneyu

    groups = [outputs[np.array([label == name for label in truth])] for name in names]
    if not all(map(len, groups)):
        return None
    means = np.array([group.mean(axis=0) for group in groups]) / (outputs.std(axis=0) + 1e-12)
    _, columns = linear_sum_assignment(means, maximize=True)
    doubts = []
    for a, b in combinations(range(len(names)), 2):
        leads = [groups[n][:, columns[a]] - groups[n][:, columns[b]] for n in (a, b)]
        doubts.append(mannwhitneyu(*leads, alternative="greater").pvalue)
    order = [names[n] for n in np.argsort(columns)]
    doubt = np.median(doubts) if order == names else np.max(doubts)
    return order if doubt < _DOUBT else None
