"""Permutation importance, averaged over every possible shuffle instead of over a few."""

from cbr_xai.arrays import Matrix
from cbr_xai.importance.grid import Grid, Terms


def pfi(grid: Grid) -> Terms:
    """Without labels: how far a row's output moves when its value comes from other rows."""
    return Terms((grid.taken(grid.moves) ** 2).sum(axis=2))


def permutation(grid: Grid, truth: Matrix) -> Terms:
    """With labels: how much the error grows. ``truth`` holds the ideal outputs."""
    errors = grid.outputs - truth
    base = (errors**2).sum(axis=1)
    growth = grid.taken(grid.moves * (grid.moves + 2 * errors)).sum(axis=2)
    return Terms(base[:, None] + growth, base)
