"""The limits that are the same for every row, worked out once for a policy."""

import math
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import Passed
from cbr_xai.policy.constraints import Constraint, Scale
from cbr_xai.policy.fields import Fields
from cbr_xai.policy.privacy import shared_range
from cbr_xai.policy.structure.codes import Codes, amount

_DIGITS = 14  # a stepped value is rounded to this many, so that 0.1 + 0.2 is advised as 0.3
NOISE = 1e-13  # of a column's size: differences below this come from arithmetic alone


class Frame(Passed):
    """One array per kind of rule, with an entry for each column."""

    codes: Codes
    categorical: Mask
    ticks: Vector  # in one unit, at the column's precision
    stepped: Mask  # whether it moves by whole steps from the row's own value
    tick: Vector  # that step, or else the precision
    fine: Vector  # the ticks to which a stepped value is rounded
    listed: Mask  # whether it takes only a few values
    values: Matrix  # those in order, and then infinity
    choice_starts: Indices  # where its codes begin, in a list of those of ``by_category``

    def __init__(
        self,
        fields: Fields,
        codes: Codes,
        derived: Mask,
        scales: list[Scale],
        rules: Sequence[Constraint],
    ) -> None:
        self.fields, self.codes, self.derived = fields, codes, derived
        self.schema = schema = fields.schema
        self.scales = scales
        self.links = [rule for rule in rules if rule.partner >= 0]
        self.rules = [rule for rule in rules if rule.partner < 0]
        self.on_derived = [rule for rule in self.rules if derived[rule.position]]
        self.size = np.maximum(np.abs(schema.low), np.abs(schema.high))
        self.seen = np.count_nonzero(~np.isnan(schema.rows), axis=0) > 0
        self.open = self.seen & ~derived
        spelt_out = np.array([scale.places is not None for scale in scales])
        spelt_out[[rule.position for rule in rules if rule.moves is not None]] = True
        self.low, self.high = shared_range(schema, spelt_out)
        self.fall, self.rise = np.full((2, len(schema)), np.inf)
        self.tick = 1 / schema.ticks
        self.relative = np.zeros(len(schema), dtype=bool)  # its rules need the row's own value
        self.categorical, self.ticks = schema.categorical, schema.ticks
        self.stepped = np.zeros(len(schema), dtype=bool)
        self.listed = np.zeros(len(schema), dtype=bool)
        self.values = np.full((len(schema), max((len(r.values) for r in rules), default=0)), np.inf)
        self.by_category: dict[int, list[Constraint]] = {}
        for rule in self.rules:
            n = rule.position
            if rule.kind == "immutable":
                self.open[n] = False
            elif schema.categorical[n]:
                self.by_category.setdefault(n, []).append(rule)
            elif rule.kind == "bounds":
                self.low[n], self.high[n] = max(self.low[n], rule.low), min(self.high[n], rule.high)
            elif rule.kind == "values":
                self.listed[n], self.values[n, : len(rule.values)] = True, rule.values
            elif rule.kind == "step":
                self.relative[n], self.stepped[n], self.tick[n] = True, True, rule.amount
            else:
                self.relative[n] = True
                fall, rise = {"increase_only": (0, np.inf), "decrease_only": (np.inf, 0)}.get(
                    rule.kind, (rule.amount + NOISE * self.size[n] / 2,) * 2
                )
                self.fall[n], self.rise[n] = min(self.fall[n], fall), min(self.rise[n], rise)
        for link in self.links:
            for n in (link.position, link.partner):
                if schema.categorical[n]:
                    self.by_category.setdefault(n, [])
        sizes = (f.known * (n in self.by_category) for n, f in enumerate(schema.features))
        self.choice_starts = np.cumsum([0, *sizes])
        digits = _DIGITS - np.ceil(np.log10(np.maximum(self.size, 1e-8)))
        self.fine = 10.0 ** np.maximum(digits, 0)


def on_grid(frame: Frame, n: int, own: float, value: float, side: int) -> float:
    """A value that its column can take: up for side 1, down for -1, else the nearest."""
    if frame.listed[n]:
        return _listed_value(frame.values[n], value, side)
    count = np.rint((value - own) / frame.tick[n] if frame.stepped[n] else value * frame.ticks[n])
    if side * (value - _grid_value(frame, n, own, count)) > 0:
        count += side
    near = _grid_value(frame, n, own, count)
    for _ in range(len(frame.codes.table)):  # and on, past any code for "unknown"
        if math.isnan(amount(frame.codes, n, near)):
            count += side
            near = _grid_value(frame, n, own, count)
    return near


def _listed_value(values: Vector, value: float, side: int) -> float:
    """Infinite if there is none on that side."""
    below, above = -np.inf, np.inf
    for own in values:
        below = own if own <= value else below
        above = min(above, own) if own >= value else above
    if math.isnan(value):
        return value
    return above if side > 0 or (side == 0 and above - value < value - below) else below


def _grid_value(frame: Frame, n: int, own: float, count: float) -> float:
    near: float = count / frame.ticks[n]
    if frame.stepped[n] and count:
        near = np.rint((own + count * frame.tick[n]) * frame.fine[n]) / frame.fine[n]
    elif frame.stepped[n]:
        return own
    return near + 0.0  # no minus zero
