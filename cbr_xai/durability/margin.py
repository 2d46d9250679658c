"""How far past the cut-off a row lies, and how far a model's own variation suggests it should."""

import math

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.durability.parameters import DURABILITY
from cbr_xai.kernels import Passed, clamp, kernel
from cbr_xai.problem.boundary import Boundary, lead_of
from cbr_xai.problem.decision import Goal
from cbr_xai.problem.problem import Problem


class Margin(Passed):
    """Positive where a goal is reached: in log-odds, or in deviations of a regression's output.

    On this scale the effects of features roughly add, and so does the noise of retraining.
    """

    goal: Boundary
    low: float  # a little beyond the least and the greatest lead of a classifier
    high: float

    def __init__(self, goal: Goal) -> None:
        self.goal, self.low, self.high = goal.boundary, 0.0, 0.0
        if goal.decision.labels is not None:
            ends = goal.margin(np.eye(len(goal.decision.labels))).tolist()
            grain = DURABILITY.grain * (max(ends) - min(ends))
            self.low, self.high = min(ends) - grain, max(ends) + grain

    def __call__(self, outputs: Matrix) -> Vector:
        margins = np.empty(len(outputs))
        _margins(self, outputs, margins)
        return margins


def margin_of(scale: Margin, output: Vector) -> float:
    lead = lead_of(scale.goal, output)
    if not len(scale.goal.classes):
        return lead
    lead = clamp(lead, scale.low * (1 - 1e-9), scale.high * (1 - 1e-9))
    return math.log1p(-lead / scale.low) - math.log1p(-lead / scale.high)


@kernel
def _margins(scale: Margin, outputs: Matrix, margins: Vector) -> None:
    for r in range(len(outputs)):
        margins[r] = margin_of(scale, outputs[r])


def prior_law(problem: Problem) -> list[float]:
    """The intercept and slope of durability for a model that was never seen retrained."""
    return problem.keep("prior law", lambda: _prior_law(problem))


def log_odds(share: float) -> float:
    return math.log(share / (1 - share))


def _prior_law(problem: Problem) -> list[float]:
    numbers = problem.decision.labels is None
    rates = DURABILITY.number_margin if numbers else DURABILITY.class_margin
    start = log_odds(DURABILITY.at_cutoff)
    slope = (log_odds(DURABILITY.at_margin) - start) / np.dot(rates, [1, *variation(problem)])
    return [round(start, 3), round(float(slope), 3)]


def variation(problem: Problem) -> tuple[float, float]:
    """The score's roughness and its interactions near the cut-off: what a retrain changes most.

    Both are 0 for a linear score. They are measured on mixtures of two real rows, since a model
    may have memorised the rows themselves.
    """
    rng, fields, schema = np.random.default_rng(0), problem.rules.fields, problem.schema
    count, usual = DURABILITY.variation_rows, np.bincount(problem.outcomes).argmax()

    def drawn(among: Mask, size: int) -> Matrix:
        return problem.rows[rng.choice(np.flatnonzero(among if among.any() else ~among), size)]

    def scores(rows: Matrix) -> Vector:
        outputs = problem.wrapper(rows)
        if problem.decision.labels is None:
            return (outputs[:, 0] - problem.decision.centre) / problem.decision.spread
        odds = outputs.clip(0, 1) + DURABILITY.grain
        return np.asarray(np.log(odds[:, usual] / np.delete(odds, usual, axis=1).max(axis=1)))

    ends = (
        drawn(side, 3 * count) for side in (problem.outcomes == usual, problem.outcomes != usual)
    )
    mixed = np.where(rng.random((3 * count, len(fields)))[:, fields] < 0.5, *ends)
    own = scores(mixed)
    near = np.argsort(np.abs(own), kind="stable")[:count]
    x, (one, other) = mixed[near], (drawn(problem.sampled, count) for _ in range(2))
    step = np.where(schema.categorical, 0.0, np.nan_to_num(one - other)) * DURABILITY.variation_step
    lots = rng.random(x.shape)[:, fields]
    first, second = lots < 0.25, lots > 0.75
    shifted = [schema.snap(np.clip(x + side * step, schema.low, schema.high)) for side in (1, -1)]
    swapped = [np.where(part, one, x) for part in (first, second, first | second)]
    up, down, a, b, both = scores(np.concatenate(shifted + swapped)).reshape(5, -1)
    centre = own[near]
    return float(np.abs(up + down - 2 * centre).mean()), float(np.abs(centre + both - a - b).mean())
