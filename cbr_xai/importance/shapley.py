"""SHAP importance: the root mean square of interventional Shapley values."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.attributions.paths import orders, permutation_paths
from cbr_xai.importance.grid import Grid, Terms
from cbr_xai.models.tasks import run

_CELLS = 2_000_000  # that one batch of walks may hold


def walks(width: int) -> int:
    """How many walks end at each row. Each two, an order and its reverse, give one estimate."""
    return 2 * int(np.clip(48 // width, 2, 16))


def shapley(grid: Grid, rng: np.random.Generator) -> Terms:
    """The grid settles all that features do alone or in pairs; sampled walks add the rest.

    Squaring a noisy estimate would add its variance, so independent ones are multiplied instead.
    """
    count, width = grid.rows.shape
    draws = walks(width) // 2
    ends = np.repeat(np.arange(count), 2 * draws)
    starts = np.repeat(np.column_stack([rng.permutation(count) for _ in range(draws)]), 2)
    order, size = orders(rng, len(ends), width), max(1, _CELLS // width**2)
    batches = (slice(first, first + size) for first in range(0, len(ends), size))
    rest = np.concatenate([_rest(grid, starts[b], ends[b], order[b]) for b in batches])
    pairwise = (grid.given() - grid.taken(grid.moves)) / 2
    estimates = pairwise[:, None] + rest.reshape(count, draws, 2, width, -1).mean(axis=2)
    products = estimates.sum(axis=1) ** 2 - (estimates**2).sum(axis=1)
    return Terms(products.sum(axis=2) / (draws * (draws - 1)))


def _rest(grid: Grid, starts: Indices, ends: Indices, order: Indices) -> Matrix:
    """Each walk's credits, less the mean of a feature's credit when it moves first and last."""
    task = permutation_paths(
        grid.rows[starts], grid.rows[ends], grid.outputs[starts], order, lambda out: out
    )
    first = grid.moves[grid.levels[ends], starts[:, None]]
    last = -grid.moves[grid.levels[starts], ends[:, None]]
    rest: Matrix = run(task, grid.model) - (first + last) / 2
    return rest
