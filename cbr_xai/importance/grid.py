"""The model's output for every sampled row with each feature set to each of its values.

All methods but LOCO read H_j[i, k] = h(row k with feature j from row i) − h(row k). Asked for
directly that is N²d predictions. But it depends on row i only through one value, so the grid
asks once for each distinct value, and bins numbers to keep those few.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.tables.distance import differs

_LEVELS = (6, 32)  # fewest and most values that a number column keeps
_ALL_LEVELS = 600  # shared between the columns


@dataclass(frozen=True)
class Terms:
    """A method's result row by row, so that a judge can draw the rows again at no cost."""

    squares: Matrix  # (n, d)
    base: Vector | None = None  # (n,); the squared error to compare with, if the squares are errors

    def scores(self, rows: Indices | slice = slice(None)) -> Vector:
        """Each feature's importance on some of the rows."""
        scores: Vector = np.sqrt(self.squares[rows].mean(axis=0).clip(min=0))
        return scores if self.base is None else scores - np.sqrt(self.base[rows].mean())


@dataclass(frozen=True)
class Grid:
    """A level is one value of one feature. All features' levels are numbered in one sequence."""

    model: Callable[[Matrix], Matrix]  # coded rows -> the k outputs that are explained
    rows: Matrix  # (n, d)
    outputs: Matrix  # (n, k)
    levels: Indices  # (n, d): the level of each cell
    moves: Matrix  # (levels, n, k): how a row's outputs move when it is given a level

    @classmethod
    def measure(cls, wrapper: ModelWrapper, rows: Matrix) -> "Grid":
        def model(coded: Matrix) -> Matrix:
            return explained(wrapper(coded))

        outputs = model(rows)
        levels = np.empty(rows.shape, dtype=np.intp)
        moves: list[Matrix] = []
        for n, column in enumerate(rows.T):
            values, own = np.unique(column, return_inverse=True)
            levels[:, n] = own + len(moves)
            given, taker = np.nonzero(differs(column, values[:, None]))
            moved = np.zeros((len(values), *outputs.shape))
            for start in range(0, len(given), wrapper.batch):
                level, row = (
                    given[start : start + wrapper.batch],
                    taker[start : start + wrapper.batch],
                )
                mixed = rows[row]
                mixed[:, n] = values[level]
                moved[level, row] = model(mixed) - outputs[row]
            moves.extend(moved)
        return cls(model, rows, outputs, levels, np.array(moves))

    def within(self, members: Indices) -> "Grid":
        """The grid of some rows, which become their own background."""
        rows, outputs, levels = self.rows[members], self.outputs[members], self.levels[members]
        return Grid(self.model, rows, outputs, levels, self.moves[:, members])

    @property
    def variance(self) -> float:
        return float((self.outputs - self.outputs[0]).var(axis=0).sum())

    def given(self) -> Matrix:
        """(n, d, k): the mean move of all rows when they are given this row's value."""
        means: Matrix = self.moves.mean(axis=1)[self.levels]
        return means

    def taken(self, moves: Matrix) -> Matrix:
        """(n, d, k): the mean of ``moves`` when this row takes its value from every row in turn."""
        means = []
        for column in self.levels.T:
            levels, counts = np.unique(column, return_counts=True)
            means.append(np.tensordot(counts / len(column), moves[levels], axes=1))
        return np.stack(means, axis=1)


def explained(outputs: Matrix) -> Matrix:
    """Of two probabilities one is enough, since the other only mirrors it."""
    return outputs[:, 1:] if outputs.shape[1] == 2 else outputs


def coarsen(rows: Matrix, categorical: Mask) -> Matrix:
    """The rows with few values in each number column. Every value is still a real one."""
    most = int(np.clip(_ALL_LEVELS // rows.shape[1], *_LEVELS))
    coarse = rows.copy()
    for n in np.flatnonzero(~categorical):
        seen = ~np.isnan(rows[:, n])
        if len(np.unique(rows[seen, n])) > most:
            coarse[seen, n] = _binned(rows[seen, n], most)
    return coarse


def _binned(values: Vector, most: int) -> Vector:
    """Half the cuts are at quantiles; the rest are evenly spaced, so that a long tail survives."""
    at_quantiles = np.quantile(values, np.linspace(0, 1, most // 2 + 2)[1:-1])
    even = np.linspace(values.min(), values.max(), most // 2 + 1)[1:-1]
    bins = np.searchsorted(np.union1d(at_quantiles, even), values)
    binned = values.copy()
    for number in np.unique(bins):
        inside = values[bins == number]
        binned[bins == number] = inside[np.abs(inside - inside.mean()).argmin()]
    return binned
