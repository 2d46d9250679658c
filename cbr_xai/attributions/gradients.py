"""Integrated gradients for any model: finite steps along straight lines to the row."""

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.paths import interpolation_paths
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def integrated_gradients(query: Query) -> Task[Estimate]:
    count = query.size(ATTRIBUTION.gradient_starts, least=2)
    starts, outputs = query.background[:count], query.population.outputs[:count]
    credits = yield from interpolation_paths(query, starts, outputs, ATTRIBUTION.gradient_steps)
    return Estimate(query.players.by_column(credits.mean(axis=0)))
