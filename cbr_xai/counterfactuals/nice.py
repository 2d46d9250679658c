"""NICE: copy values from an unlike neighbour, the most rewarding first, until the goal is met."""

from collections.abc import Callable

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import distance, nothing, thinned
from cbr_xai.counterfactuals.unlike import tested_neighbours
from cbr_xai.models.tasks import Task
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs

# From each trial's gain in margin, the current row and the trials, to each trial's reward.
Reward = Callable[[Vector, Vector, Matrix], Vector]
Error = Callable[[Matrix], Vector]


def nice_sparsity(query: Query) -> Task[Matrix]:
    """Copy the value that gains most."""
    return nice(query, lambda gains, current, trials: gains)


def nice_proximity(query: Query) -> Task[Matrix]:
    """Copy the value that gains most for its distance."""

    def reward(gains: Vector, current: Vector, trials: Matrix) -> Vector:
        added = distance(query, trials) - distance(query, current)
        return gains / (np.maximum(added, 0) + 1e-11)

    return nice(query, reward)


def nice_plausibility(query: Query, error: Error | None = None) -> Task[Matrix]:
    """Copy the value that gains most and most lowers a reconstruction ``error``."""
    problem = query.problem
    measure = error or problem.keep("reconstruction error", lambda: reconstruction_error(problem))

    def reward(gains: Vector, current: Vector, trials: Matrix) -> Vector:
        errors = measure(np.vstack([current, trials]))
        falls = errors[0] - errors[1:]
        # Two losses must not multiply into a reward.
        return gains * np.where(gains < 0, np.abs(falls), falls)

    return nice(query, reward)


def nice(query: Query, reward: Reward) -> Task[Matrix]:
    """One counterfactual or none, from the nearest neighbour that the policy does not block."""
    neighbours, _ = yield from tested_neighbours(query)
    for neighbour in neighbours[: GENERATION.nice_neighbours]:
        found = yield from _copy(query, neighbour, reward)
        if len(found):
            return found
    return nothing(query)


def _copy(query: Query, neighbour: Vector, reward: Reward) -> Task[Matrix]:
    differing = np.flatnonzero(differs(query.x, neighbour))
    moves = differing[:, None] == np.arange(len(neighbour))
    # Copies are remembered apart from the row, as a link may hold one back until a later one.
    copied = np.zeros(len(neighbour), dtype=bool)
    current, margin = query.x, query.goal.margin(query.output[None])[0]
    while len(moves):
        trials = query.limits.project(np.where(moves | copied, neighbour, query.x))
        margins = query.goal.margin((yield trials))
        rewards = reward(margins - margin, current, trials)
        best = int(rewards.argmax())
        if margins[best] > 0:
            return trials[[best]]
        current, margin, copied = trials[best], margins[best], copied | moves[best]
        moves, rewards = np.delete(moves, best, axis=0), np.delete(rewards, best)
        if len(moves) > GENERATION.nice_moves:
            ranked = moves[np.argsort(-rewards, kind="stable")]
            moves = np.logical_or.reduceat(
                ranked, np.r_[0, thinned(len(moves), GENERATION.nice_moves)[:-1]]
            )
    return nothing(query)


def reconstruction_error(problem: Problem) -> Error:
    """The error of a linear autoencoder: the principal components of the reference rows."""
    schema = problem.schema
    numeric = ~schema.categorical
    levels = np.array([min(feature.known, GENERATION.nice_levels) for feature in schema.features])
    columns, codes = np.nonzero(np.arange(GENERATION.nice_levels) < levels[:, None])

    def vectors(rows: Matrix) -> Matrix:
        scaled = ((rows - schema.low) / schema.span)[:, numeric]
        return np.hstack([scaled, rows[:, columns] == codes])

    fitted = vectors(problem.rows[:: -(-len(problem.rows) // GENERATION.nice_fitted_rows)])
    mean = np.ma.masked_invalid(fitted).mean(axis=0).filled(0.0)
    centred = np.nan_to_num(fitted - mean)
    # Subspace iteration finds the leading components in time linear in the columns.
    size = (len(mean), min(GENERATION.nice_components, len(mean) // 2))
    basis = np.random.default_rng(problem.seed).normal(size=size)
    for _ in range(8):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q

    def error(rows: Matrix) -> Vector:
        points = np.nan_to_num(vectors(rows) - mean)
        squares: Vector = ((points - points @ basis @ basis.T) ** 2).sum(axis=1)
        return squares / len(schema)

    return error
