"""Local partial dependence: where the row stands on its own curve for each feature."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.trials import distinct, mean_falls
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def local_dependence(query: Query) -> Task[Estimate]:
    """The score less the mean of the curve, which covers the reference's range evenly.

    Occlusion asks about the values that people commonly have; this also asks about rare ones.
    """
    schema, count = query.schema, query.size(ATTRIBUTION.curve_points, least=2)
    low, high = query.problem.keep(("extent", query.population.name), lambda: _extent(query))

    def levels(columns: Indices) -> tuple[Matrix, Vector]:
        own = columns[0]
        if len(columns) > 1 or schema.categorical[own] or np.isnan(low[own]):
            rows = query.population.extent if len(columns) == 1 else query.background
            values = distinct(rows[:, columns])[0][:count]
        else:
            even = low[own] + (np.arange(count) + 0.5) / count * (high[own] - low[own])
            values = np.unique(np.rint(even * schema.ticks[own]))[:, None] / schema.ticks[own]
        return values, np.full(len(values), 1 / len(values))

    falls = yield from mean_falls(query, f"curves {count}", levels)
    return Estimate(query.players.by_column(falls))


def _extent(query: Query) -> tuple[Vector, Vector]:
    """Each column's least and greatest value, leaving out the codes that stand for unknown."""
    rows = query.population.extent
    rows = np.where(query.problem.rules.is_code(rows), np.nan, rows)
    return np.fmin.reduce(rows), np.fmax.reduce(rows)
