"""Keane-Smyth and Smyth-Keane: reuse pairs of real rows that a few features set apart."""

from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import distance, nothing, shortlist, thinned
from cbr_xai.errors import InputError
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.tables.schema import Schema

_BLOCK = 128  # like rows compared at once
_COLUMNS = 10  # compared at once, before the pairs that already differ too much are dropped


@dataclass(frozen=True)
class Adapted:
    """An explanation case, and what it gave for the query."""

    pair: Matrix  # (2, d): a row with the query's outcome, and one that reaches the goal
    features: Mask  # where the two differ
    counterfactuals: Matrix  # valid rows: the pair's own values first, then other rows'


def keane_smyth(query: Query) -> Task[Matrix]:
    """The first valid adaptation of the one nearest explanation case."""
    cases = yield from adapted_cases(query, 1)
    return cases[0].counterfactuals[:1] if cases else nothing(query)


def smyth_keane(query: Query, k: int = 15, differences: int = 2) -> Task[Matrix]:
    """The closest valid adaptation of each of the ``k`` nearest explanation cases."""
    cases = yield from adapted_cases(query, k, differences)
    found = [case.counterfactuals for case in cases if len(case.counterfactuals)]
    closest = [rows[[distance(query, rows).argmin()]] for rows in found]
    return shortlist(query, np.concatenate([nothing(query), *closest]), k)


def adapted_cases(query: Query, k: int, differences: int = 2) -> Task[list[Adapted]]:
    """Up to ``k`` cases, nearest first. The answer for a smaller ``k`` is the start of this one."""
    if k < 1 or differences < 1:
        raise InputError("k and differences must each be at least 1.")
    problem, unlike = query.problem, query.unlike(GENERATION.pair_rows)
    scaled = problem.keep("rows for pairing", lambda: _scaled(query.schema))
    pairs = _pairs(query, scaled, unlike, k, differences)
    if not pairs:
        return []
    masks = [
        np.abs(scaled[like] - scaled[other]) > GENERATION.pair_tolerance for like, other in pairs
    ]
    trials = []
    for (_, other), mask in zip(pairs, masks, strict=True):
        kin = unlike[problem.outcomes[unlike] == problem.outcomes[other]]
        donors = np.r_[other, kin[thinned(len(kin), GENERATION.pair_donors) - 1]]
        trials.append(np.where(mask, problem.rows[donors], query.x))
    rows = query.limits.project(np.concatenate(trials))
    valid = query.goal.reached((yield rows))
    owners = np.repeat(np.arange(len(pairs)), [len(trial) for trial in trials])
    return [
        Adapted(problem.rows[list(pair)], mask, rows[valid & (owners == number)])
        for number, (pair, mask) in enumerate(zip(pairs, masks, strict=True))
    ]


def _scaled(schema: Schema) -> Matrix:
    """Rows in which any two cells further apart than the tolerance count as different."""
    scaled: Matrix = np.nan_to_num((schema.rows - schema.low) / schema.span, nan=-1.0)
    return scaled.astype(np.float32)


def _pairs(
    query: Query, scaled: Matrix, unlike: Indices, k: int, most: int
) -> list[tuple[int, int]]:
    """The like rows nearest ``x`` that have a partner, each with its closest one."""
    problem, free = query.problem, query.limits.free
    alike = ~query.goal.reached(problem.outputs)
    if problem.decision.labels is not None:
        alike &= problem.outcomes == problem.decision.outcomes(query.output[None])[0]
    like = np.flatnonzero(alike)
    if not (len(like) and len(unlike) and free.any()):
        return []
    distances = query.schema.distance(query.x, problem.rows[like])
    like = like[np.argsort(distances, kind="stable")[: GENERATION.pair_rows]]
    # A difference that the policy forbids rules a pair out by itself.
    weights = np.where(free, 1, most + 1).astype(np.int16)
    sample = np.abs(scaled[np.resize(like, _BLOCK)] - scaled[np.resize(unlike, _BLOCK)])
    significant = np.argsort(
        -(sample > GENERATION.pair_tolerance).mean(axis=0) * weights, kind="stable"
    )
    theirs = scaled[unlike].T[significant]
    pairs: list[tuple[int, int]] = []
    for start in range(0, len(like), _BLOCK):
        block = like[start : start + _BLOCK]
        ours, partners = _close(scaled[block].T[significant], theirs, weights[significant], most)
        for number in np.unique(ours)[: k - len(pairs)]:
            row, others = block[number], unlike[partners[ours == number]]
            apart = query.schema.distance(problem.rows[row], problem.rows[others])
            pairs.append((int(row), int(others[apart.argmin()])))
        if len(pairs) == k:
            break
    return pairs


def _close(ours: Matrix, theirs: Matrix, weights: Indices, most: int) -> tuple[Indices, Indices]:
    """The pairs with 1 to ``most`` differences. Both tables hold one feature in each row."""
    grid = np.zeros((ours.shape[1], theirs.shape[1]), dtype=np.int16)
    for column in range(min(_COLUMNS, len(ours))):
        grid += (
            np.abs(ours[column, :, None] - theirs[column]) > GENERATION.pair_tolerance
        ) * weights[column]
    left, right = np.nonzero(grid <= most)
    counts = grid[left, right]
    for start in range(_COLUMNS, len(ours), _COLUMNS):
        if not len(counts):
            break
        part = slice(start, start + _COLUMNS)
        counts += weights[part] @ (
            np.abs(ours[part, left] - theirs[part, right]) > GENERATION.pair_tolerance
        )
        alive = counts <= most
        left, right, counts = left[alive], right[alive], counts[alive]
    return left[counts > 0], right[counts > 0]
