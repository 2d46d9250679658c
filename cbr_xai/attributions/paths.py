"""The one walk behind Shapley values, integrated gradients and grounded explanations.

It goes from a reference row to ``x``, one player a step, and credits each player with the change
in score at its steps. The credits of a walk always sum to the whole change.
"""

from collections.abc import Callable

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.attributions.design import design
from cbr_xai.kernels import kernel
from cbr_xai.models.tasks import Task
from cbr_xai.models.wrapper import CELLS_PER_CALL
from cbr_xai.problem.players import Players
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differ

Score = Callable[[Matrix], Matrix]


def switching(query: Query, ends: Matrix) -> Mask:
    """The cells that have no values on the way from the row to ``ends``, and so switch whole.

    They are categories, one-hot groups, and values that are the same or unknown at either end.
    """
    x, rules = query.x, query.problem.rules
    whole = query.schema.categorical | (np.bincount(rules.fields) > 1)[rules.fields]
    unknown = np.isnan(ends - x) | rules.is_code(ends) | rules.is_code(x[None])
    found: Mask = whole | unknown | (ends == x)
    return found


def orders(rng: np.random.Generator, count: int, width: int) -> Indices:
    """Random orders of the features. Every second is the one before, reversed, to cancel noise."""
    drawn = rng.random(((count + 1) // 2, width)).argsort(axis=1)
    return np.stack([drawn, drawn[:, ::-1]], axis=1).reshape(-1, width)[:count]


def permutation_paths(
    starts: Matrix,
    ends: Vector | Matrix,
    start_scores: Matrix,
    order: Indices,
    score: Score,
    players: Players | None = None,
) -> Task[Matrix]:
    """The credits, shape (n, players), of n walks that each take the players in the given order.

    Without ``players``, each column is one. If ``score`` gives k numbers a row, as does
    ``start_scores``, the shape is (n, players, k).
    """
    points = np.empty((len(starts), 2, starts.shape[1]))
    points[:, 0], points[:, 1] = starts, ends
    if players is None:
        players = Players.among(np.arange(starts.shape[1]), np.ones(starts.shape[1], dtype=bool))
    return _credits(points, order, start_scores, score, players)


def interpolation_paths(
    query: Query, starts: Matrix, outputs: Matrix, legs: int, designs: int | None = None
) -> Task[Matrix]:
    """The credits of walks that keep close to the straight line from each start to the row.

    The walks take turns with so many ``designs``; by default each has its own.
    """
    x, schema, players, count = query.x, query.schema, query.players, len(starts)
    designs = designs or count + count % 2
    own = np.arange(count) % designs
    along = np.arange(legs + 1)[:, None] / legs
    when = players.columns(design(query, "switches", designs)[own])
    switched = np.where(along > when[:, None], x, starts[:, None])
    line = schema.snap(starts[:, None] + along * (x - starts)[:, None])
    points = np.where(switching(query, starts)[:, None], switched, line)
    points[:, 0], points[:, -1] = starts, x
    turns = design(query, "legs", legs * designs).reshape(legs, designs, -1).swapaxes(0, 1)[own]
    order = turns.reshape(count * legs, -1).argsort(axis=1)
    return _credits(points, order, query.goal.score(outputs), query.goal.score, players)


def _credits(
    points: Matrix, order: Indices, start_scores: Matrix, score: Score, players: Players
) -> Task[Matrix]:
    """Walk through ``points``, shape (n, legs + 1, d), with one order per walk and leg."""
    count, width = len(points), points.shape[2]
    steps = np.empty((3, order.size), np.intp)
    turns = np.empty((len(order), len(players) + 1), np.intp)
    walks, legs, movers = steps[:, : _list_steps(points, order, players.of, turns, steps)]
    credits = np.zeros((count, len(players), *start_scores.shape[1:]))
    if len(legs):
        size, scores = CELLS_PER_CALL // width, []
        for at in range(0, len(legs), size):  # wide rows come in parts, to bound memory
            own = slice(at, at + size)
            rows = np.empty((len(legs[own]), width))
            _walk(points, players.of, turns, legs[own], movers[own], rows)
            scores.append(score((yield rows)))
        after = np.concatenate(scores).reshape(len(legs), -1)
        flat = credits.reshape(count, len(players), -1)
        _credit(walks, movers, start_scores.reshape(count, -1), after, flat)
    return credits


@kernel
def _list_steps(points: Matrix, order: Indices, of: Indices, turns: Indices, steps: Indices) -> int:
    """List the walk, leg and player of each step that moves something. Gives their number.

    ``turns`` gets each player's place in each leg's order. The columns of no player go first.
    """
    count, each = 0, points.shape[1] - 1
    for leg in range(len(order)):
        walk, part = leg // each, leg % each
        for player in range(turns.shape[1]):
            turns[leg, player] = 0
        for n in range(len(of)):
            turns[leg, of[n]] |= differ(points[walk, part, n], points[walk, part + 1, n])
        for turn in range(order.shape[1]):
            player = order[leg, turn]
            if turns[leg, player]:
                steps[0, count], steps[1, count], steps[2, count] = walk, leg, player
                count += 1
            turns[leg, player] = turn
        turns[leg, -1] = 0
    return count


@kernel
def _walk(
    points: Matrix, of: Indices, turns: Indices, legs: Indices, movers: Indices, rows: Matrix
) -> None:
    """The row that each step arrives at."""
    each = points.shape[1] - 1
    for r in range(len(rows)):
        walk, part, own = legs[r] // each, legs[r] % each, turns[legs[r]]
        for n in range(len(of)):
            rows[r, n] = points[walk, part + (own[of[n]] <= own[movers[r]]), n]


@kernel
def _credit(
    walks: Indices, movers: Indices, starts: Matrix, after: Matrix, credits: Matrix
) -> None:
    for r in range(len(after)):
        before = after[r - 1] if r and walks[r - 1] == walks[r] else starts[walks[r]]
        for k in range(len(before)):
            credits[walks[r], movers[r], k] += after[r, k] - before[k]
