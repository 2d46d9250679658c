"""NSGA-II on pymoo: the front of proximity, sparsity, disagreement, plausibility and durability."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.consensus.ensemble import DECIMALS, mean_ranks
from cbr_xai.consensus.genetic import criteria
from cbr_xai.counterfactuals.evolution import check_size, seeded_population
from cbr_xai.counterfactuals.genes import Genes
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import distinct, nothing
from cbr_xai.metrics.counterfactuals import remoteness
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query

_OBJECTIVES = 5


def nsga_mcf(
    query: Query,
    bases: Matrix,
    allowed: Callable[[Matrix], Matrix] | None = None,
    margin: Callable[[Matrix], Vector] | None = None,
    *,
    population: int = 32,
    generations: int = 12,
) -> Task[Matrix]:
    """The valid rows that no other row seen beats on every objective, best mean rank first.

    ``allowed`` may round the rows. ``margin`` stands for durability, which rises with it.
    """
    check_size(population, generations)
    genes, rng = Genes(query), query.rng("nsga_mcf")
    if not len(genes):
        return nothing(query)
    unlike = query.problem.rows[query.unlike(GENERATION.front_neighbours)]
    search = _search(seeded_population(query, genes, bases, rng, population), population, rng)
    found, scores = [], []
    for generation in range(generations):
        children = search.ask()
        coded = children.get("X")
        if generation:
            coded = np.where(rng.random(coded.shape) < GENERATION.front_undo, genes.home, coded)
        rows = allowed(genes.decode(coded)) if allowed else genes.decode(coded)
        margins = (margin or query.goal.margin)((yield rows))
        valid = margins > 0
        values = np.zeros((len(rows), _OBJECTIVES))  # invalid rows compare by shortfall alone
        values[valid, :-1] = objectives(query, bases, unlike, rows[valid])
        values[valid, -1] = -margins[valid] if margin else 0.0
        shortfalls = np.where(valid, 0.0, 1e-9 - margins)
        children.set(X=genes.encode(rows), F=values, G=shortfalls[:, None])
        search.tell(infills=children)
        found.append(rows[valid])
        scores.append(values[valid])
    return _front(np.concatenate(found), np.concatenate(scores))


def objectives(query: Query, bases: Matrix, unlike: Matrix, rows: Matrix) -> Matrix:
    """Proximity, sparsity, disagreement and distance to the nearest ``unlike`` row, (n, 4)."""
    schema, remote = query.schema, np.zeros(len(rows))
    if len(unlike):
        remote = remoteness(rows, unlike, schema.span, schema.categorical, k=1) / len(schema)
    return np.column_stack([criteria(query, bases, rows), remote]).round(DECIMALS)


def _search(initial: Matrix, population: int, rng: np.random.Generator) -> Any:
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.core.termination import NoTermination
    from pymoo.operators.crossover.sbx import SBX
    from pymoo.operators.mutation.pm import PM

    space = Problem(n_var=initial.shape[1], n_obj=_OBJECTIVES, n_ieq_constr=1, xl=0.0, xu=1.0)
    search = NSGA2(
        pop_size=population,
        sampling=initial,
        crossover=SBX(prob=0.8, eta=20),
        mutation=PM(eta=5),  # wide enough to reach another category
        eliminate_duplicates=False,
    )
    return search.setup(space, termination=NoTermination(), seed=int(rng.integers(2**32)))


def _front(rows: Matrix, scores: Matrix) -> Matrix:
    from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting

    if not len(rows):
        return rows
    kept = distinct(rows)
    kept = kept[np.sort(NonDominatedSorting().do(scores[kept], only_non_dominated_front=True))]
    order = np.lexsort([scores[kept, 0], mean_ranks(scores[kept])])
    return rows[kept[order[: GENERATION.front_size]]]
