"""How far past the cut-off a row lies, and how far a model's own variation suggests it should."""

import math

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.problem.decision import Goal
from cbr_xai.problem.problem import Problem


class Margin:
    """Positive where a goal is reached: in log-odds, or in deviations of a regression's output.

    On this scale the effects of features roughly add, and so does the noise of retraining.
    """

    def __init__(self, goal: Goal) -> None:
        self._goal, self._ends = goal, None
        if goal.decision.labels is not None:
            ends = goal.margin(np.eye(len(goal.decision.labels)))
            grain = DURABILITY.grain * (ends.max() - ends.min())
            self._ends = float(ends.min() - grain), float(ends.max() + grain)

    def __call__(self, outputs: Matrix) -> Vector:
        lead = self._goal.margin(outputs)
        if self._ends is None:
            return lead
        low, high = self._ends
        lead = lead.clip(low * (1 - 1e-9), high * (1 - 1e-9))
        margins: Vector = np.log1p(-lead / low) - np.log1p(-lead / high)
        return margins


def prior_law(problem: Problem) -> list[float]:
    """The intercept and slope of durability for a model that was never seen retrained."""
    return problem.keep("prior law", lambda: _prior_law(problem))


def log_odds(share: float) -> float:
    return math.log(share / (1 - share))


def _prior_law(problem: Problem) -> list[float]:
    numbers = problem.decision.labels is None
    least, rate = DURABILITY.number_margin if numbers else DURABILITY.class_margin
    start = log_odds(DURABILITY.at_cutoff)
    slope = (log_odds(DURABILITY.at_margin) - start) / (least + rate * variation(problem))
    return [round(start, 3), round(slope, 3)]


def variation(problem: Problem) -> float:
    """How far the score is from a sum of single effects: the part that a retrain changes most.

    Two rows exchange half of their fields. An additive score keeps its total.
    """
    rng, fields = np.random.default_rng(0), problem.rules.fields
    pairs = rng.integers(len(problem.rows), size=(2, DURABILITY.variation_rows))
    exchanged = (rng.random((pairs.shape[1], len(fields))) < 0.5)[:, fields]
    first, second = problem.rows[pairs]
    mixed = np.concatenate([np.where(exchanged, second, first), np.where(exchanged, first, second)])
    outputs = np.concatenate([problem.outputs[pairs.ravel()], problem.wrapper(mixed)])
    if problem.decision.labels is None:
        scores = outputs[:, 0] / problem.decision.spread
    else:
        own = outputs[np.arange(len(outputs)), np.tile(problem.outcomes[pairs[0]], 4)].clip(0, 1)
        scores = np.log((own + DURABILITY.grain) / (1 - own + DURABILITY.grain))
    return float(np.median(np.abs([1, 1, -1, -1] @ scores.reshape(4, -1))))
