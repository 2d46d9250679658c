"""Integrated gradients for any model: finite steps along straight lines to the row."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.paths import interpolation_paths
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.problem.width import repeats


def integrated_gradients(query: Query) -> Task[Estimate]:
    population, count = (
        query.population,
        repeats(ATTRIBUTION.gradient_starts, len(query.x), least=4),
    )
    starts, outputs = population.rows[:count], population.outputs[:count]
    credits = yield from interpolation_paths(
        query, starts, outputs, ATTRIBUTION.gradient_steps, query.rng("gradients")
    )
    return Estimate(np.mean(credits, axis=0))
