"""The one walk behind Shapley values, integrated gradients and grounded explanations.

It goes from a reference row to ``x``, one feature a step, and credits each feature with the change
in score at its steps. The credits of a walk always sum to the whole change.
"""

from collections.abc import Callable

import numpy as np

from cbr_xai.problem.arrays import Indices, Matrix, Vector
from cbr_xai.problem.distance import differs
from cbr_xai.problem.schema import Schema
from cbr_xai.problem.tasks import Task


def orders(rng: np.random.Generator, count: int, width: int) -> Indices:
    """Random orders of the features. Every second is the one before, reversed, to cancel noise."""
    drawn = rng.random(((count + 1) // 2, width)).argsort(axis=1)
    return np.stack([drawn, drawn[:, ::-1]], axis=1).reshape(-1, width)[:count]


def walk(
    starts: Matrix,
    ends: Vector | Matrix,
    start_scores: Matrix,
    order: Indices,
    score: Callable[[Matrix], Matrix],
) -> Task[Matrix]:
    """The credits, shape (n, d), of n walks that each change their features in the given order.

    If ``score`` gives k numbers a row, as does ``start_scores``, the shape is (n, d, k).
    """
    ends = np.broadcast_to(ends, starts.shape)
    moving = np.take_along_axis(differs(starts, ends), order, axis=1)
    walks, steps = np.nonzero(moving)
    credits = np.zeros(starts.shape + start_scores.shape[1:])
    if len(walks):
        done = order.argsort(axis=1)[walks] <= steps[:, None]
        after = score((yield np.where(done, ends[walks], starts[walks])))
        before = np.roll(after, 1, axis=0)
        first = np.flatnonzero(np.diff(walks, prepend=-1))
        before[first] = start_scores[walks[first]]
        credits[walks, order[walks, steps]] = after - before
    return credits


def waypoints(
    schema: Schema, starts: Matrix, x: Vector, legs: int, rng: np.random.Generator
) -> Matrix:
    """Shape (legs + 1, n, d): straight lines from each start to ``x``, in each column's precision.

    A category, or a value missing at one end, switches on one leg drawn at random.
    """
    along = np.linspace(0, 1, legs + 1)[:, None, None]
    between = schema.snap(starts + along * (x - starts))
    switches = schema.categorical | np.isnan(starts) | np.isnan(x) | (starts == x)
    points = np.where(switches, np.where(along > rng.random(starts.shape), x, starts), between)
    points[0], points[-1] = starts, x
    return points
