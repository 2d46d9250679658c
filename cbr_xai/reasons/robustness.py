"""The robustness path: rows on the way to a real one, along which a sound story changes little."""

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.attributions.paths import switching
from cbr_xai.counterfactuals.semifactual import like_rows
from cbr_xai.metrics.agreement import normalise
from cbr_xai.metrics.robustness import boundary_anchor, most_distant_neighbour, robustness
from cbr_xai.problem.query import Query
from cbr_xai.reasons.parameters import REASONS


def path_stops(query: Query) -> Matrix:
    """The rows that are explained on the way to the anchor; none if there is no anchor."""
    x, schema, anchor = query.x, query.schema, _anchor(query)
    if anchor is None:
        return np.empty((0, len(x)))
    if query.problem.images:  # images are dear: one stop, with a third of the anchor's regions
        return np.where(np.arange(len(x)) % 3, x, anchor)[None]
    whole, along = switching(query, anchor[None]), np.array(REASONS.stops)[:, None]
    return np.where(whole, np.where(along < 0.5, x, anchor), schema.snap(x + along * (anchor - x)))


def path_robustness(values: Matrix) -> float:
    """AGREE's robustness of one explainer's values at a row and at its stops.

    Changes are measured against the largest share, and only the leading features count: a story
    is not steady just because most of its features are idle.
    """
    shares = normalise(values)
    sizes = np.abs(shares).max(axis=0)
    leading = shares[:, np.argsort(-sizes, kind="stable")[: 2 * REASONS.principal]]
    return robustness(leading[0], leading, np.full(leading.shape[1], sizes.max()))


def _anchor(query: Query) -> Vector | None:
    problem, schema = query.problem, query.schema
    like = problem.rows[like_rows(query, REASONS.anchor_rows)]
    if query.settings.anchor == "boundary":
        unlike = problem.rows[query.unlike(1)]
        place = boundary_anchor(query.x, like, unlike, schema.span, schema.categorical)
        return None if place is None else like[place]
    found = most_distant_neighbour(query.x, like, problem.deviation, schema.categorical)
    return None if found is None else like[found[0]]
