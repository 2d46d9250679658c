"""The arithmetic behind the plots that ``templates/plots.html`` draws."""

import math
from collections.abc import Iterable

from cbr_xai.reports.text import number


class Axis:
    """A horizontal scale that holds zero and some values, and ends on round numbers."""

    def __init__(self, values: Iterable[float | None]) -> None:
        known = [0.0, *(value for value in values if value is not None and math.isfinite(value))]
        low, high = min(known), max(known)
        if high - low < 1e-300:
            low, high = 0.0, 1.0
        rough = (high - low) / 4
        power = 10.0 ** math.floor(math.log10(rough))
        step = next((n * power for n in (1, 2, 5) if n * power >= rough), 10 * power)
        marks = [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
        self.low, self.high = marks[0], marks[-1]
        self.ticks = [(self.at(mark), number(mark)) for mark in marks]

    def at(self, value: float) -> float:
        """A value's place, in percent of the width."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def span(self, start: float, end: float) -> tuple[float, float]:
        """The left edge and the width of a bar between two values, in percent."""
        left, right = sorted((self.at(start), self.at(end)))
        return left, round(right - left, 2)
