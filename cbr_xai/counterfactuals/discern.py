"""DisCERN: copy an unlike neighbour's values in the order that an attribution gives."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import nothing, shortlist, thinned
from cbr_xai.counterfactuals.unlike import projected_neighbours, tested_neighbours
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs


def discern(query: Query, attribution: Vector) -> Task[Matrix]:
    """``attribution`` is signed towards the current outcome: its largest feature goes first."""
    order = np.argsort(-attribution, kind="stable")
    found = yield from _shortest(query, projected_neighbours(query, GENERATION.results), order)
    if not len(found):
        neighbours, _ = yield from tested_neighbours(query)
        found = yield from _shortest(query, neighbours[: GENERATION.results], order)
    return found


def _shortest(query: Query, neighbours: Matrix, order: Indices) -> Task[Matrix]:
    """For each neighbour, the shortest run of copies that reaches the goal."""
    turns = differs(query.x, neighbours)[:, order].cumsum(axis=1)[:, order.argsort()]
    runs = [
        np.where(
            turn <= thinned(turn.max(), GENERATION.discern_prefixes)[:, None], neighbour, query.x
        )
        for neighbour, turn in zip(neighbours, turns, strict=True)
    ]
    owners = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
    if not len(owners):
        return nothing(query)
    trials = query.limits.project(np.concatenate(runs))
    valid = query.goal.reached((yield trials))
    _, first = np.unique(owners[valid], return_index=True)
    return shortlist(query, trials[valid][first])
