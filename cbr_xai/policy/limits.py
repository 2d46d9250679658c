"""The one place where a policy is enforced: what may change in a row, and what has broken it."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector, copied_rows
from cbr_xai.kernels import kernel
from cbr_xai.policy.cells import Cells
from cbr_xai.policy.frame import Frame
from cbr_xai.policy.steps import steps
from cbr_xai.policy.structure.bind import Structure
from cbr_xai.policy.structure.derived import ByBands, Derivation
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records.advice import Step
from cbr_xai.tables.distance import differ, differs

# The names of some rules, which rows break each, and the free columns behind each.
_Offences = tuple[Sequence[str], Mask, Mask]


class Limits(Cells):
    """The limits on each cell of the row ``x``, and the structure that ties the cells together.

    ``derived`` columns are never ``free``: they follow the columns that they are computed from.
    """

    def __init__(self, frame: Frame, x: Vector, cost: Vector, structure: Structure) -> None:
        super().__init__(frame, x, cost)
        self._structure = structure
        self.derived: Mask = structure.derived

    def steps(self, row: Vector) -> list[Step]:
        """How a row differs from ``x`` as a person would say it: by field, with what follows."""
        return steps(self._structure, self.x, row, self.project)

    def project(self, rows: Matrix) -> Matrix:
        """The nearest possible rows that obey every rule.

        Other fields move along where that makes a change possible. Otherwise it is undone.
        """
        structure, x = self._structure, self.x
        asked = super().project(rows)
        if structure.fields.groups:
            structure.fields.switch_levels(asked, x)
        if not structure.any_tied:
            return asked
        rows, moved = self._settled(asked)
        places, undo = np.arange(len(rows)), self._blamed(rows, moved)
        for attempts_left in reversed(range(STRUCTURE.attempts)):
            if undo is None:
                break
            failed = undo.any(axis=1)
            places, asked, undo = places[failed], asked[failed], undo[failed]
            changed = differs(x, asked)
            undo = structure.fields.whole(undo) & changed
            undo[~undo.any(axis=1)] = True  # the fault lies with a field that was moved along
            asked = np.where(undo, x, asked)
            if attempts_left:
                settled, moved = self._settled(asked)
                rows[places], undo = settled, self._blamed(settled, moved)
            else:  # a link to a derived column may be broken from its other side too
                watched = structure.tied | (len(self._all_links) > len(self._links))
                rows[places] = np.where((changed & ~undo & watched).any(1, keepdims=True), x, asked)
        return rows

    def _blamed(self, rows: Matrix, moved: Mask) -> Mask | None:
        """The free cells behind the rules that settled rows still break, if they break any."""
        offences: list[tuple[slice | Mask, _Offences]]
        offences = [(slice(None), found) for found in self._knock_on_offences(rows)]
        if moved.any():
            offences += [(moved, found) for found in self._joint_offences(rows[moved])]
        blamed = None
        for among, (_, broken, columns) in offences:
            if broken.any():
                blamed = np.zeros(rows.shape, dtype=bool) if blamed is None else blamed
                blamed[among] |= broken.astype(np.float32) @ columns > 0
        return blamed

    def _settled(self, asked: Matrix) -> tuple[Matrix, Mask]:
        """Rows with their dependent fields moved along and their derived ones recomputed, and
        which of them needed any moving.
        """
        structure, rows, moved = self._structure, asked.copy(), np.zeros(len(asked), dtype=bool)
        if structure.combinations:
            self._derive(structure.combined_bands, rows, moved)
            structure.combinations.repair(rows, self, moved)
            for rule in structure.combined_bands:
                rows[:, rule.columns] = self.x[rule.columns]
        if structure.closeness:
            structure.closeness.repair(rows, self, moved)
        self._derive(structure.derivations, rows, moved)
        return rows, moved

    def _derive(self, rules: Sequence[Derivation], rows: Matrix, moved: Mask) -> None:
        """Recompute some derived fields. A number between two bands is ``moved`` on to the next."""
        for rule in rules:
            if isinstance(rule, ByBands):
                rule.enter(rows, self, moved)
        for rule in rules:
            rule.apply(rows, self.x)

    @cached_property
    def _derived_ranges(self) -> tuple[Indices, Vector, Vector]:
        """The derived columns, and the range seen of each, widened to the row's own value."""
        places, noise = self.derived.nonzero()[0], STRUCTURE.precision * self.frame.size
        low = np.fmin(self.schema.low, self.amounts) - noise
        high = np.fmax(self.schema.high, self.amounts) + noise
        return places, low[places], high[places]

    def _joint_offences(self, rows: Matrix) -> Iterator[_Offences]:
        structure = self._structure
        if combinations := structure.combinations:
            broken = combinations.broken(rows, self)
            yield combinations.names, broken, structure.behind_combinations
        if closeness := structure.closeness:
            yield closeness.names, closeness.broken(rows, self), closeness.columns

    def _knock_on_offences(self, rows: Matrix) -> Iterator[_Offences]:
        """Of the declared rules and the ranges, by cells that followed other cells."""
        structure, roots = self._structure, self._structure.roots
        for link in self._all_links:
            behind = roots[link.feature] | roots[link.partner]
            yield [link.name], link.broken(rows)[:, None], behind[None]
        if not structure.derivations:
            return
        places, low, high = self._derived_ranges
        outside = np.empty((len(rows), len(places)), dtype=bool)
        if _find_outside(self.x, places, low, high, rows, outside):
            yield ["range seen"] * len(places), outside, roots[places]
        for rule in self.frame.on_derived:
            n = rule.position
            allowed = rule.allows(self.amounts[n], rows[:, n], self._noise[n])
            yield [rule.name], (differs(self.x[n], rows[:, n]) & ~allowed)[:, None], roots[[n]]

    def broken(self, rows: Matrix) -> dict[str, Mask]:
        """Which rows break which rule, judged from the rules and not by projecting them."""
        structure, rows = self._structure, copied_rows(rows, len(self.x))
        found = super().broken(rows)

        def note(names: Sequence[str], broken: Mask) -> None:
            for n in np.flatnonzero(broken.any(axis=0)).tolist():
                found[names[n]] = found.get(names[n], False) | broken[:, n]

        if groups := structure.fields.groups.values():
            names = [f"{group.name}: one-hot" for group in groups]
            note(names, structure.fields.broken(rows, differs(self.x, rows)))
        for offences in (*self._joint_offences(rows), *self._knock_on_offences(rows)):
            note(*offences[:2])
        for rule in structure.derivations:
            right = rows.copy()
            right[:, rule.columns] = self.x[rule.columns]
            rule.apply(right, self.x)
            given, right = rows[:, rule.columns], right[:, rule.columns]
            near = np.abs(given - right) <= STRUCTURE.precision * np.abs(right)
            note([rule.name], np.c_[(differs(given, right) & ~near).any(axis=1)])
        return found


@kernel
def _find_outside(
    x: Vector, columns: Indices, low: Vector, high: Vector, rows: Matrix, outside: Mask
) -> int:
    """Mark and count the changed cells of some columns that are not within their ranges."""
    count = 0
    for r in range(len(rows)):
        for i in range(len(columns)):
            value = rows[r, columns[i]]
            outside[r, i] = differ(x[columns[i]], value) and not low[i] <= value <= high[i]
            count += outside[r, i]
    return count
