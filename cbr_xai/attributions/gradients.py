"""Integrated gradients for any model: finite steps along straight lines to the row."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task
from cbr_xai.problem.walk import glide
from cbr_xai.problem.width import repeats

_STARTS = 24
_LEGS = 3


def integrated_gradients(query: Query) -> Task[Estimate]:
    population, count = query.population, repeats(_STARTS, len(query.x), least=4)
    starts, outputs = population.rows[:count], population.outputs[:count]
    credits = yield from glide(query, starts, outputs, _LEGS, query.rng("gradients"))
    return Estimate(np.mean(credits, axis=0))
