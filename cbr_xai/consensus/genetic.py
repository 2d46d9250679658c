"""GeneticMCF: breed one counterfactual that is near, sparse and agrees with the others."""

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.counterfactuals.evolution import check_size, evolve, seeded_population
from cbr_xai.counterfactuals.genes import Genes
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import distance, nothing
from cbr_xai.metrics.counterfactuals import disagreement, sparsity
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def genetic_mcf(
    query: Query,
    bases: Matrix,
    *,
    population: int = GENERATION.population,
    generations: int = GENERATION.generations,
) -> Task[Matrix]:
    """The fittest valid rows. ``bases`` are the counterfactuals found so far, and may be none."""
    check_size(population, generations)
    genes, rng = Genes(query), query.rng("genetic_mcf")
    if not len(genes):
        return nothing(query)

    def loss(rows: Matrix, margins: Vector) -> Vector:
        return fitness(query, bases, rows, margins)

    initial = seeded_population(query, genes, bases, rng, population)
    return (yield from evolve(query, genes, initial, loss, rng, generations))


def criteria(query: Query, bases: Matrix, rows: Matrix) -> Matrix:
    """Each row's own proximity, sparsity and mean disagreement with the bases, (n, 3)."""
    x, schema = query.x, query.schema
    apart = np.zeros(len(rows))
    if len(bases):
        apart = disagreement(rows, bases, x, schema.span, schema.categorical).mean(axis=1)
    return np.column_stack([distance(query, rows) / len(x), sparsity(rows, x), apart])


def fitness(query: Query, bases: Matrix, rows: Matrix, margins: Vector) -> Vector:
    """The weighted sum that the search minimises."""
    # With two classes, (1 + m·m′) / 2 is the inner product of two rows' probabilities.
    own = max(query.goal.margin(query.output[None])[0], -1.0)
    overlap = (1 + own * np.minimum(margins, GENERATION.mcf_safe_margin)) / 2
    total: Vector = (
        criteria(query, bases, rows) @ GENERATION.mcf_weights
        + GENERATION.mcf_overlap_weight * overlap
    )
    return total
