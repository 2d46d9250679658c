"""Trying other values in one field at a time, as occlusion and partial dependence do."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query

# From a player's columns: the values to try, shape (n, columns), and the share of each.
Levels = Callable[[Indices], tuple[Matrix, Vector]]


@dataclass(frozen=True)
class _Trials:
    players: Indices  # by trial
    shares: Vector
    places: Indices  # by replaced cell: its trial,
    columns: Indices  # its column
    values: Vector  # and its value


def mean_falls(query: Query, name: str, levels: Levels) -> Task[Vector]:
    """For each player, the mean fall in the score over its levels, which ``name`` identifies."""
    players = query.players
    if players.minor is None:
        key = (name, query.population.name, players.of.tobytes())
        trials = query.problem.keep(key, lambda: _trials(query, levels))
    else:  # the players differ from row to row
        trials = _trials(query, levels)
    rows = np.empty((len(trials.players), len(query.x)))
    rows[:] = query.x
    rows[trials.places, trials.columns] = trials.values
    falls = query.score - query.goal.score((yield rows))
    return np.bincount(trials.players, trials.shares * falls, len(players)).astype(float)


def _trials(query: Query, levels: Levels) -> _Trials:
    parts, count = [], 0
    for player in range(len(query.players)):
        columns = np.flatnonzero(query.players.of == player)
        values, shares = levels(columns)
        places = count + np.arange(len(shares)).repeat(len(columns))
        own = np.full(len(shares), player)
        parts.append((own, shares, places, np.tile(columns, len(shares)), values.ravel()))
        count += len(shares)
    return _Trials(*map(np.concatenate, zip(*parts, strict=True)))


def distinct(values: Matrix) -> tuple[Matrix, Vector]:
    """The distinct rows, commonest first, and the share of each."""
    keys = np.where(np.isnan(values), np.inf, values)
    alone = values.shape[1] == 1
    _, first, counts = np.unique(
        keys, axis=None if alone else 0, return_index=True, return_counts=True
    )
    order = np.argsort(-counts, kind="stable")
    return values[first[order]], counts[order] / len(values)
