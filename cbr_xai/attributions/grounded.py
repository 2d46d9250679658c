"""Grounded explanations: why this row, and not the nearest real rows with the wanted outcome."""

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.paths import interpolation_paths
from cbr_xai.errors import InputError
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def grounded(query: Query) -> Task[Estimate]:
    """The values sum to the row's score less the mean score of the rows compared."""
    problem, places = query.problem, query.unlike(ATTRIBUTION.grounded_rows)
    if not len(places):
        raise InputError("no reference row has the wanted outcome")
    twice = places.repeat(2)  # each is walked in one order and in its reverse
    starts, outputs = problem.rows[twice], problem.outputs[twice]
    credits = yield from interpolation_paths(
        query, starts, outputs, ATTRIBUTION.grounded_steps, query.rng("grounded")
    )
    return Estimate(credits.mean(axis=0), compared=problem.ids[places].tolist())
