"""The limits on each cell of a row: range, precision, and the rules that the policy declares."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.policy.frame import NOISE, Frame
from cbr_xai.policy.links import Ladder, Link, repair
from cbr_xai.tables.distance import differs


class Cells:
    """What may change in one coded row ``x``. A cell may always keep its value.

    ``low`` and ``high`` are the extreme values that a changed number may take; for a feature
    that is not ``free``, both are its own value (or the lowest seen, if that is missing).
    """

    def __init__(self, frame: Frame, x: Vector, cost: Vector) -> None:
        self._frame, self.x, self.cost = frame, x, cost
        self.tick: Vector = frame.tick
        self.schema = frame.schema  # its ranges and precision leave out the codes for "unknown"
        self._amounts = amounts = frame.codes.blanked(x)
        missing = np.isnan(amounts)
        self._noise = NOISE * np.fmax(frame.size, np.abs(amounts))
        low = self._rounded(np.fmax(frame.low, amounts - frame.fall), up=True)
        high = self._rounded(np.fmin(frame.high, amounts + frame.rise), up=False)
        self._alternatives: dict[tuple[int, bytes], Indices] = {}
        self._allowed: dict[int, Mask] = {}
        for n, rules in frame.by_category.items():
            codes = np.arange(float(frame.schema.features[n].known))
            self._allowed[n] = codes != x[n]
            for rule in rules:
                self._allowed[n] &= rule.allows(x[n], codes, 0.0)
        self.low, self.high = low, high
        self.free: Mask = frame.open & ~(missing & frame.relative)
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
            self.high[n] = self._rounded_at(n, cap, up=False)
        self._close()

    def _rounded(self, values: Vector, up: bool) -> Vector:
        """One value per feature, moved up or down onto its precision or step."""
        ticks = self._frame.schema.ticks
        count = np.rint(values * ticks)
        count = count + (count / ticks < values) if up else count - (count / ticks > values)
        rounded: Vector = count / ticks + 0.0
        for n in self._frame.stepped:
            rounded[n] = self._rounded_at(n, values[n], up)
        return rounded

    def _rounded_at(self, n: int, values: Any, up: bool | None = None) -> Any:
        """Values of one feature moved up, down or to the nearest point of its precision or step."""
        frame, own = self._frame, self.x[n]
        if n in frame.stepped:
            count = np.rint((values - own) / self.tick[n])

            def value(count: Any) -> Any:
                clean = np.rint((own + count * self.tick[n]) * frame.fine[n]) / frame.fine[n]
                return np.where(count == 0, own, clean + 0.0)
        else:
            count = np.rint(values * frame.schema.ticks[n])

            def value(count: Any) -> Any:
                return count / frame.schema.ticks[n] + 0.0

        if up is None:
            return value(count)
        return value(count + (value(count) < values) if up else count - (value(count) > values))

    def placed(self, columns: Indices, values: Vector, up: Mask) -> Vector:
        """Values for some numbers, moved up or down onto their precision and into their range."""
        ticks = self.schema.ticks[columns]
        count = (values * ticks).round(6)
        near = np.where(up, np.ceil(count), np.floor(count)) / ticks + 0.0
        for n in self._frame.stepped:
            own = columns == n
            near[own] = np.where(
                up[own], *(self._rounded_at(n, values[own], u) for u in (True, False))
            )
        return np.asarray(np.minimum(np.maximum(near, self.low[columns]), self.high[columns]))

    def alternatives(self, field: int, values: Vector) -> Indices:
        """The places of the values that a field may change to; for a number, nearest first."""
        if (key := (field, values.tobytes())) not in self._alternatives:
            places = self._allows(field, values).nonzero()[0]
            if self._frame.fields.is_number(field):
                gaps = np.abs(values[places] - self.x[self._frame.fields.columns[field][0]])
                places = places[gaps.argsort(kind="stable")]
            self._alternatives[key] = places
        return self._alternatives[key]

    def _allows(self, field: int, values: Vector) -> Mask:
        fields = self._frame.fields
        if group := fields.groups.get(field):
            on, free = self.x[group.columns] == group.on, self.free[group.columns]
            levels = np.append(free & ~on, group.dropped and (free & on).any())
            return np.asarray((values[:, None] == np.flatnonzero(levels)).any(axis=1))
        n = int(fields.columns[field][0])
        if not self.free[n]:
            return np.zeros(len(values), dtype=bool)
        if self.schema.categorical[n]:
            return np.asarray((values[:, None] == self.choices[n]).any(axis=1))
        placed = self.placed(np.full(len(values), n), values, values > self.x[n])
        return np.asarray((placed == values) & (values != self.x[n]))

    @cached_property
    def choices(self) -> dict[int, Vector]:
        """For each free category, the codes that it may change to, commonest first."""
        schema, choices = self._frame.schema, {}
        for n in np.flatnonzero(self.free & schema.categorical).tolist():
            codes = np.arange(float(schema.features[n].known))
            allowed = self._allowed[n] if n in self._allowed else codes != self.x[n]
            choices[n] = codes[allowed & (codes <= self.high[n])]
        return choices

    @cached_property
    def _ladders(self) -> dict[int, Ladder]:
        linked = {n for link in self._links for n in (link.feature, link.partner)}
        return {
            n: Ladder(
                self.x[n], self._frame.scales[n], partial(self._snap, n) if self.free[n] else None
            )
            for n in linked
        }

    def _snap(self, n: int, levels: Vector, up: bool) -> Vector:
        if n not in self._allowed:
            return np.asarray(np.clip(self._rounded_at(n, levels, up), self.low[n], self.high[n]))
        scale, codes = self._frame.scales[n], self.choices[n]
        codes = codes[np.argsort(scale(codes))]
        places = np.searchsorted(scale(codes), levels, "left" if up else "right") - (not up)
        return codes[np.clip(places, 0, len(codes) - 1)]

    def project(self, rows: Matrix) -> Matrix:
        """The nearest rows whose cells and links obey the rules."""
        schema, x = self._frame.schema, self.x
        near = rows * schema.ticks
        np.rint(near, out=near)
        near /= schema.ticks
        near += 0.0  # no minus zero
        for n in self._frame.stepped:
            if self.free[n]:
                near[:, n] = self._rounded_at(n, rows[:, n])
        np.fmin(np.fmax(near, self.low, out=near), self.high, out=near)
        stay = (rows == x) | np.isnan(rows) | ~self.free | (schema.categorical & (near != rows))
        if self._frame.codes.columns:
            stay |= self._frame.codes.find(rows) | self._frame.codes.find(near)
        for n, allowed in self._allowed.items():
            if self.free[n]:
                stay[:, n] |= ~allowed[near[:, n].astype(np.intp)]
        for n in self._odd:  # never answer a wish to go one way by going the other
            stay[:, n] |= (near[:, n] > x[n]) != (rows[:, n] > x[n])
        near = np.where(stay, x, near)
        if self._links:
            repair(near, x, self._links, self._ladders)
        return near

    @cached_property
    def _odd(self) -> list[int]:
        """The free numbers whose own value is out of their range or between two ticks."""
        schema = self._frame.schema
        odd = np.clip(schema.snap(self.x), self.low, self.high) != self.x
        return list(
            np.flatnonzero(odd & self.free & ~schema.categorical & ~np.isnan(self._amounts))
        )

    def broken(self, rows: Matrix) -> dict[str, Mask]:
        """Which rows break which rule, judged from the rules and not from ``low`` and ``high``."""
        frame, schema, x = self._frame, self._frame.schema, self.x
        changed, missing = differs(x, rows), np.isnan(rows)
        given, coded = changed & ~missing, changed & frame.codes.find(rows)
        chosen = given & ~coded & ~frame.derived
        off_grid = np.abs(schema.snap(rows) - rows) > self._noise
        off_grid[:, frame.stepped] = False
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
                wrong = moved & ~rule.allows(self._amounts[n], rows[:, n], self._noise[n])
                found[rule.name] = found.get(rule.name, False) | wrong
        found |= {link.name: link.broken(rows) for link in self._all_links}
        return {name: mask for name, mask in found.items() if mask.any()}
