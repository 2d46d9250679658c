"""SHAP importance: the root mean square of interventional Shapley values."""

import numpy as np

from cbr_xai.importance.grid import Grid, Terms
from cbr_xai.problem.arrays import Indices, Matrix
from cbr_xai.problem.tasks import run
from cbr_xai.problem.walk import orders, walk

WALKS = 4  # for each row: two estimates, each from one order and its reverse
_CELLS = 2_000_000  # that one batch of walks may hold


def shapley(grid: Grid, rng: np.random.Generator) -> Terms:
    """The grid settles all that features do alone or in pairs; sampled walks add the rest.

    Squaring one noisy estimate would add its variance, so two independent ones are multiplied.
    """
    count, width = grid.rows.shape
    pairwise = (grid.given() - grid.taken(grid.moves)) / 2
    ends = np.repeat(np.arange(count), WALKS)
    starts = np.repeat(
        np.column_stack([rng.permutation(count), rng.permutation(count)]), WALKS // 2
    )
    order, size = orders(rng, len(ends), width), max(1, _CELLS // width**2)
    batches = (slice(first, first + size) for first in range(0, len(ends), size))
    rest = np.concatenate([_rest(grid, starts[b], ends[b], order[b]) for b in batches])
    estimates = pairwise[:, None] + rest.reshape(count, 2, WALKS // 2, width, -1).mean(axis=2)
    return Terms(estimates.prod(axis=1).sum(axis=2))


def _rest(grid: Grid, starts: Indices, ends: Indices, order: Indices) -> Matrix:
    """Each walk's credits, less the mean of a feature's credit when it moves first and last."""
    task = walk(grid.rows[starts], grid.rows[ends], grid.outputs[starts], order, lambda out: out)
    first = grid.moves[grid.levels[ends], starts[:, None]]
    last = -grid.moves[grid.levels[starts], ends[:, None]]
    rest: Matrix = run(task, grid.model) - (first + last) / 2
    return rest
