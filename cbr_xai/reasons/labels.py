"""The reasons that are listed, and how far the explainers concur on each."""

from itertools import compress

import numpy as np

from cbr_xai.arrays import Indices, Vector
from cbr_xai.reasons.ensemble import Reasons
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.records.reasons import Status


def principal(values: Vector) -> Indices:
    """The columns of the principal reasons: the largest positive values, strongest first."""
    order = np.argsort(-values, kind="stable")[: REASONS.principal]
    return order[values[order] > 0]


def listed(reasons: Reasons, least: float) -> Indices:
    """The columns that hold the row back by more than their error, strongest first."""
    values = reasons.values
    order = np.argsort(-values, kind="stable")[: REASONS.listed]
    floor = max(REASONS.negligible * values.max(), least)
    return order[values[order] > np.maximum(reasons.errors[order], floor)]


def ties(reasons: Reasons, columns: Indices) -> list[list[int]]:
    """For each column, the leading columns whose values lie within the error of the difference."""
    values, errors = reasons.values, reasons.errors
    rivals = np.argsort(-values, kind="stable")[: REASONS.listed + 1]
    rivals = rivals[values[rivals] > errors[rivals]]
    gaps = np.abs(values[columns, None] - values[rivals])
    margins = np.hypot(errors[columns, None], errors[rivals]) + 1e-9 * values.max()
    margins = np.minimum(margins, REASONS.tied * np.maximum(values[columns, None], values[rivals]))
    near = (gaps <= margins) & (columns[:, None] != rivals)
    return [rivals[own].tolist() for own in near]


def verdicts(reasons: Reasons, columns: Indices) -> list[tuple[Status, list[str]]]:
    """Each column's status, and the explainers that contest it.

    Methods of one family nearly always concur, so they speak as one: by their weighted mean.
    """
    panel, names = reasons.panel, list(reasons.runs)
    families = panel.families[list(map(panel.names.index, names))]
    speaking = (reasons.weights > 0) & reasons.shares.any(axis=1)
    weights = (families[:, None] == families) * reasons.weights * speaking
    own, least = reasons.shares[:, columns], REASONS.doubt * reasons.consensus[columns]
    family_doubts = weights @ own <= least * weights.sum(axis=1, keepdims=True)
    doubts = family_doubts & (own <= least) & speaking[:, None]
    otherwise: Status = "agreed" if len(set(families[speaking].tolist())) > 1 else "unchecked"
    by = (list(compress(names, each)) for each in doubts.T.tolist())
    return [("contested" if each else otherwise, each) for each in by]
