"""Wachter's counterfactual: the least change, counted in median absolute deviations."""

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.counterfactuals.evolution import check_size, evolve, random_population
from cbr_xai.counterfactuals.genes import Genes
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import nothing
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import gaps
from cbr_xai.tables.schema import Schema


def wachter(
    query: Query,
    *,
    population: int = GENERATION.population,
    generations: int = GENERATION.generations,
) -> Task[Matrix]:
    """A genetic search from random rows, so it needs neither gradients nor an unlike row."""
    check_size(population, generations)
    genes, rng, schema = Genes(query), query.rng("wachter"), query.schema
    if not len(genes):
        return nothing(query)
    scale = query.problem.keep("median absolute deviation", lambda: _deviations(schema))

    def loss(rows: Matrix, margins: Vector) -> Vector:
        return query.limits.weighted(gaps(query.x, rows, scale, schema.categorical))

    initial = random_population(genes, rng, population)
    return (yield from evolve(query, genes, initial, loss, rng, generations))


def _deviations(schema: Schema) -> Vector:
    """Each number's median absolute deviation, or its range where that is zero."""
    rows = np.ma.masked_invalid(schema.rows)
    deviations = np.ma.median(abs(rows - np.ma.median(rows, axis=0)), axis=0).filled(0.0)
    return np.where((deviations > 0) & ~schema.categorical, deviations, schema.span)
