"""GeneticMCF: breed one counterfactual that is near, sparse and agrees with the others."""

import numpy as np

from cbr_xai.counterfactuals.evolution import (
    GENERATIONS,
    POPULATION,
    check_size,
    evolve,
    seeded_founders,
)
from cbr_xai.counterfactuals.genes import Genes
from cbr_xai.counterfactuals.shortlist import effort, nothing
from cbr_xai.metrics.counterfactuals import disagreement, sparsity
from cbr_xai.problem.arrays import Matrix, Vector
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task

_WEIGHTS = (0.2, 0.35, 0.35)  # proximity, sparsity, disagreement
_OVERLAP_WEIGHT = 0.1
_SAFE = 0.1  # a margin beyond this earns nothing, or wide tables would buy it with many changes


def genetic_mcf(
    query: Query, bases: Matrix, *, population: int = POPULATION, generations: int = GENERATIONS
) -> Task[Matrix]:
    """The fittest valid rows. ``bases`` are the counterfactuals found so far, and may be none."""
    check_size(population, generations)
    genes, rng = Genes(query), query.rng("genetic_mcf")
    if not len(genes):
        return nothing(query)

    def loss(rows: Matrix, margins: Vector) -> Vector:
        return fitness(query, bases, rows, margins)

    founders = seeded_founders(query, genes, bases, rng, population)
    return (yield from evolve(query, genes, founders, loss, rng, generations))


def criteria(query: Query, bases: Matrix, rows: Matrix) -> Matrix:
    """Each row's own proximity, sparsity and mean disagreement with the bases, (n, 3)."""
    x, schema = query.x, query.schema
    apart = np.zeros(len(rows))
    if len(bases):
        apart = disagreement(rows, bases, x, schema.span, schema.categorical).mean(axis=1)
    return np.column_stack([effort(query, rows) / len(x), sparsity(rows, x), apart])


def fitness(query: Query, bases: Matrix, rows: Matrix, margins: Vector) -> Vector:
    """The weighted sum that the search minimises."""
    # With two classes, (1 + m·m′) / 2 is the inner product of two rows' probabilities.
    own = max(query.goal.margin(query.output[None])[0], -1.0)
    overlap = (1 + own * np.minimum(margins, _SAFE)) / 2
    total: Vector = criteria(query, bases, rows) @ _WEIGHTS + _OVERLAP_WEIGHT * overlap
    return total
