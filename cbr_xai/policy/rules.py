"""A policy and the learnt structure, bound to a table, from which each row gets its limits."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.errors import InputError, suggest
from cbr_xai.policy.blanks import blank_codes
from cbr_xai.policy.constraints import Binder, Constraint
from cbr_xai.policy.frame import Frame
from cbr_xai.policy.frozen import Frozen, columns_named
from cbr_xai.policy.limits import Limits
from cbr_xai.policy.policy import Policy
from cbr_xai.policy.structure.bind import Structure
from cbr_xai.policy.structure.fixed_values import fixed_values
from cbr_xai.records import Json, Value
from cbr_xai.tables.schema import Schema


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
        if learnt is not None:
            self._exclude_blanks(policy)
            self._fix_values(policy)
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
    ) -> Limits:
        """The limits on one row, with more features ``frozen`` or ``without`` some named rules."""
        frame = self._whole
        if frozen or without:
            rules = [rule for rule in self.constraints if rule.name not in without]
            for field in (self.fields[self.columns(name)[0]] for name in frozen):
                name = f"{self.field_names[field]}: marked as infeasible"
                rules += self._freeze(name, self.structure.fields.columns[field])
            frame = self._frame(rules)
        return Limits(frame, x, self.cost, self.structure)

    def _exclude_blanks(self, policy: Policy) -> None:
        """One-hot fields exclude theirs already, and ``moves`` says itself what is allowed."""
        fixed = {rule.position for rule in self.constraints if rule.kind in ("immutable", "moves")}
        for n, feature in enumerate(self.schema.features):
            name, blanks = f"{feature.name}: never unknown", tuple(blank_codes(feature))
            grouped = self.fields[n] in self.structure.fields.groups
            if blanks and not (grouped or n in fixed or name in policy.learnt):
                self.listed.append({"name": name, "kind": "blank", "detail": feature.name})
                self.constraints.append(
                    Constraint(name, "blank", n, self.scales[n], blanks=blanks)
                    if feature.kind == "category"
                    else Constraint(name, "bounds", n, self.scales[n], high=0.0)
                )

    def _fix_values(self, policy: Policy) -> None:
        """A declared ``step`` says itself which values there are."""
        settled = {rule.position for rule in self.constraints if rule.kind in ("immutable", "step")}
        for n in np.flatnonzero(~self.structure.derived).tolist():
            name = f"{self.schema.names[n]}: fixed values"
            if (
                n in settled
                or name in policy.learnt
                or self.structure.fields.grouped[self.fields[n]]
            ):
                continue
            if values := fixed_values(self.schema, n):
                self.listed.append({"name": name, "kind": "values", "detail": self.schema.names[n]})
                self.constraints.append(
                    Constraint(name, "values", n, self.scales[n], values=values)
                )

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
