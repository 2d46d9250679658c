"""The genetic search behind Wachter and GeneticMCF, with one model call a generation."""

from collections.abc import Callable

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.counterfactuals.genes import Genes
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import distinct, nothing
from cbr_xai.counterfactuals.unlike import projected_neighbours
from cbr_xai.errors import InputError
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query

Loss = Callable[[Matrix, Vector], Vector]  # from valid rows and their margins; low is good


def check_size(population: int, generations: int) -> None:
    """Refuse a search too small to breed."""
    if population < 4 or generations < 1:
        raise InputError("a search needs a population of at least 4 and at least 1 generation.")


def random_population(genes: Genes, rng: np.random.Generator, count: int) -> Matrix:
    """Random genes, from those that change one feature to those that change all."""
    return _thin(genes, genes.draw(rng, count), rng)


def seeded_population(
    query: Query, genes: Genes, bases: Matrix, rng: np.random.Generator, count: int
) -> Matrix:
    """The bases, then unlike neighbours whole and in part, and random genes for the rest."""
    given = genes.encode(query.limits.project(bases)) if len(bases) else genes.home[None][:0]
    near = genes.encode(projected_neighbours(query, count // 4))
    drawn = random_population(genes, rng, max(count // 4, count - len(given) - 2 * len(near)))
    return np.concatenate([given, near, _thin(genes, near, rng), drawn])


def _thin(genes: Genes, full: Matrix, rng: np.random.Generator) -> Matrix:
    keys = rng.random(full.shape)
    shares = np.geomspace(1 / len(genes), 1, len(full))
    kept = keys <= np.maximum(shares, keys.min(axis=1))[:, None]
    return np.where(kept, full, genes.home)


def evolve(
    query: Query,
    genes: Genes,
    initial: Matrix,
    loss: Loss,
    rng: np.random.Generator,
    generations: int,
) -> Task[Matrix]:
    """The valid rows of least loss. Valid beats invalid, and invalid rows compare by shortfall."""
    size, children = len(initial), initial
    rows, scores = nothing(query), np.empty((0, 2))  # a score is (invalid, shortfall or loss)
    record, stalled = (np.inf, np.inf), 0
    for _ in range(generations):
        born = genes.decode(children)
        fresh = distinct(np.concatenate([rows, born]))[len(rows) :] - len(rows)
        if len(fresh):
            born = born[fresh]
            margins = query.goal.margin((yield born))
            valid, values = margins > 0, -margins
            if valid.any():
                values[valid] = loss(born[valid], margins[valid])
            # Children stand first and so win ties, which lets the search drift over flat ground.
            rows = np.concatenate([born, rows])
            scores = np.concatenate([np.column_stack([~valid, values]), scores])
            survivors = np.lexsort(scores.T[::-1])[: size // 2]
            rows, scores = rows[survivors], scores[survivors]
        invalid, value = scores[0]
        stalled += 1
        if (invalid, value) < record:
            record, stalled = (invalid, value - GENERATION.progress * abs(value)), 0
        if stalled >= GENERATION.patience:
            break
        children = _breed(genes, genes.encode(rows), rng, size)
    return rows[scores[:, 0] == 0][: GENERATION.results]


def _breed(genes: Genes, ranked: Matrix, rng: np.random.Generator, count: int) -> Matrix:
    """Tournaments, uniform crossover, and three mutations: rescale, undo and redraw."""
    shape, each = (count, len(genes)), (count, 1)
    mothers, fathers = ranked[rng.integers(len(ranked), size=(3, 2, count)).min(axis=0)]
    children = np.where(rng.random(shape) < 0.5 * (rng.random(each) < 0.5), fathers, mothers)
    moves = children - genes.home
    factors = np.exp(rng.normal(size=shape) * rng.random(each) ** 2 - 0.1 * rng.random(each))
    children = np.where(genes.categorical, children, (genes.home + moves * factors).clip(0, 1))
    changed = np.maximum(np.count_nonzero(moves, axis=1, keepdims=True), 2)
    undone = rng.random(shape) < 0.5 / changed + 0.4 * rng.random(each) ** 4
    redrawn = rng.random(shape) < 0.5 / len(genes)
    return np.where(redrawn, genes.draw(rng, count), np.where(undone, genes.home, children))
