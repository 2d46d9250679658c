"""Sampled interventional Shapley values against the reference population."""

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.paths import orders, permutation_paths
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def shapley(query: Query, walks_per_row: int = 1) -> Task[Estimate]:
    """The values sum exactly to the row's score less the population's mean score."""
    score = query.goal.score
    starts = query.background.repeat(walks_per_row, axis=0)
    scores = score(query.population.outputs).repeat(walks_per_row)
    order = orders(query.rng("shapley"), len(starts), len(query.x))
    credits = yield from permutation_paths(starts, query.x, scores, order, score)
    return Estimate(credits.mean(axis=0))
