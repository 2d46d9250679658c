"""Integrated gradients for any model: finite steps along straight lines to the row."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task
from cbr_xai.problem.walk import glide

_STARTS = 16
_LEGS = 3


def integrated_gradients(query: Query) -> Task[Estimate]:
    population = query.population
    starts, outputs = population.rows[:_STARTS], population.outputs[:_STARTS]
    credits = yield from glide(query, starts, outputs, _LEGS, query.rng("gradients"))
    return Estimate(np.mean(credits, axis=0))
