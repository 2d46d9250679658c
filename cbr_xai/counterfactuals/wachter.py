"""Wachter's counterfactual: the least change, counted in median absolute deviations."""

import numpy as np

from cbr_xai.counterfactuals.evolution import (
    GENERATIONS,
    POPULATION,
    check_size,
    evolve,
    random_founders,
)
from cbr_xai.counterfactuals.genes import Genes
from cbr_xai.counterfactuals.shortlist import nothing
from cbr_xai.problem.arrays import Matrix, Vector
from cbr_xai.problem.distance import gaps
from cbr_xai.problem.query import Query
from cbr_xai.problem.schema import Schema
from cbr_xai.problem.tasks import Task


def wachter(
    query: Query, *, population: int = POPULATION, generations: int = GENERATIONS
) -> Task[Matrix]:
    """A genetic search from random rows, so it needs neither gradients nor an unlike row."""
    check_size(population, generations)
    genes, rng, schema = Genes(query), query.rng("wachter"), query.schema
    if not len(genes):
        return nothing(query)
    scale = query.problem.keep("median absolute deviation", lambda: _deviations(schema))

    def loss(rows: Matrix, margins: Vector) -> Vector:
        sizes = gaps(query.x, rows, scale, schema.categorical)
        total: Vector = (sizes * query.limits.cost).sum(axis=1)
        return total

    founders = random_founders(genes, rng, population)
    return (yield from evolve(query, genes, founders, loss, rng, generations))


def _deviations(schema: Schema) -> Vector:
    """Each number's median absolute deviation, or its range where that is zero."""
    rows = np.ma.masked_invalid(schema.rows)
    deviations = np.ma.median(abs(rows - np.ma.median(rows, axis=0)), axis=0).filled(0.0)
    return np.where((deviations > 0) & ~schema.categorical, deviations, schema.span)
