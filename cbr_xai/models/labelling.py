"""Which class is which, for a model that has lost their names.

Sorted order is only a habit: a model trained on ``risk == "bad"`` has "bad" last.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.errors import InputError
from cbr_xai.models.adapt import adapt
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
    wrapper = ModelWrapper(
        adapt(model, sample, labels=labels, targets=targets, calling=calling), schema
    )
    guess = wrapper.predictor.labels
    if not (wrapper.predictor.guessed and guess and targets):
        return wrapper
    truth = targets if places is None else [targets[place] for place in places]
    order = _supported_order(guess, wrapper(schema.rows), truth)
    if order is None and guess != list(range(len(guess))):  # 0, 1, ... name their own places
        names = ",".join(map(str, guess))
        raise InputError(
            "the model has no class names, and the target column does not show clearly which "
            f"class is which. Give them in the model's order, such as --labels {names} "
            "(labels=[...] in Python). A single output is the probability of the last."
        )
    return (
        wrapper
        if order in (None, guess)
        else ModelWrapper(adapt(model, sample, labels=order, calling=calling), schema)
    )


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
