"""Grounded explanations: why this row, and not the nearest real rows with the wanted outcome."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.paths import interpolation_paths
from cbr_xai.errors import InputError
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def grounded(query: Query) -> Task[Estimate]:
    """The values sum to the row's score less the weighted mean score of the rows compared.

    A row counts by how much nearer it is than the first that is left out, so that nothing jumps
    when one takes another's place.
    """
    problem, count = query.problem, query.size(ATTRIBUTION.grounded_rows, least=1)
    nearest = query.unlike(count + 1)
    if not len(nearest):
        raise InputError("no reference row has the wanted outcome")
    places = nearest[:count]
    weights = query.distances[nearest[-1]] - query.distances[places]
    if len(nearest) <= count or not weights.any():
        weights = np.ones(len(places))
    twice = places.repeat(2)  # each is walked in one order and in its reverse
    starts, outputs = problem.rows[twice], problem.outputs[twice]
    credits = yield from interpolation_paths(
        query, starts, outputs, ATTRIBUTION.grounded_steps, designs=2
    )
    values = weights.repeat(2) @ credits / (2 * weights.sum())
    return Estimate(query.players.by_column(values), compared=problem.ids[places].tolist())
