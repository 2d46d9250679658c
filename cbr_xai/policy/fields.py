"""Fields: what a person knows as one thing. That is a column, or the one-hot columns of one."""

import math
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.errors import InputError
from cbr_xai.kernels import Passed, kernel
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


class Fields(Passed):
    """The fields in the order of their first columns. ``of`` has each column's field."""

    of: Indices
    first: Indices  # each field's first column
    members: Indices  # the columns, field after field
    starts: Indices  # where each field's begin among them
    grouped: Mask  # by field: whether it is one-hot
    dropped: Mask
    on: Vector  # by one-hot column: its two values
    off: Vector

    def __init__(self, schema: Schema, groups: Sequence[Group]) -> None:
        self.schema = schema
        first = np.arange(len(schema))
        for group in groups:
            first[group.columns] = group.columns[0]
        self.first, self.of = np.unique(first, return_inverse=True)
        self.groups = {int(self.of[group.columns[0]]): group for group in groups}
        self.names = [schema.names[n] for n in self.first]
        self.columns: list[Indices] = list(self.first[:, None])
        for field, group in self.groups.items():
            self.names[field], self.columns[field] = group.name, group.columns
        self.members = np.concatenate(self.columns)
        self.starts = np.cumsum([0, *map(len, self.columns)])
        self.grouped, self.dropped = np.zeros((2, len(self.names)), dtype=bool)
        self.on, self.off = np.full((2, len(schema)), np.nan)
        self._advisable = np.ones(len(schema), dtype=bool)
        for field, group in self.groups.items():
            self.grouped[field], self.dropped[field] = True, group.dropped
            self.on[group.columns], self.off[group.columns] = group.on, group.off
            self._advisable[group.columns] = group.advisable

    def holding(self, names: Sequence[str]) -> int | None:
        """The field that consists of just these columns, in this order."""
        field = int(self.of[self.schema.names.index(names[0])])
        return field if [self.schema.names[n] for n in self.columns[field]] == names else None

    def is_number(self, field: int) -> bool:
        return field not in self.groups and not self.schema.categorical[self.first[field]]

    def level(self, field: int, x: Vector) -> Value:
        """A row's value of a field, as a person would say it."""
        if field in self.groups:
            return self.groups[field].level(x)
        return self.schema.features[self.first[field]].value(x[self.first[field]])

    def code(self, field: int, label: object) -> float:
        """The value that a stored rule's label stands for; NaN if no reference row has it now."""
        feature = self.schema.features[self.first[field]]
        known: list[object] = list(feature.categories[: feature.known])
        if field in self.groups:
            known = [*(self.schema.names[n] for n in self.columns[field]), None]
        elif isinstance(label, int | float) and self.is_number(field):
            return float(np.float32(label).astype(str) if feature.dtype == "float32" else label)
        return float(known.index(label)) if label in known else np.nan

    def read(self, fields: Sequence[int] | Indices, rows: Matrix) -> Matrix:
        """Each row's value of some fields."""
        values = np.empty((len(rows), len(fields)))
        _read(self, np.asarray(fields, dtype=np.intp), rows, values)
        return values

    def write(self, field: int, rows: Matrix, among: Indices, values: Vector) -> None:
        """Give a field new values in some of the rows."""
        _write(self, field, rows, among, values)

    def restrict(self, free: Mask, x: Vector) -> Mask:
        """``free``, without blank levels and without the groups whose present level must stay."""
        on = x == self.on
        return np.asarray(free & ~self.whole(on & ~free) & (self._advisable | on))

    def switch_levels(self, rows: Matrix, x: Vector) -> None:
        """Leave each group that was edited with one level: the new one, else the dropped one."""
        _switch_levels(self, x, rows)

    def whole(self, marks: Mask) -> Mask:
        """Marks on columns, spread to all the columns of their fields."""
        return self._any(marks)[..., self.of]

    def _any(self, marks: Mask) -> Mask:
        return np.asarray(np.logical_or.reduceat(marks[..., self.members], self.starts[:-1], -1))

    def broken(self, rows: Matrix, changed: Mask) -> Mask:
        """For each row and group: whether it was changed to several levels, or to none."""
        counts = np.add.reduceat((rows == self.on)[:, self.members], self.starts[:-1], axis=1)
        wrong = (counts > 1) | ((counts == 0) & ~self.dropped)
        return np.asarray(wrong & self._any(changed))[:, list(self.groups)]


def value_of(fields: Fields, field: int, row: Vector) -> float:
    start, end = fields.starts[field], fields.starts[field + 1]
    if not fields.grouped[field]:
        return float(row[fields.members[start]])
    for at in range(start, end):
        if row[fields.members[at]] == fields.on[fields.members[at]]:
            return float(at - start)
    return float(end - start) if fields.dropped[field] else np.nan


def set_value(fields: Fields, field: int, row: Vector, value: float) -> None:
    for at in range(fields.starts[field], fields.starts[field + 1]):
        n = fields.members[at]
        if fields.grouped[field] and not math.isnan(value):
            row[n] = fields.on[n] if value == at - fields.starts[field] else fields.off[n]
        else:
            row[n] = value


@kernel
def _read(fields: Fields, wanted: Indices, rows: Matrix, values: Matrix) -> None:
    for r in range(len(rows)):
        for i in range(len(wanted)):
            values[r, i] = value_of(fields, wanted[i], rows[r])


@kernel
def _write(fields: Fields, field: int, rows: Matrix, among: Indices, values: Vector) -> None:
    for i in range(len(among)):
        set_value(fields, field, rows[among[i]], values[i])


@kernel
def _switch_levels(fields: Fields, x: Vector, rows: Matrix) -> None:
    for r in range(len(rows)):
        last = -1
        for n in range(len(x)):
            if rows[r, n] != x[n] and fields.of[n] != last and fields.grouped[fields.of[n]]:
                last = fields.of[n]
                _switch_level(fields, last, x, rows[r])


def _switch_level(fields: Fields, field: int, x: Vector, row: Vector) -> None:
    start, end = fields.starts[field], fields.starts[field + 1]
    new, any_on, any_before = end, False, False
    for at in range(start, end):
        n = fields.members[at]
        on, before = row[n] == fields.on[n], x[n] == fields.on[n]
        new = min(new, at) if on and not before else new
        any_on, any_before = any_on or on, any_before or before
    if new < end or (fields.dropped[field] and any_before and not any_on):
        set_value(fields, field, row, float(new - start))
    else:
        for at in range(start, end):
            row[fields.members[at]] = x[fields.members[at]]
