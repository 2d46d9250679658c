"""Values as a person would say them: 7,500, and not 7,483.27."""

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.problem.effort import Effort
from cbr_xai.problem.query import Query
from cbr_xai.search.parameters import SEARCH


class Rounding:
    """A changed number goes to a multiple of 1 or 5 times a power of ten, within its limits."""

    def __init__(self, query: Query, effort: Effort) -> None:
        self._query, schema = query, query.limits.schema
        dates = query.problem.keep("dates", lambda: [f.kind == "date" for f in schema.features])
        # A step in the policy says what is round.
        self._numbers = ~effort.scale.whole & (query.limits.tick == 1 / schema.ticks)
        self._numbers &= query.limits.free & ~np.array(dates)
        self._finest = np.maximum(SEARCH.rounding[1] * effort.scale.span, 1 / schema.ticks)
        self._from = np.where(np.isnan(effort.positions), np.nan, query.x)

    def allowed(self, rows: Matrix) -> Matrix:
        """The nearest round rows that obey the policy."""
        query, rows = self._query, rows.copy()
        owners, columns = np.nonzero((rows != query.x) & self._numbers)
        low, high, own = query.limits.low[columns], query.limits.high[columns], self._from[columns]
        values = np.minimum(np.maximum(rows[owners, columns], low), high)
        size = np.fmax(SEARCH.rounding[0] * np.abs(values - own), self._finest[columns])
        unit = 10.0 ** np.floor(np.log10(size) + 1e-9)
        unit *= np.where(size >= 5 * unit, 5.0, 1.0)
        first, last = np.ceil(low / unit - 1e-9), np.floor(high / unit + 1e-9)
        near = np.minimum(np.maximum(np.rint(values / unit), first), last) * unit
        near = np.where(first <= last, near, values)
        turned = (near - own) * (rows[owners, columns] - own) <= 0
        rows[owners, columns] = np.where(turned, own, near)
        return query.limits.project(rows)
