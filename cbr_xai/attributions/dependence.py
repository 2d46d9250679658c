"""Local partial dependence: where the row stands on its own curve for each feature."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector, edited
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.tables.schema import Schema


def local_dependence(query: Query) -> Task[Estimate]:
    """The score less the mean of the curve, which covers the reference's range evenly.

    Occlusion asks about the values that people commonly have; this also asks about rare ones.
    """
    features, values = query.problem.keep(
        ("curves", query.population.name), lambda: _grid(query.schema, query.population.extent)
    )
    falls = query.score - query.goal.score((yield edited(query.x, features, values)))
    return Estimate(np.bincount(features, falls) / np.bincount(features))


def _grid(schema: Schema, rows: Matrix) -> tuple[Indices, Vector]:
    along = (np.arange(ATTRIBUTION.curve_points)[:, None] + 0.5) / ATTRIBUTION.curve_points
    low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
    numbers = schema.snap(low + along * (high - low))
    columns = []
    for own, even, categorical in zip(rows.T, numbers.T, schema.categorical, strict=True):
        codes = np.unique(own[~np.isnan(own)])[
            : ATTRIBUTION.curve_points
        ]  # the lowest codes are the commonest
        columns.append(codes if categorical and len(codes) else np.unique(even))
    return np.repeat(np.arange(len(columns)), list(map(len, columns))), np.concatenate(columns)
