"""The features that a query may change, each as a number from 0 to 1."""

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs

DECIMALS = 6  # a gene rounded to this many, even in single precision, keeps its meaning
_SAME = 2 * 10.0**-DECIMALS


class Genes:
    """A number's gene spans its limits; a category's has one part for each allowed value.

    The genes in ``home`` stand for ``x``'s own values, even missing, unseen or out of range ones.
    """

    def __init__(self, query: Query, columns: Indices | None = None) -> None:
        self.x, self.limits = query.x, query.limits
        self.columns = np.flatnonzero(self.limits.free) if columns is None else columns
        self.categorical: Mask = query.schema.categorical[self.columns]
        self._choices = {
            gene: np.union1d(self.limits.choices[column], self.x[column])
            for gene, column in enumerate(self.columns.tolist())
            if self.categorical[gene]
        }
        self._low = np.where(self.categorical, 0.0, self.limits.low[self.columns])
        self._width = np.where(self.categorical, 0.0, self.limits.high[self.columns] - self._low)
        home = np.nan_to_num(self._scaled(self.x[None])[0], nan=0.5)
        self.home: Vector = home.clip(5 * _SAME, 1 - 5 * _SAME)  # so the limits stay in reach

    def __len__(self) -> int:
        return len(self.columns)

    def encode(self, rows: Matrix) -> Matrix:
        """Rows that keep the policy, as genes."""
        return np.where(differs(self.x, rows)[:, self.columns], self._scaled(rows), self.home)

    def decode(self, genes: Matrix) -> Matrix:
        """Genes as whole rows that keep the policy."""
        values = self._low + genes * self._width
        for gene, choices in self._choices.items():
            parts = (genes[:, gene] * len(choices)).astype(np.intp)
            values[:, gene] = choices.take(parts, mode="clip")
        rows = np.tile(self.x, (len(genes), 1))
        at_home = np.abs(genes - self.home) <= _SAME
        rows[:, self.columns] = np.where(at_home, self.x[self.columns], values)
        return self.limits.project(rows)

    def draw(self, rng: np.random.Generator, count: int) -> Matrix:
        """Uniform genes, with a number on one of its limits one time in six."""
        genes = rng.random((count, len(self)))
        return np.where(self.categorical, genes, (1.2 * genes - 0.1).clip(0, 1))

    def _scaled(self, rows: Matrix) -> Matrix:
        values = rows[:, self.columns]
        genes: Matrix = (values - self._low) / np.where(self._width > 0, self._width, 1.0)
        for gene, choices in self._choices.items():
            genes[:, gene] = (choices.searchsorted(values[:, gene]) + 0.5) / len(choices)
        return genes.clip(0, 1)
