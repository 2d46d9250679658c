"""Partial dependence: how far the mean output moves when every row is given the same value."""

from cbr_xai.importance.grid import Grid, Terms


def pdp(grid: Grid) -> Terms:
    """Effects that point different ways in different rows cancel, so interactions are left out."""
    return Terms((grid.given() ** 2).sum(axis=2))
