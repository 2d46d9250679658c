"""Values as a person would say them: 7,500, and not 7,483.27."""

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.problem.effort import Effort, EffortScale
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
        self._widest = query.problem.keep("usual span", lambda: _usual_span(effort.scale))
        self._finest = np.maximum(SEARCH.rounding[1] * self._widest, 1 / schema.ticks)
        self._from = np.where(np.isnan(effort.positions), np.nan, query.x)

    def allowed(self, rows: Matrix) -> Matrix:
        """The nearest round rows that obey the policy."""
        query, rows = self._query, rows.copy()
        owners, columns = np.nonzero((rows != query.x) & self._numbers)
        low, high, own = query.limits.low[columns], query.limits.high[columns], self._from[columns]
        values = np.minimum(np.maximum(rows[owners, columns], low), high)
        change = np.minimum(np.abs(values - own), self._widest[columns])
        size = np.fmax(SEARCH.rounding[0] * change, self._finest[columns])
        unit = 10.0 ** np.floor(np.log10(size) + 1e-9)
        unit *= np.where(size >= 5 * unit, 5.0, 1.0)
        first, last = np.ceil(low / unit - 1e-9), np.floor(high / unit + 1e-9)
        near = np.minimum(np.maximum(np.rint(values / unit), first), last) * unit
        near = np.where(first <= last, near, values)
        turned = np.sign(near - own) * np.sign(rows[owners, columns] - own) <= 0
        rows[owners, columns] = np.where(turned, own, near)
        return query.limits.project(rows)


def _usual_span(scale: EffortScale) -> Vector:
    """Each range, unless outliers stretch it: one millionaire must not coarsen every income."""
    low, high = np.nanpercentile(
        np.where(np.isnan(scale.amounts).all(axis=0), 0, scale.amounts), [5, 95], axis=0
    )
    return np.where(high > low, np.minimum(scale.span, 3 * (high - low)), scale.span)
