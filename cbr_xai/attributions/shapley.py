"""Interventional Shapley values against the reference population: exact, or by fixed walks."""

from functools import cache
from math import comb

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.attributions.design import design
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.paths import permutation_paths
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def shapley(query: Query, walks_per_row: int | None = None) -> Task[Estimate]:
    """The values sum exactly to the row's score less the population's mean score."""
    players, size = query.players, len(query.background)
    if walks_per_row is None and not query.problem.images:  # whose rows are dear
        if 2 ** len(players) * size <= query.size(ATTRIBUTION.enumerated_rows, least=0):
            return Estimate(players.by_column((yield from _enumerated(query))))
        if (values := _from_fast_path(query)) is not None:
            return Estimate(values)
        pairs = query.size(ATTRIBUTION.shapley_rows, least=0) // (2 * size * len(players))
        walks_per_row = 2 * pairs
    walks_per_row = walks_per_row or 1
    score, count = query.goal.score, query.size(size, least=4)
    starts = query.background[:count].repeat(walks_per_row, axis=0)
    scores = score(query.population.outputs[:count]).repeat(walks_per_row)
    order = design(query, "shapley", len(starts)).argsort(axis=1)
    credits = yield from permutation_paths(starts, query.x, scores, order, score, players)
    return Estimate(players.by_column(credits.mean(axis=0)))


def coalition_rows(query: Query, members: Mask, background: Matrix) -> Matrix:
    """For each coalition and reference row in turn: the row, with the other players replaced."""
    replaced = query.players.columns(~members)
    return np.where(replaced[:, None], background, query.x).reshape(-1, len(query.x))


def _from_fast_path(query: Query) -> Vector | None:
    """The values that a fast path reads off the trees or the linear terms, if it can.

    It takes one pass for each class but the first, so with many classes walks are quicker.
    """
    exact = len(query.output) <= 2 and getattr(query.problem.wrapper.fast_path, "shapley", None)
    values = exact(query.x, query.background, query.problem.rules.fields) if exact else None
    return None if values is None else query.players.gathered(query.goal.score(values))


def _enumerated(query: Query) -> Task[Vector]:
    members, joined, weights = _coalitions(len(query.players))
    rows = coalition_rows(query, members, query.background)
    worth = query.goal.score((yield rows)).reshape(len(members), -1).mean(axis=1)
    values: Vector = (weights * (worth[joined] - worth[:, None])).sum(axis=0)
    return values


@cache
def _coalitions(count: int) -> tuple[Mask, Matrix, Matrix]:
    """Every coalition, what it becomes when each player joins, and the weight of that step."""
    numbers, bits = np.arange(2**count)[:, None], 1 << np.arange(count)
    members = numbers & bits > 0
    by_size = [1 / (count * comb(count - 1, size)) for size in range(count)]
    return members, numbers | bits, np.array([*by_size, 0.0])[members.sum(axis=1), None]
