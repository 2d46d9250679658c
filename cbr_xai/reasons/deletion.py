"""Faithfulness by deletion: how far the score falls as an attribution's top fields are replaced."""

from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Vector, row_keys
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.reasons.parameters import REASONS


def deletion_scores(query: Query, attributions: Sequence[Vector]) -> Task[list[float]]:
    """Each attribution's mean fall over its top 1 to 5 fields. Each set is asked about once."""
    fields, count = query.problem.rules.fields, len(query.problem.rules.field_names)
    values = np.array([np.bincount(fields, own) for own in attributions])
    ranks = (-values).argsort(axis=1, kind="stable").argsort(axis=1)
    masks = (ranks[:, None] <= np.arange(min(REASONS.listed, count))[:, None]).reshape(-1, count)
    _, first, inverse = np.unique(row_keys(masks), return_index=True, return_inverse=True)
    background = query.background[: query.size(REASONS.deletion_rows, least=2)]
    rows = np.where(masks[first][:, None, fields], background, query.x).reshape(-1, len(fields))
    falls = query.score - query.goal.score((yield rows)).reshape(len(first), -1).mean(axis=1)
    scores: list[float] = falls[inverse].reshape(len(values), -1).mean(axis=1).tolist()
    return scores
