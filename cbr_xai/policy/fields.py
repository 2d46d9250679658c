"""Fields: what a person knows as one thing. That is a column, or the one-hot columns of one."""

from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.errors import InputError
from cbr_xai.policy.blanks import is_blank
from cbr_xai.policy.structure.groups import split_names
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records import Value
from cbr_xai.tables.schema import Schema

_SPELT_OUT = 4  # with no more levels than these, the dropped one is described by listing them


class Group:
    """One-hot columns. The field's value is the place of the column that is on.

    A row with none on has the value ``len(columns)``: the ``dropped`` level, if there is one.
    """

    def __init__(
        self, name: str, columns: Sequence[int], schema: Schema, dropped: bool | None
    ) -> None:
        self.name, self.columns, self._schema = name, np.array(sorted(columns)), schema
        features = [schema.features[n] for n in self.columns]
        self.levels = split_names([feature.name for feature in features])[1]
        self.off, self.on = (
            np.array([f.code(bool(n) if "bool" in f.dtype else n) for f in features])
            for n in (0, 1)
        )
        self._counts = np.sum(schema.rows[:, self.columns] == self.on, axis=1)
        self.dropped = bool((self._counts == 0).any()) if dropped is None else dropped
        self.advisable: Mask = np.array([not is_blank(level) for level in self.levels])

    def check(self) -> None:
        """Refuse a declared group that the reference rows contradict."""
        cells = self._schema.rows[:, self.columns]
        odd = ((cells != self.on) & (cells != self.off) & ~np.isnan(cells)).any(axis=0)
        if odd.any():
            raise InputError(
                f"policy: in the group {self.name!r}, {self._schema.names[self.columns[odd][0]]!r} "
                "holds values other than 0 and 1. Take it out of the group."
            )
        if (share := np.mean(self._counts > 1)) > STRUCTURE.declared_exceptions:
            raise InputError(
                f"policy: {share:.0%} of the reference rows have several columns of the group "
                f"{self.name!r} on. List only the one-hot columns of one field."
            )

    def level(self, x: Vector) -> Value:
        on = [
            level for level, on in zip(self.levels, x[self.columns] == self.on, strict=True) if on
        ]
        if on or not self.dropped:
            return " and ".join(on) or None
        if len(self.levels) > _SPELT_OUT:
            return "another value"
        return f"other than {', '.join(self.levels[:-1])} or {self.levels[-1]}"


class Fields:
    """The fields in the order of their first columns. ``of`` has each column's field."""

    def __init__(self, schema: Schema, groups: Sequence[Group]) -> None:
        self.schema = schema
        first = np.arange(len(schema))
        for group in groups:
            first[group.columns] = group.columns[0]
        self._first, self.of = np.unique(first, return_inverse=True)
        self.groups = {int(self.of[group.columns[0]]): group for group in groups}
        self.names = [schema.names[n] for n in self._first]
        self.columns: list[Indices] = list(self._first[:, None])
        for field, group in self.groups.items():
            self.names[field], self.columns[field] = group.name, group.columns
        if groups:  # all groups side by side, so that one pass serves them all
            sizes = np.array([len(group.columns) for group in groups])
            self._members, self._on, self._off, self._advisable = (
                np.concatenate([getattr(group, key) for group in groups])
                for key in ("columns", "on", "off", "advisable")
            )
            self._starts, self._sizes = np.cumsum(sizes) - sizes, sizes
            self._group = np.repeat(np.arange(len(groups)), sizes)
            self._place = np.arange(sizes.sum()) - self._starts[self._group]
            self._dropped = np.array([group.dropped for group in groups])
            self._slots = np.full(len(self.names), -1)  # each field's place among the groups
            self._slots[list(self.groups)] = np.arange(len(groups))

    def holding(self, names: Sequence[str]) -> int | None:
        """The field that consists of just these columns, in this order."""
        field = int(self.of[self.schema.names.index(names[0])])
        return field if [self.schema.names[n] for n in self.columns[field]] == names else None

    def is_number(self, field: int) -> bool:
        return field not in self.groups and not self.schema.categorical[self._first[field]]

    def level(self, field: int, x: Vector) -> Value:
        """A row's value of a field, as a person would say it."""
        if field in self.groups:
            return self.groups[field].level(x)
        return self.schema.features[self._first[field]].value(x[self._first[field]])

    def code(self, field: int, label: object) -> float:
        """The value that a stored rule's label stands for; NaN if no reference row has it now."""
        feature = self.schema.features[self._first[field]]
        known: list[object] = list(feature.categories[: feature.known])
        if field in self.groups:
            known = [*(self.schema.names[n] for n in self.columns[field]), None]
        elif isinstance(label, int | float) and self.is_number(field):
            return float(np.float32(label).astype(str) if feature.dtype == "float32" else label)
        return float(known.index(label)) if label in known else np.nan

    def read(self, fields: Sequence[int] | Indices, rows: Matrix) -> Matrix:
        """Each row's value of some fields."""
        values = rows[:, self._first[fields]]
        if self.groups and (grouped := self._slots[fields] >= 0).any():
            places = self._first_on(rows[:, self._members] == self._on)
            blank = (places == self._sizes) & ~self._dropped
            values[:, grouped] = np.where(blank, np.nan, places)[:, self._slots[fields][grouped]]
        return values

    def write(self, field: int, rows: Matrix, among: Indices, values: Vector) -> None:
        """Give a field new values in some of the rows."""
        if group := self.groups.get(field):
            cells = np.where(values[:, None] == np.arange(len(group.on)), group.on, group.off)
            rows[among[:, None], group.columns] = np.where(np.isnan(values)[:, None], np.nan, cells)
        else:
            rows[among, self._first[field]] = values

    def _first_on(self, on: Mask) -> Indices:
        places = np.where(on, self._place, self._sizes[self._group])
        return np.asarray(np.minimum.reduceat(places, self._starts, axis=1))

    def restrict(self, free: Mask, x: Vector) -> Mask:
        """``free``, without blank levels and without the groups whose present level must stay."""
        on, loose = x[self._members] == self._on, free[self._members]
        stuck = np.logical_or.reduceat(on & ~loose, self._starts)[self._group]
        free = free.copy()
        free[self._members] = loose & ~stuck & (self._advisable | on)
        return free

    def switch_levels(self, rows: Matrix, x: Vector) -> None:
        """Leave each group that was edited with one level: the new one, else the dropped one."""
        own = x[self._members]
        edited = (rows[:, self._members] != own).any(axis=1).nonzero()[0][:, None]
        if not len(edited):
            return
        on, was_on = rows[edited, self._members] == self._on, own == self._on
        new = self._first_on(on & ~was_on)
        none_on = ~np.logical_or.reduceat(on, self._starts, axis=1)
        switched = (new < self._sizes) | (none_on & self._dropped & self._any(was_on))
        cells = np.where(new[:, self._group] == self._place, self._on, self._off)
        rows[edited, self._members] = np.where(switched[:, self._group], cells, own)

    def _any(self, marks: Mask) -> Mask:
        return np.asarray(np.logical_or.reduceat(marks, self._starts, axis=-1))

    def broken(self, rows: Matrix, changed: Mask) -> Mask:
        """For each row and group: whether it was changed to several levels, or to none."""
        counts = np.add.reduceat(rows[:, self._members] == self._on, self._starts, axis=1)
        wrong = (counts > 1) | ((counts == 0) & ~self._dropped)
        return np.asarray(wrong & self._any(changed[:, self._members]))
