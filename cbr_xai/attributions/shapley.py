"""Sampled interventional Shapley values against the reference population."""

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task
from cbr_xai.problem.walk import orders, walk


def shapley(query: Query, walks_per_row: int = 1) -> Task[Estimate]:
    """The values sum exactly to the row's score less the population's mean score."""
    score = query.goal.score
    starts = query.background.repeat(walks_per_row, axis=0)
    scores = score(query.population.outputs).repeat(walks_per_row)
    order = orders(query.rng("shapley"), len(starts), len(query.x))
    credits = yield from walk(starts, query.x, scores, order, score)
    return Estimate(credits.mean(axis=0))
