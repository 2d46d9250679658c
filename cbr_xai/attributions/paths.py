"""The one walk behind Shapley values, integrated gradients and grounded explanations.

It goes from a reference row to ``x``, one feature a step, and credits each feature with the change
in score at its steps. The credits of a walk always sum to the whole change.
"""

from collections.abc import Callable

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.models.tasks import Task
from cbr_xai.models.wrapper import CELLS_PER_CALL
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs


def orders(rng: np.random.Generator, count: int, width: int) -> Indices:
    """Random orders of the features. Every second is the one before, reversed, to cancel noise."""
    drawn = rng.random(((count + 1) // 2, width)).argsort(axis=1)
    return np.stack([drawn, drawn[:, ::-1]], axis=1).reshape(-1, width)[:count]


def permutation_paths(
    starts: Matrix,
    ends: Vector | Matrix,
    start_scores: Matrix,
    order: Indices,
    score: Callable[[Matrix], Matrix],
) -> Task[Matrix]:
    """The credits, shape (n, d), of n walks that each change their features in the given order.

    If ``score`` gives k numbers a row, as does ``start_scores``, the shape is (n, d, k).
    """
    points = np.stack([starts, np.broadcast_to(ends, starts.shape)])
    return _credits(points, order, start_scores, score)


def interpolation_paths(
    query: Query, starts: Matrix, outputs: Matrix, legs: int, rng: np.random.Generator
) -> Task[Matrix]:
    """The credits of walks that keep close to the straight line from each start to the row.

    A category, or a value missing at one end, switches on one leg drawn at random.
    """
    x, schema, score = query.x, query.schema, query.goal.score
    along = np.arange(legs + 1)[:, None, None] / legs
    switches = schema.categorical | np.isnan(starts) | np.isnan(x) | (starts == x)
    switched = np.where(along > rng.random(starts.shape), x, starts)
    points = np.where(switches, switched, schema.snap(starts + along * (x - starts)))
    points[0], points[-1] = starts, x
    order = orders(rng, legs * len(starts), len(x))
    return _credits(points, order, score(outputs), score)


def _credits(
    points: Matrix, order: Indices, start_scores: Matrix, score: Callable[[Matrix], Matrix]
) -> Task[Matrix]:
    """Walk through ``points``, shape (legs + 1, n, d), with one order per leg and walk."""
    points = points.swapaxes(0, 1)
    count, width = len(points), points.shape[2]
    starts, ends = points[:, :-1].reshape(-1, width), points[:, 1:].reshape(-1, width)
    order = order.reshape(-1, count, width).swapaxes(0, 1).reshape(-1, width)
    legs, steps = np.nonzero(np.take_along_axis(differs(starts, ends), order, axis=1))
    credits = np.zeros(starts.shape + start_scores.shape[1:])
    if len(legs):
        turns, size, scores = order.argsort(axis=1), CELLS_PER_CALL // width, []
        for at in range(0, len(legs), size):  # wide rows come in parts, to bound memory
            own = legs[at : at + size]
            done = turns[own] <= steps[at : at + size, None]
            scores.append(score((yield np.where(done, ends[own], starts[own]))))
        after = np.concatenate(scores)
        walks = legs // (len(starts) // count)
        first = np.flatnonzero(walks != np.append(-1, walks[:-1]))
        before = np.concatenate([after[:1], after[:-1]])
        before[first] = start_scores[walks[first]]
        credits[legs, order[legs, steps]] = after - before
    total: Matrix = credits.reshape(count, -1, *credits.shape[1:]).sum(axis=1)
    return total
