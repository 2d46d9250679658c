"""Fitting the law of durability to advice that was tried on retrained models."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.durability.forecast import move_kind, outcome_key
from cbr_xai.durability.margin import log_odds, prior_law
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.durability.retraining import Retraining, move_key
from cbr_xai.problem.effort import Effort
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query

_FREE = 10.0  # in log-odds: the deviation of the terms that are hardly held back


@dataclass(frozen=True)
class Trials:
    """One row's candidates, and the share of the retrained models that confirmed each."""

    outcome: str
    margins: Vector
    moves: list[dict[str, float]]  # for each candidate: its kinds of move, with their shares
    held: Vector
    weight: float  # of all of them together, since one row's candidates fare alike


def trials_of(query: Query, rows: Matrix, margins: Vector, held: Vector, weight: float) -> Trials:
    effort, moves = Effort(query), [dict[str, float]() for _ in rows]
    for row, own in zip(rows, moves, strict=True):
        columns, efforts = effort.changes(row)
        for n, part in zip(columns[efforts > 0], efforts[efforts > 0], strict=True):
            kind = move_kind(query.schema.categorical[n], query.x[n], row[n])
            own[move_key(query.schema.features[n], kind)] = float(part / efforts.sum())
    return Trials(outcome_key(query), margins, moves, held, weight)


def fitted_law(problem: Problem, trials: Sequence[Trials], source: str) -> Retraining:
    """A penalised logistic regression. With no trials it is the score's own variation."""
    from sklearn.linear_model import LogisticRegression

    outcomes = [str(n) for n in range(len(problem.decision.labels or "ab"))]
    start, slope = prior_law(problem)
    if not trials:
        return Retraining(problem.id, "variation", {key: [start, slope] for key in outcomes})
    made = Counter(key for own in trials for key in set().union(*own.moves))
    keys = sorted(key for key, count in made.items() if count >= DURABILITY.fewest_moves)
    usual = (log_odds(DURABILITY.at_margin) - start) / slope
    expected = np.array([DURABILITY.at_cutoff, DURABILITY.at_margin])
    prior = Trials("", np.array([0.0, usual]), [{}, {}], expected, DURABILITY.prior_weight)
    trials = [prior, *trials]
    design = np.array(
        [
            [_FREE, _FREE * margin / usual]
            + [term * (own.outcome == key) for key in outcomes for term in (1.0, margin / usual)]
            + [DURABILITY.move_deviation * moves.get(key, 0.0) for key in keys]
            for own in trials
            for margin, moves in zip(own.margins, own.moves, strict=True)
        ]
    )
    held = np.concatenate([own.held for own in trials])
    weights = np.concatenate([np.full(len(own.held), own.weight / len(own.held)) for own in trials])
    regression = LogisticRegression(fit_intercept=False, tol=1e-8, max_iter=1_000).fit(
        np.vstack([design, design]),
        np.repeat([1, 0], len(design)),
        np.concatenate([weights * held, weights * (1 - held)]),
    )
    shared, own, moves = np.split(regression.coef_[0], [2, 2 + 2 * len(outcomes)])
    laws = (_FREE * shared + own.reshape(-1, 2)) / [1, usual]
    laws[:, 1] = np.maximum(laws[:, 1], slope / 10)  # more margin never harms
    return Retraining(
        problem.id,
        source,
        dict(zip(outcomes, laws.round(3).tolist(), strict=True)),
        dict(zip(keys, (DURABILITY.move_deviation * moves).round(2).tolist(), strict=True)),
    )
