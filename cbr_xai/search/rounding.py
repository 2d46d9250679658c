"""Values as a person would say them: 7,500, and not 7,483.27."""

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.kernels import Passed, clamp, kernel
from cbr_xai.policy.limits import Limits
from cbr_xai.problem.effort import Effort, EffortScale
from cbr_xai.problem.query import Query
from cbr_xai.search.parameters import SEARCH

_ALMOST = 10**1e-9  # a size this near below a power of ten counts as that power


class Rounding(Passed):
    """A changed number goes to a multiple of 1 or 5 times a power of ten, within its limits."""

    limits: Limits
    amounts: Mask  # the columns that are rounded
    widest: Vector

    def __init__(self, query: Query, effort: Effort) -> None:
        self.limits = limits = query.limits
        dates, self.widest = query.problem.keep("rounding", lambda: _of_table(query, effort.scale))
        # A step or a list of values says itself what is round.
        plain = (limits.tick == 1 / limits.schema.ticks) & ~limits.frame.listed
        self.amounts = plain & ~effort.scale.whole & ~dates

    def allowed(self, rows: Matrix) -> Matrix:
        """The nearest round rows that obey the policy."""
        rows = rows.copy()
        _round(self, rows)
        return self.limits.project(rows)


@kernel
def _round(rounding: Rounding, rows: Matrix) -> None:
    limits = rounding.limits
    for n in range(len(limits.x)):
        wish = near = np.nan
        for r in range(len(rows) if rounding.amounts[n] and limits.free[n] else 0):
            if rows[r, n] != limits.x[n]:
                if rows[r, n] != wish:
                    wish, near = rows[r, n], _rounded(rounding, n, rows[r, n])
                rows[r, n] = near


def _rounded(rounding: Rounding, n: int, wish: float) -> float:
    limits, widest = rounding.limits, rounding.widest[n]
    low, high, own = limits.low[n], limits.high[n], limits.amounts[n]
    value = clamp(wish, low, high)
    finest = max(SEARCH.rounding[1] * widest, 1 / limits.frame.ticks[n])
    size = np.fmax(SEARCH.rounding[0] * clamp(abs(value - own), 0.0, widest), finest)
    unit = 1.0
    while unit * 10 <= size * _ALMOST < np.inf:
        unit *= 10
    parts = 1.0
    while 1 / parts > size * _ALMOST:
        parts *= 10
    unit *= (5.0 if size >= 5 * (unit / parts) else 1.0) / parts
    first, last = np.ceil(low / unit - 1e-9), np.floor(high / unit + 1e-9)
    near = clamp(np.rint(value / unit), first, last) * unit if first <= last else value
    return float(own if np.sign(near - own) * np.sign(wish - own) <= 0 else near)


def _of_table(query: Query, scale: EffortScale) -> tuple[Mask, Vector]:
    return np.array([f.kind == "date" for f in query.schema.features]), _usual_span(scale)


def _usual_span(scale: EffortScale) -> Vector:
    """Each range, unless outliers stretch it: one millionaire must not coarsen every income."""
    low, high = np.nanpercentile(
        np.where(np.isnan(scale.amounts).all(axis=0), 0, scale.amounts), [5, 95], axis=0
    )
    return np.where(high > low, np.minimum(scale.span, 3 * (high - low)), scale.span)
