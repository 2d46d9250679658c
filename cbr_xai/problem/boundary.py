"""How far a model's outputs lie inside a goal."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.kernels import Passed, kernel


class Boundary(Passed):
    """The goal is one of some ``classes`` or, with none, an interval in units of ``spread``.

    The first label to reach its cut-off wins; if none does, the likeliest of the other labels.
    """

    order: Indices  # the labels with a cut-off in their turn, and then the others
    cutoffs: Vector
    classes: Indices
    low: float
    high: float
    spread: float
    clearance: float  # that keeps a goal clear of ties

    def __init__(
        self,
        cutoffs: Mapping[int, float],
        others: Sequence[int],
        classes: Sequence[int],
        clearance: float = 0.0,
        interval: tuple[float, float, float] = (-math.inf, math.inf, 1.0),
    ) -> None:
        self.order = np.array([*cutoffs, *others], np.intp)
        self.cutoffs = np.array(list(cutoffs.values()), float)
        self.classes, self.clearance = np.array(classes, np.intp), float(clearance)
        self.low, self.high, self.spread = map(float, interval)
        for shared in (self.order, self.cutoffs, self.classes):  # by many rows, and with plugins
            shared.flags.writeable = False

    def leads(self, outputs: Matrix) -> Vector:
        """Positive where the goal is reached; larger is safer."""
        leads = np.empty(len(outputs))
        _leads(self, np.asarray(outputs, float), leads)
        return leads


def lead_of(goal: Boundary, output: Vector) -> float:
    best = -np.inf
    if not len(goal.classes):
        best = np.minimum(output[0] - goal.low, goal.high - output[0]) / goal.spread
    for label in goal.classes:
        lead = 1.0
        for turn in range(len(goal.order)):
            other = goal.order[turn]
            if turn >= len(goal.cutoffs):
                lead = lead if other == label else np.minimum(lead, output[label] - output[other])
            elif other == label:
                lead = np.minimum(lead, output[label] - goal.cutoffs[turn])
                break
            else:
                lead = np.minimum(lead, goal.cutoffs[turn] - output[other])
        best = np.maximum(best, lead)
    return float(best) - goal.clearance


@kernel
def _leads(goal: Boundary, outputs: Matrix, leads: Vector) -> None:
    for r in range(len(outputs)):
        leads[r] = lead_of(goal, outputs[r])
