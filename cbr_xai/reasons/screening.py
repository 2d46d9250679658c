"""Screening: which fields the model reads, and which of a very wide row's fields matter most."""

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.attributions.occlusion import occluded
from cbr_xai.models.tasks import Task
from cbr_xai.problem.budget import row_budget
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.parameters import REASONS


def measure_influence(problem: Problem) -> list[float]:
    """By column: how far the outputs move, on average, when its field comes from another row."""
    fields, rows = problem.rules.fields, problem.rows
    count = len(problem.rules.field_names)
    if problem.images:  # a network reads every region
        return [1.0] * len(fields)
    pairs = np.clip(REASONS.influence_rows // count, *REASONS.influence_pairs)
    own, other = np.random.default_rng(0).integers(len(rows), size=(2, pairs))
    before = problem.wrapper(rows[own])
    moved = []
    for part in np.array_split(np.arange(count), -(-count * pairs // problem.wrapper.batch)):
        mixed = np.where((part[:, None] == fields)[:, None], rows[other], rows[own])
        after = problem.wrapper(mixed.reshape(-1, len(fields))).reshape(len(part), pairs, -1)
        moved.extend(_change(problem, before, after).mean(axis=(1, 2)))
    return [float(f"{moved[field]:.3g}") for field in fields]


def screened(query: Query, influence: Vector, shrink: float = 1.0) -> Task[Query]:
    """The query that the explainers get. ``influence`` is by field."""
    read = influence > 0
    scale = shrink * _sample_scale(query, min(len(read), REASONS.most_players))
    query, effects = query.among(query.players, scale), None
    if len(read) > REASONS.most_players and not query.problem.images:
        effects = yield from occluded(query, query.size(REASONS.screen_strata, least=1))
        effects[np.abs(effects) <= _noise(query.problem, np.abs(query.score))] = 0.0
        size = np.abs(effects) / (np.abs(effects).max() or 1) + influence / (influence.max() or 1)
        read = size > 0
        read[np.argsort(-size, kind="stable")[REASONS.most_players :]] = False
    elif not read.all():
        read = read | (yield from _read_here(query, ~read))
    else:
        return query
    if not read.any():  # the model is flat here; any one field will do to show it
        read = np.arange(len(read)) == 0
    return query.among(query.players_among(read, effects), scale)


def _sample_scale(query: Query, width: int) -> float:
    """The one number that scales every sample, so as to keep within a budget of model rows."""
    budget = row_budget(query)
    usual = REASONS.sample_rows * max(width, 12)
    return min(1.0, REASONS.budget_share * budget / usual) if budget else 1.0


def _read_here(query: Query, doubtful: Mask) -> Task[Mask]:
    """Of the fields that moved no reference row's outputs, those that matter for this row.

    They are first replaced all together, in the row and in the reference rows. Only where that
    moves an output are they taken one at a time, from both sides.
    """
    x, fields, problem = query.x, query.problem.rules.fields, query.problem
    others, columns = query.background[: query.size(REASONS.screen_rows, least=4)], doubtful[fields]
    first = np.vstack([np.where(columns, others, x), others])
    second = np.vstack([np.tile(x, (len(others), 1)), np.where(columns, x, others)])
    pairs = np.stack([first, second])
    outputs = (yield pairs.reshape(-1, len(x))).reshape(2, len(first), -1)
    moved = _change(problem, *outputs).any(axis=1)
    read = np.zeros(len(doubtful), dtype=bool)
    if moved.any():
        alone = (np.flatnonzero(doubtful)[:, None] == fields)[:, None, None]
        mixed = np.where(alone, pairs[::-1, moved], pairs[:, moved])
        after = (yield mixed.reshape(-1, len(x))).reshape(*mixed.shape[:3], -1)
        read[doubtful] = _change(problem, outputs[:, moved], after).any(axis=(1, 2, 3))
        return read if read.any() else doubtful
    return read


def _change(problem: Problem, before: Matrix, after: Matrix) -> Matrix:
    """How far each output moved; 0 if that may be rounding, which can vary with the batch."""
    change = np.abs(after - before)
    return np.where(change > _noise(problem, before), change, 0.0)


def _noise(problem: Problem, outputs: Matrix) -> Matrix:
    return REASONS.noise * np.minimum(np.abs(outputs), problem.decision.spread)
