"""The one place where a policy is enforced: what may change in a row, and what has broken it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.errors import InputError, suggest
from cbr_xai.policy.cells import Cells, Frame
from cbr_xai.policy.constraints import Binder, Constraint
from cbr_xai.policy.frozen import Frozen, columns_named
from cbr_xai.policy.policy import Policy
from cbr_xai.policy.steps import steps
from cbr_xai.policy.structure.bind import Structure
from cbr_xai.policy.structure.derived import ByBands
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records import Json, Value
from cbr_xai.records.advice import Step
from cbr_xai.tables.schema import Schema, differs

# The names of some rules, which rows break each, and the free columns behind each.
_Offences = tuple[Sequence[str], Mask, Mask]


class Rules:
    """A policy and the ``learnt`` structure, checked against a schema.

    ``strict=False`` is for a policy that was checked before. ``offset`` names the column that is
    added to the model's raw score, if any.
    """

    def __init__(
        self,
        policy: Policy,
        schema: Schema,
        strict: bool = True,
        learnt: Json | None = None,
        offset: str | None = None,
    ) -> None:
        self.structure = structure = Structure(policy, schema, learnt or {}, strict)
        self.schema = structure.schema  # its ranges and precision leave out codes for "unknown"
        self.span: Vector = self.schema.span
        self.fields: Indices = structure.fields.of  # each column's place in ``field_names``
        self.field_names: list[str] = structure.fields.names
        binder = Binder(policy, schema, strict)
        self.scales = binder.scales
        self.constraints: list[Constraint] = []
        for rule in policy.rules():
            if rule.kind == "immutable":
                self.constraints += self._freeze(rule.name, self.columns(rule.feature, rule.kind))
            elif rule.kind != "protected":
                self.constraints.append(binder.bind(rule))
        frozen = Frozen(policy, structure, learnt, offset)
        self.protected: Mask = frozen.protected
        self.listed = list(structure.listed)  # the rules that may be switched off
        for field, kind in frozen.rules:
            name = f"{self.field_names[field]}: {kind}"
            self.constraints += self._freeze(name, structure.fields.columns[field])
            self.listed.append({"name": name, "kind": kind, "detail": self.field_names[field]})
        self.names = list(dict.fromkeys(rule.name for rule in self.constraints))
        self.cost: Vector = np.ones(len(schema))
        weighted = {tuple(self.columns(name, "cost")): w for name, w in policy.cost.items()}
        if len(weighted) < len(policy.cost):
            raise InputError("policy: cost names one feature twice. Keep one spelling.")
        for columns, weight in weighted.items():
            self.cost[list(columns)] = weight
        self._whole = self._frame(self.constraints)
        if strict and policy.learnt:
            all_on = Rules(replace(policy, learnt={}), schema, False, learnt, offset)
            _check_switches(policy, all_on.listed)

    def columns(self, name: str, where: str = "the question") -> Indices:
        """The column with a name, or all the columns of the one-hot field with it."""
        return columns_named(self.structure.fields, where, name)

    def level(self, field: int, x: Vector) -> Value:
        """A row's value of a field; for a one-hot field, its level."""
        return self.structure.fields.level(field, x)

    def is_code(self, rows: Matrix) -> Mask:
        """Which cells hold a code for "unknown"."""
        return self.structure.codes.find(rows)

    @property
    def changeable(self) -> list[str]:
        """The fields that advice may change for some row."""
        varied = self._whole.open & (self.schema.low < self.schema.high)
        return [self.field_names[n] for n in np.unique(self.fields[varied])]

    def limits(
        self, x: Vector, frozen: Collection[str] = (), without: Collection[str] = ()
    ) -> "Limits":
        """The limits on one row, with more features ``frozen`` or ``without`` some named rules."""
        frame = self._whole
        if frozen or without:
            rules = [rule for rule in self.constraints if rule.name not in without]
            for field in (self.fields[self.columns(name)[0]] for name in frozen):
                name = f"{self.field_names[field]}: marked as infeasible"
                rules += self._freeze(name, self.structure.fields.columns[field])
            frame = self._frame(rules)
        return Limits(frame, x, self.cost, self.structure)

    def _freeze(self, name: str, columns: Indices) -> list[Constraint]:
        return [Constraint(name, "immutable", n, self.scales[n]) for n in columns.tolist()]

    def _frame(self, rules: Sequence[Constraint]) -> Frame:
        structure = self.structure
        return Frame(structure.fields, structure.codes, structure.derived, self.scales, rules)


def _check_switches(policy: Policy, listed: Sequence[Json]) -> None:
    names = [rule["name"] for rule in listed]
    for name in policy.learnt:
        if name not in names:
            hint = suggest(name, names) if names else "Remove it."
            raise InputError(f"policy: there is no learnt rule {name!r} to switch off. {hint}")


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
        if not structure.tied.any():
            return asked
        # A link to a derived column may be broken from its other side too.
        watched = structure.tied | (len(self._all_links) > len(self._links))
        tied = (differs(x, asked) & watched).any(axis=1)
        rows, places, asked = asked, np.flatnonzero(tied), asked[tied]
        for _ in range(STRUCTURE.attempts):
            if not len(places):
                return rows
            settled, moved = self._settled(asked)
            rows[places] = settled
            undo = np.zeros(asked.shape, dtype=bool)
            for _, broken, columns in self._knock_on_offences(settled):
                if broken.any():
                    undo |= broken.astype(np.float32) @ columns > 0
            for _, broken, columns in self._joint_offences(settled[moved]) if moved.any() else ():
                undo[moved] |= broken.astype(np.float32) @ columns > 0
            failed = undo.any(axis=1)
            places, asked, undo = places[failed], asked[failed], undo[failed]
            undo &= differs(x, asked)
            undo[~undo.any(axis=1)] = True  # the fault lies with a field that was moved along
            asked = np.where(undo, x, asked)
            unchanged = ~(differs(x, asked) & watched).any(axis=1)
            rows[places[unchanged]] = asked[unchanged]
            places, asked = places[~unchanged], asked[~unchanged]
        rows[places] = x
        return rows

    def _settled(self, asked: Matrix) -> tuple[Matrix, Mask]:
        """Rows with their dependent fields moved along and their derived ones recomputed, and
        which of them needed any moving.
        """
        structure, rows, moved = self._structure, asked.copy(), np.zeros(len(asked), dtype=bool)
        if combinations := structure.combinations:
            if structure.bands_are_combined:
                moved |= self._derive(rows)
            moved[combinations.repair(rows, self._states, self)] = True
            if structure.bands_are_combined:
                rows[:, self.derived] = self.x[self.derived]
        if structure.closeness:
            moved[structure.closeness.repair(rows, self._ends, self)] = True
        return rows, moved | self._derive(rows)

    def _derive(self, rows: Matrix) -> Mask:
        """Recompute the derived fields. Gives the rows in which a number was between two bands,
        and so had to move.
        """
        structure, moved = self._structure, np.zeros(len(rows), dtype=bool)
        for rule in structure.derivations:
            if isinstance(rule, ByBands) and self.free[n := rule.sources[0]]:
                edges = rule.nearest_band(rows[:, n], self.x[n])
                if len(between := np.flatnonzero(np.abs(edges - rows[:, n]) > 0)):
                    edges = edges[between].clip(self.low[n], self.high[n])
                    rows[between, n] = self.placed(np.full(len(edges), n), edges, edges > self.x[n])
                    moved[between] = True
        for rule in structure.derivations:
            rule.apply(rows, self.x)
        return moved

    @cached_property
    def _states(self) -> Indices:
        assert self._structure.combinations
        return np.asarray(self._structure.combinations.states(self.x[None])[0])

    @cached_property
    def _ends(self) -> Matrix:
        assert self._structure.closeness
        return self._structure.closeness.ends(self.x)

    def _joint_offences(self, rows: Matrix) -> Iterator[_Offences]:
        structure = self._structure
        if combinations := structure.combinations:
            broken = combinations.broken(combinations.states(rows), self._states)
            yield combinations.names, broken, structure.behind_combinations
        if closeness := structure.closeness:
            yield closeness.names, closeness.broken(rows, self._ends), closeness.columns

    def _knock_on_offences(self, rows: Matrix) -> Iterator[_Offences]:
        """Of the declared rules and the ranges, by cells that followed other cells."""
        structure, schema, roots = self._structure, self.schema, self._structure.roots
        for link in self._all_links:
            behind = roots[link.feature] | roots[link.partner]
            yield [link.name], link.broken(rows)[:, None], behind[None]
        if not structure.derivations:
            return
        places = np.flatnonzero(self.derived)
        own, values = self.x[places], rows[:, places]
        changed, noise = differs(own, values), STRUCTURE.precision * self._frame.size[places]
        amounts = self._amounts[places]
        low, high = np.fmin(schema.low[places], amounts), np.fmax(schema.high[places], amounts)
        inside = (values >= low - noise) & (values <= high + noise)
        yield ["range seen"] * len(places), changed & ~inside, roots[places]
        for rule in self._frame.rules:
            if self.derived[n := rule.position]:
                allowed = rule.allows(self._amounts[n], rows[:, n], self._noise[n])
                yield [rule.name], (differs(self.x[n], rows[:, n]) & ~allowed)[:, None], roots[[n]]

    def broken(self, rows: Matrix) -> dict[str, Mask]:
        """Which rows break which rule, judged from the rules and not by projecting them."""
        structure, found = self._structure, super().broken(rows)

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
