"""The single moves of a sweep that are worth combining, most promising first."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.durability.margin import margin_of
from cbr_xai.kernels import Passed, kernel
from cbr_xai.problem.effort import list_changes
from cbr_xai.search.objective import Objective, asked
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.sweep import Sweep


class Moves(Passed):
    """Single changes to ``base`` that raise its margin, with nothing easier doing as well."""

    base: Vector
    features: Indices
    values: Vector
    efforts: Vector
    gains: Vector
    shares: Vector  # of the way to a durable margin

    def __init__(self, swept: Sweep, objective: Objective) -> None:
        table, aim = np.empty((5, len(swept.rows))), objective.forecast.needed(SEARCH.aim)
        given = swept.base, swept.output, swept.features, swept.rows, swept.outputs
        count = _assess(objective, aim, *given, table)
        order = np.lexsort((table[1], swept.features, table[4]))[:count]
        self.base, self.features = swept.base, swept.features[order]
        self.values, self.efforts, self.gains, self.shares = table[:4].take(order, axis=1)


@kernel
def _assess(
    objective: Objective,
    aim: float,
    base: Vector,
    output: Vector,
    features: Indices,
    rows: Matrix,
    outputs: Matrix,
    table: Matrix,
) -> int:
    """Fill the table, where a useless move promises infinity. Gives the number of the others.

    The moves of one feature stand together.
    """
    values, efforts, gains, shares, promises = table[0], table[1], table[2], table[3], table[4]
    margin = margin_of(objective.forecast.margin, output)
    spent = list_changes(objective.effort, base)[1]
    for r in range(len(rows)):
        values[r] = rows[r, features[r]]
        efforts[r] = max(list_changes(objective.effort, rows[r])[1] - spent, 1e-6)
        gains[r] = margin_of(objective.forecast.margin, outputs[r]) - margin
        shares[r] = gains[r] / max(aim - margin, 1e-6)
    count = first = 0
    for r in range(len(rows)):
        first = first if features[first] == features[r] else r
        useful, other = gains[r] > 1e-9, first
        while useful and other < len(rows) and features[other] == features[r]:
            ahead = gains[other] > gains[r] or (gains[other] == gains[r] and other < r)
            ahead = efforts[other] < efforts[r] or (efforts[other] == efforts[r] and ahead)
            useful, other = not (ahead and gains[other] >= gains[r] - 1e-11), other + 1
        promises[r] = np.inf
        if useful:
            backing = objective.gains[features[r]] / objective.most[0]
            promises[r] = asked(objective, (efforts[r] + 0.02) / min(shares[r], 1.0), 1, backing)
            count += 1
    return count
