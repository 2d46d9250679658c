"""Local partial dependence: where the row stands on its own curve for each feature."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.problem.arrays import Indices, Vector
from cbr_xai.problem.edits import edited
from cbr_xai.problem.query import Query
from cbr_xai.problem.schema import Schema
from cbr_xai.problem.tasks import Task

_POINTS = 8


def local_dependence(query: Query) -> Task[Estimate]:
    """The score less the mean of the curve, which covers the whole range evenly.

    Occlusion asks about the values that people commonly have; this also asks about rare ones.
    """
    features, values = query.problem.keep("curves", lambda: _grid(query.schema))
    falls = query.score - query.goal.score((yield edited(query.x, features, values)))
    return Estimate(np.bincount(features, falls) / np.bincount(features))


def _grid(schema: Schema) -> tuple[Indices, Vector]:
    along = (np.arange(_POINTS)[:, None] + 0.5) / _POINTS
    numbers = schema.snap(schema.low + along * (schema.high - schema.low))
    commonest = np.minimum(np.arange(_POINTS)[:, None], schema.high)
    grid = np.where(schema.categorical, commonest, numbers)
    grid[:, np.isnan(schema.rows).all(axis=0)] = np.nan
    columns = [np.unique(column) for column in grid.T]
    return np.repeat(np.arange(len(columns)), list(map(len, columns))), np.concatenate(columns)
