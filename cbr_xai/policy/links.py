"""Links between two features: judging them, and repairing rows that break them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.policy.constraints import Constraint, Scale


class Link:
    """A link as it applies to one row. Levels are NaN where unknown, and then break nothing."""

    def __init__(self, rule: Constraint, scales: Sequence[Scale], x: Vector, noise: Vector) -> None:
        self.name, self.feature, self.partner = rule.name, rule.position, rule.partner
        self.scale, self.partner_scale = scales[self.feature], scales[self.partner]
        self.start = float(self.scale(x[self.feature]))
        self.partner_start = float(self.partner_scale(x[self.partner]))
        self.rises = rule.kind == "rises_with"
        self.rate = rule.amount if self.rises else 1.0
        gap = self.start - self.partner_start  # a row that breaks the link may keep its own gap
        self.offset = 0.0 if self.rises else float(np.fmax(rule.amount, gap))
        self.noise = float(noise[self.feature] + self.rate * noise[self.partner])

    def cap(self, partner_level: Any) -> Any:
        """The highest level that the feature may have."""
        if self.rises:
            rise = np.fmax(partner_level - self.partner_start, 0.0)
            return self.start + self.rate * rise + self.noise
        return partner_level + self.offset + self.noise

    def need(self, level: Vector) -> Vector:
        """The lowest level of the partner that carries the feature's."""
        if self.rises:
            return self.partner_start + (level - self.start - self.noise / 2) / self.rate
        return level - self.offset - self.noise / 2

    def broken(self, rows: Matrix) -> Mask:
        cap = self.cap(self.partner_scale(rows[:, self.partner]))
        over: Mask = self.scale(rows[:, self.feature]) > cap
        return over


@dataclass
class Ladder:
    """The values that one linked feature may take: its own, and those that ``snap`` gives.

    ``snap(levels, up)`` gives the nearest allowed changed values on that side, or where there
    are none the nearest on the other. It is None if the feature cannot change.
    """

    own: float
    scale: Scale
    snap: Callable[[Vector, bool], Vector] | None

    def reach(self, levels: Vector, up: bool) -> Vector:
        """The nearest allowed codes at or above (or below) the levels, else as near as can be."""
        if self.snap is None:
            return np.full(len(levels), self.own)
        codes, sign = self.snap(levels, up), 1.0 if up else -1.0
        past, own_past = sign * (self.scale(codes) - levels), sign * (self.scale(self.own) - levels)
        stay = np.where(past >= 0, (own_past >= 0) & (own_past <= past), own_past >= past)
        return np.where(stay | np.isnan(levels), self.own, codes)


def repair(rows: Matrix, x: Vector, links: Sequence[Link], ladders: dict[int, Ladder]) -> None:
    """Raise partners where they may rise, then lower features. Chains take a pass per link."""
    for up in (True, False):
        for _ in links:
            if not any([_mend(rows, link, ladders, up) for link in links]):  # noqa: C419
                return
    stuck = np.flatnonzero(np.any([link.broken(rows) for link in links], axis=0))
    linked = np.array(list(ladders))
    rows[np.ix_(stuck, linked)] = x[linked]  # links in a circle; the row's own values always fit


def _mend(rows: Matrix, link: Link, ladders: dict[int, Ladder], up: bool) -> bool:
    """One move towards obeying one link. Says whether any row was breaking it."""
    bad = np.flatnonzero(link.broken(rows))
    if not len(bad):
        return False
    if not up:
        cap = link.cap(link.partner_scale(rows[bad, link.partner]))
        rows[bad, link.feature] = ladders[link.feature].reach(cap, up=False)
    elif not (link.rises and math.isnan(link.partner_start)):
        need = link.need(link.scale(rows[bad, link.feature]))
        rows[bad, link.partner] = ladders[link.partner].reach(need, up=True)
    return True
