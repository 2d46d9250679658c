"""What the generators share: the size of a change, and how results are put in order."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector, row_keys
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.problem.query import Query


def nothing(query: Query) -> Matrix:
    """The answer of a generator that found no counterfactual."""
    return np.empty((0, len(query.x)))


def distance(query: Query, rows: Matrix) -> Vector:
    """The distance from ``x``, with each feature weighted by its cost in the policy."""
    return query.limits.weighted(query.schema.gaps(query.x, rows))


def distinct(rows: Matrix) -> Indices:
    """Where each different row first stands, in order. Missing values equal each other."""
    keys = row_keys(np.where(np.isnan(rows), np.inf, rows + 0.0)[::-1])
    places = dict(zip(keys.tolist(), range(len(rows) - 1, -1, -1), strict=True))
    return np.array(sorted(places.values()), dtype=np.intp)


def shortlist(query: Query, rows: Matrix, count: int = GENERATION.results) -> Matrix:
    """The different rows of least distance, best first."""
    rows = rows[distinct(rows)]
    return rows[np.argsort(distance(query, rows), kind="stable")[:count]]


def thinned(total: int, count: int) -> Indices:
    """At most ``count`` of the numbers 1 to ``total``: all the first, then ever fewer."""
    if total <= count:
        return np.arange(1, total + 1)
    dense = count // 2
    rest = np.geomspace(dense + 1, total, count - dense).round().astype(np.intp)
    return np.union1d(np.arange(1, dense + 1), rest)
