"""Grounded explanations: why this row, and not the nearest real rows with the wanted outcome."""

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.errors import InputError
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task
from cbr_xai.problem.walk import glide

_COMPARED = 5
_LEGS = 2


def grounded(query: Query) -> Task[Estimate]:
    """The values sum to the row's score less the mean score of the rows compared."""
    problem, places = query.problem, query.unlike(_COMPARED)
    if not len(places):
        raise InputError("no reference row has the wanted outcome")
    twice = places.repeat(2)  # each is walked in one order and in its reverse
    starts, outputs = problem.rows[twice], problem.outputs[twice]
    credits = yield from glide(query, starts, outputs, _LEGS, query.rng("grounded"))
    return Estimate(credits.mean(axis=0), compared=problem.ids[places].tolist())
