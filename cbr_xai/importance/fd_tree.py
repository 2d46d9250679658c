"""FD-trees: regions in which the model is nearly additive, so that the methods must agree."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.importance.grid import Grid
from cbr_xai.problem.conditions import opposite
from cbr_xai.records import Json
from cbr_xai.tables.feature import Feature

DEPTH = 3
SMALLEST = 20  # rows in a region
PENALTY = 0.02  # the share of the outputs' variance that one more region must account for


@dataclass(frozen=True)
class Region:
    when: list[Json]
    members: Indices  # positions among the grid's rows
    loss: float  # its part of the variance that no additive model explains, as a share of all


def fd_tree(
    grid: Grid, features: Sequence[Feature], depth: int = DEPTH, smallest: int = SMALLEST
) -> list[Region]:
    """The leaves of the tree. Every row, even one never seen, meets the conditions of just one."""
    everyone = np.arange(len(grid.rows))
    total = len(everyone) * grid.variance
    if not total:
        return [Region([], everyone, 0.0)]

    def grow(node: Region) -> list[Region]:
        if len(node.when) == depth or node.loss < PENALTY:
            return [node]
        part = grid.within(node.members)
        splits = [
            (condition, inside)
            for feature, column in zip(features, part.rows.T, strict=True)
            for condition, inside in _splits(feature, column)
            if smallest <= inside.sum() <= len(inside) - smallest
        ]
        if not splits:
            return [node]
        sides = np.array([inside for _, inside in splits])
        losses = np.array([_losses(part, sides), _losses(part, ~sides)]) / total
        best = int(losses.sum(axis=0).round(12).argmin())
        condition, inside = splits[best]
        leaves = [
            *grow(Region([*node.when, condition], node.members[inside], losses[0, best])),
            *grow(
                Region([*node.when, opposite(condition)], node.members[~inside], losses[1, best])
            ),
        ]
        worthwhile = sum(leaf.loss + PENALTY for leaf in leaves) < node.loss + PENALTY
        return leaves if worthwhile else [node]

    root = _losses(grid, np.ones((1, len(everyone)), dtype=bool))[0] / total
    return grow(Region([], everyone, root))


def disagreement(scores: Matrix, variance: float) -> Vector:
    """For each feature, the mean squared gap between two methods, in percent of the variance."""
    gaps = [(one - other) ** 2 for one, other in itertools.combinations(scores, 2)]
    mean: Vector = np.mean(gaps, axis=0)
    return 100 * mean / (variance or 1.0)


def _losses(grid: Grid, regions: Mask) -> Vector:
    """Each region's cost of exclusion: the squared error of the model's additive part there."""
    has_level = np.zeros((len(grid.rows), len(grid.moves)))
    np.put_along_axis(has_level, grid.levels, 1.0, axis=1)
    weights = regions.T / regions.sum(axis=1)
    losses = np.zeros(len(regions))
    for outputs, moves in zip(grid.outputs.T, np.moveaxis(grid.moves, 2, 0), strict=True):
        additive = outputs @ weights + np.linalg.multi_dot([has_level, moves, weights])
        losses += ((outputs[:, None] - additive) ** 2 * regions.T).sum(axis=0)
    return losses


def _splits(feature: Feature, column: Vector) -> Iterator[tuple[Json, Mask]]:
    """Each condition that is worth trying on a column, with the rows that meet it."""
    missing = np.isnan(column)
    values = np.unique(column[~missing]).tolist()

    def condition(op: str, code: float, takes_missing: bool) -> Json:
        value = feature.value(code)
        value = int(code) if feature.kind == "number" and code.is_integer() else value
        return {"feature": feature.name, "op": op, "value": value, "missing": takes_missing}

    if missing.any():
        yield condition("==", math.nan, True), missing
    if feature.kind == "category":
        for code in values:
            yield condition("==", code, False), column == code
        return
    for below, above in itertools.pairwise(values):
        cut, inside = _between(below, above), column <= below
        # With no missing value to learn from, one that comes later goes with the majority.
        for takes in (False, True) if missing.any() else (bool(inside.mean() > 0.5),):
            yield condition("<=", cut, takes), inside | (missing & takes)


def _between(low: float, high: float) -> float:
    """The roundest number strictly between two values: short to read, and neither row's own."""
    coarsest = -math.ceil(math.log10(max(abs(low), abs(high))))
    rounded = (round((low + high) / 2, digits) for digits in range(coarsest, coarsest + 18))
    return next((cut + 0.0 for cut in rounded if low < cut < high), low)
