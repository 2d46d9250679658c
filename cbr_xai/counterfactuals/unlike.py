"""Unlike neighbours: real rows that reach the goal, moved inside the policy."""

import numpy as np

from cbr_xai.arrays import Mask, Matrix
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import distance, distinct, nothing
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs


def unlike_neighbours(query: Query) -> Task[Matrix]:
    """The nearest real rows that still reach the goal once the policy is applied to them."""
    rows, valid = yield from tested_neighbours(query)
    return rows[valid][: GENERATION.results]


def projected_neighbours(query: Query, count: int) -> Matrix:
    """The nearest unlike rows inside the policy, which may have cost them their outcome."""
    places = query.unlike(count)
    return query.limits.project(query.problem.rows[places]) if len(places) else nothing(query)


def tested_neighbours(query: Query) -> Task[tuple[Matrix, Mask]]:
    """Projected neighbours and which are valid: those by distance, then the nearest misses."""
    for count in GENERATION.unlike_rows:
        rows = projected_neighbours(query, count)
        found = len(rows)
        kept = distinct(rows)
        kept = kept[differs(query.x, rows[kept]).any(axis=1)]
        rows, places = rows[kept], query.unlike(count)[kept]
        outputs = query.problem.outputs[places]
        altered = differs(query.problem.rows[places], rows).any(axis=1)
        if altered.any():
            outputs[altered] = yield rows[altered]
        margins = query.goal.margin(outputs)
        if found < count or (margins > 0).any():
            break
    order = np.lexsort([distance(query, rows), np.maximum(-margins, 0), margins <= 0])
    return rows[order], margins[order] > 0
