"""The limits on each cell of a row: range, precision, and the rules that the policy declares."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector, copied_rows
from cbr_xai.kernels import Passed, clamp, kernel
from cbr_xai.policy.frame import NOISE, Frame, on_grid
from cbr_xai.policy.links import Ladder, Link, repair
from cbr_xai.policy.structure.codes import amount
from cbr_xai.tables.distance import differs


class Cells(Passed):
    """What may change in one coded row ``x``. A cell may always keep its value.

    ``low`` and ``high`` are the extreme values that a changed number may take; for a feature
    that is not ``free``, both are its own value (or the lowest seen, if that is missing).
    """

    frame: Frame
    x: Vector
    amounts: Vector  # ``x`` with its codes for "unknown" as missing values
    low: Vector
    high: Vector
    free: Mask
    allowed_codes: Mask  # of the categories that have rules, from ``frame.choice_starts`` on

    def __init__(self, frame: Frame, x: Vector, cost: Vector) -> None:
        self.frame, self.x, self.cost = frame, x, cost
        self.tick: Vector = frame.tick
        self.schema = frame.schema  # its ranges and precision leave out the codes for "unknown"
        self.amounts = amounts = frame.codes.blanked(x)
        missing = np.isnan(amounts)
        self._noise = NOISE * np.fmax(frame.size, np.abs(amounts))
        low = self._rounded(np.arange(len(x)), np.fmax(frame.low, amounts - frame.fall), up=True)
        high = self._rounded(np.arange(len(x)), np.fmin(frame.high, amounts + frame.rise), up=False)
        self.allowed_codes = np.empty(frame.choice_starts[-1], dtype=bool)
        self._allowed: dict[int, Mask] = {}
        for n, rules in frame.by_category.items():
            codes = np.arange(float(frame.schema.features[n].known))
            self._allowed[n] = self.allowed_codes[frame.choice_starts[n] :][: len(codes)]
            self._allowed[n][:] = codes != x[n]
            for rule in rules:
                self._allowed[n] &= rule.allows(x[n], codes, 0.0)
        self.low, self.high = low, high
        self.free = frame.open & ~(missing & frame.relative)
        self._close()
        self._all_links = [Link(rule, frame.scales, x, self._noise) for rule in frame.links]
        # A link to a derived column cannot be repaired, since that column does not move by itself.
        self._links = [
            link
            for link in self._all_links
            if not frame.derived[[link.feature, link.partner]].any()
        ]
        for link in self._links:
            self._tighten(link)
        if frame.fields.groups:
            self.free = frame.fields.restrict(self.free, x)
        own = np.where(missing, frame.schema.low, x)
        self.low, self.high = np.where(self.free, low, own), np.where(self.free, high, own)

    def weighted(self, gaps: Matrix) -> Vector:
        """The sum of each row's gaps, with each feature weighted by its cost in the policy."""
        total: Vector = (gaps * self.cost).sum(axis=-1)
        return total

    def _close(self) -> None:
        """Take out of ``free`` whatever has no other value left."""
        self.free &= (self.low < self.high) | ((self.low == self.high) & (self.low != self.x))
        for n, allowed in self._allowed.items():
            self.free[n] &= allowed.any()

    def _tighten(self, link: Link) -> None:
        """Rule out the values of a feature that its partner could never carry."""
        n, top = link.partner, link.partner_start
        if not link.rises and np.isnan(top):
            return
        if self.free[n] and n in self._allowed:
            top = np.fmax.reduce(link.partner_scale(np.flatnonzero(self._allowed[n])), initial=top)
        elif self.free[n]:
            top = max(top, self.high[n])
        n, cap = link.feature, link.cap(top)
        if n in self._allowed:
            self._allowed[n] &= ~(link.scale(np.arange(len(self._allowed[n]))) > cap)
        elif cap < self.high[n]:
            self.high[n] = self._rounded(np.array([n]), np.array([cap], dtype=float), up=False)[0]
        self._close()

    def _rounded(self, columns: Indices, values: Vector, up: bool) -> Vector:
        """Values for some features, moved up or down onto their precision or step."""
        rounded = np.array(values, dtype=float)
        _round(self.frame, self.x, columns, rounded, 1 if up else -1)
        return rounded

    @cached_property
    def choices(self) -> dict[int, Vector]:
        """For each free category, the codes that it may change to, commonest first."""
        choices = {}
        for n in np.flatnonzero(self.free & self.schema.categorical).tolist():
            codes = np.empty(self.schema.features[n].known)
            choices[n] = codes[: list_choices(self, n, codes)]
        return choices

    @cached_property
    def _ladders(self) -> dict[int, Ladder]:
        linked = {n for link in self._links for n in (link.feature, link.partner)}
        return {
            n: Ladder(
                self.x[n], self.frame.scales[n], partial(self._snap, n) if self.free[n] else None
            )
            for n in linked
        }

    def _snap(self, n: int, levels: Vector, up: bool) -> Vector:
        if n not in self._allowed:
            near = self._rounded(np.full(len(levels), n), levels, up)
            return near.clip(self.low[n], self.high[n])
        scale, codes = self.frame.scales[n], self.choices[n]
        codes = codes[np.argsort(scale(codes))]
        places = np.searchsorted(scale(codes), levels, "left" if up else "right") - (not up)
        return codes[np.clip(places, 0, len(codes) - 1)]

    def project(self, rows: Matrix) -> Matrix:
        """The nearest rows whose cells and links obey the rules."""
        near = copied_rows(rows, len(self.x))
        _project(self, near)
        if self._links:
            repair(near, self.x, self._links, self._ladders)
        return near

    def broken(self, rows: Matrix) -> dict[str, Mask]:
        """Which rows break which rule, judged from the rules and not from ``low`` and ``high``."""
        frame, schema, x = self.frame, self.frame.schema, self.x
        changed, missing = differs(x, rows), np.isnan(rows)
        given, coded = changed & ~missing, changed & frame.codes.find(rows)
        chosen = given & ~coded & ~frame.derived
        off_grid = np.abs(schema.snap(rows) - rows) > self._noise
        off_grid[:, frame.stepped | frame.listed] = False
        cells = {
            "no missing values": changed & missing,
            "no codes for unknown": coded,
            "range seen": chosen & ((rows < schema.low) | (rows > schema.high) | ~frame.seen),
            "precision": chosen & off_grid,
        }
        found: dict[str, Any] = {
            name: mask.any(axis=1) for name, mask in cells.items() if mask.any()
        }
        for rule in frame.rules:
            n = rule.position
            moved = changed[:, n] if rule.kind == "immutable" else given[:, n]
            if moved.any():
                wrong = moved & ~rule.allows(self.amounts[n], rows[:, n], self._noise[n])
                found[rule.name] = found.get(rule.name, False) | wrong
        found |= {link.name: link.broken(rows) for link in self._all_links}
        return {name: mask for name, mask in found.items() if mask.any()}


def may_choose(cells: Cells, n: int, code: float) -> bool:
    """Whether a category may change to a code."""
    if not (cells.free[n] and 0 <= code <= cells.high[n] and code == np.floor(code)):
        return False
    start, end = cells.frame.choice_starts[n], cells.frame.choice_starts[n + 1]
    return bool(code != cells.x[n] if start == end else cells.allowed_codes[start + int(code)])


@kernel
def list_choices(cells: Cells, n: int, codes: Vector) -> int:
    """Fill ``codes`` with the first that a category may change to. Gives their number."""
    count = 0
    for code in range(int(cells.high[n]) + 1):
        if count < len(codes) and may_choose(cells, n, float(code)):
            codes[count] = code
            count += 1
    return count


def place(cells: Cells, n: int, value: float, up: bool) -> float:
    """A number moved up or down onto its precision and into its range."""
    frame = cells.frame
    if not (frame.stepped[n] or frame.listed[n]):  # a hair past a tick is still on it
        count = np.rint(value * frame.ticks[n] * 1e6) / 1e6
        value = (np.ceil(count) if up else np.floor(count)) / frame.ticks[n]
    near = on_grid(frame, n, cells.x[n], value, 1 if up else -1)
    return clamp(near, cells.low[n], cells.high[n])


@kernel
def _round(frame: Frame, x: Vector, columns: Indices, values: Vector, side: int) -> None:
    for i in range(len(values)):
        values[i] = on_grid(frame, columns[i], x[columns[i]], values[i], side)


@kernel
def _project(cells: Cells, rows: Matrix) -> None:
    for r in range(len(rows)):
        for n in range(len(cells.x)):
            if rows[r, n] != cells.x[n]:
                rows[r, n] = _nearest(cells, n, rows[r, n])


def _nearest(cells: Cells, n: int, wish: float) -> float:
    """The nearest value that a cell may take."""
    frame, own = cells.frame, float(cells.x[n])
    if not cells.free[n] or math.isnan(amount(frame.codes, n, wish)):
        return own
    if frame.categorical[n]:
        return wish + 0.0 if wish >= cells.low[n] and may_choose(cells, n, wish) else own
    near = clamp(on_grid(frame, n, own, wish, 0), cells.low[n], cells.high[n])
    # A value that is out of range or between two ticks could go the other way than was wished.
    turned = (near > own) != (wish > own) and not math.isnan(cells.amounts[n])
    return own if turned or math.isnan(amount(frame.codes, n, near)) else near
