"""The learnt structure and the policy's own, merged and restated in a schema's codes."""

from collections.abc import Iterator
from graphlib import TopologicalSorter

import numpy as np

from cbr_xai.arrays import Mask, Vector
from cbr_xai.errors import InputError
from cbr_xai.policy.constraints import position
from cbr_xai.policy.fields import Fields, Group
from cbr_xai.policy.formula import Formula
from cbr_xai.policy.policy import Policy
from cbr_xai.policy.structure import closeness, combinations
from cbr_xai.policy.structure.codes import Amounts, Codes
from cbr_xai.policy.structure.derived import (
    ByBands,
    ByCurve,
    ByFormula,
    ByLookup,
    Derivation,
    root_columns,
)
from cbr_xai.policy.structure.lineage import Lineage
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records import Json
from cbr_xai.tables.schema import Schema


class Structure:
    """What is declared prevails over what was ``learnt``. A rule that is switched off is left out.

    ``listed`` has the name, kind and detail of each rule in force.
    """

    def __init__(self, policy: Policy, schema: Schema, learnt: Json, strict: bool) -> None:
        self._policy, self._learnt, self._strict = policy, learnt, strict
        self.listed: list[Json] = []
        self.codes = self._bind_codes(schema)
        self.schema: Schema = Amounts(schema, self.codes) if self.codes.columns else schema
        self.fields = Fields(self.schema, list(self._bind_groups()))
        # The field behind each name in a learnt rule. A group that was redeclared may have none.
        self._numbers = {
            name: number
            for name, columns in [
                *((name, [name]) for name in schema.names),
                *((group["name"], group["columns"]) for group in learnt.get("groups", ())),
            ]
            if (number := self.fields.holding(columns)) is not None
        }
        self.derivations = self._bind_derivations()
        self.roots = root_columns(self.derivations, len(schema))
        self.derived: Mask = ~self.roots.diagonal()
        self.combinations, self.closeness = self._bind_combinations(), self._bind_closeness()
        joint = np.zeros(len(schema), dtype=bool)
        for rules in (self.combinations, self.closeness):
            if rules:
                joint |= rules.columns.any(axis=0)
        if self.combinations:  # the free columns behind each pair of fields
            self.behind_combinations: Mask = self.combinations.columns @ self.roots
        # The derivations that must be up to date before combinations can be judged.
        self.combined_bands: list[Derivation] = []
        needed = joint.copy()
        for rule in reversed(self.derivations):
            if needed[rule.columns[0]]:
                needed[rule.sources] = True
                self.combined_bands.insert(0, rule)
        # The free columns whose change may move another free one, and any other field.
        self.joint: Mask = np.asarray(self.roots[joint].any(axis=0))
        self.tied: Mask = self.joint | self.roots[self.derived].any(axis=0)
        self.any_tied = bool(self.tied.any())

    def contradictions(self, x: Vector) -> list[str]:
        """Where a row disagrees with itself. Advice would take credit for putting that right."""
        found = [
            f"{group.name}: several of its one-hot columns are on. Check the row."
            for group in self.fields.groups.values()
            if np.count_nonzero(x[group.columns] == group.on) > 1
        ]
        return found + [
            f"{self.fields.names[rule.target]} is not {rule.words} in this row. Check the row, "
            "since advice that changes an input recomputes it."
            for rule in self.derivations
            if isinstance(rule, ByFormula)
            and rule.contradicts(x)
            and not self.codes.find(x[None])[0, rule.columns[0]]
        ]

    def _in_force(self, name: str, kind: str, detail: object = None) -> bool:
        if on := name not in self._policy.learnt:
            self.listed.append({"name": name, "kind": kind, "detail": detail})
        return on

    def _bind_codes(self, schema: Schema) -> Codes:
        amounts = [n for n, f in enumerate(schema.features) if f.kind in ("number", "integer")]
        codes = {n: set(self._learnt.get("unknown", {}).get(schema.names[n], ())) for n in amounts}
        for name, declared in self._policy.unknown.items():
            if (n := position(schema, "unknown", name)) not in codes:
                raise InputError(f"policy: unknown is for numbers, which {name!r} does not hold.")
            codes[n] |= set(declared)
        own, kept = self._learnt.get("model_codes", []), {}
        for n, values in codes.items():
            seen = sorted(map(float, values | {code for code in own if code in schema.rows[:, n]}))
            name = schema.names[n]
            if not seen or self._in_force(f"{name}: code for unknown", "unknown", {name: seen}):
                kept[n] = sorted({*seen, *own})
        return Codes({n: values for n, values in kept.items() if values}, len(schema))

    def _bind_groups(self) -> Iterator[Group]:
        schema, learnt, taken = self.schema, self._learnt.get("groups", []), set[int]()
        dropped = {frozenset(group["columns"]): group["dropped"] for group in learnt}
        declared = self._policy.groups.items()
        for rank, (name, names) in enumerate(
            [*declared, *((g["name"], g["columns"]) for g in learnt)]
        ):
            columns = [position(schema, "groups", column) for column in names]
            own, names = rank < len(declared), [schema.names[n] for n in columns]
            if own and (taken.intersection(columns) or name in schema.names):
                raise InputError(
                    f"policy: the group {name!r} has the name of a column, or shares a column "
                    "with another group. Rename it, or list each column once."
                )
            if taken.intersection(columns) or (not own and name in self._policy.groups):
                continue
            group = Group(name, columns, schema, dropped.get(frozenset(names)))
            if own and self._strict:
                group.check()
            taken.update(columns)
            if self._in_force(f"{name}: one-hot", "groups", {name: names}):
                yield group

    def _bind_derivations(self) -> list[Derivation]:
        lineage, rules = Lineage(), dict[int, Derivation]()
        declared = [self._declared(name, text) for name, text in self._policy.derived.items()]
        for rule in [*declared, *filter(None, map(self._stored, self._learnt.get("derived", ())))]:
            target, *inputs = (self.fields.names[n] for n in (rule.target, *rule.inputs))
            kind = "derived" if isinstance(rule, ByFormula) else "mapped"
            if not lineage.allows(target, inputs):
                if rule in declared:
                    raise InputError(
                        f"policy: {target!r} is derived twice, or from itself. Remove one formula."
                    )
            elif self._in_force(rule.name, kind, {target: rule.words}):
                lineage.add(target, inputs)
                rules[rule.target] = rule
        order = TopologicalSorter({n: rule.inputs for n, rule in rules.items()}).static_order()
        return [rules[n] for n in order if n in rules]

    def _declared(self, name: str, text: str) -> Derivation:
        formula, schema = Formula(text), self.schema
        columns = [position(schema, "derived", column) for column in (name, *formula.inputs)]
        for n in columns:
            feature = schema.features[n]
            flag = set(feature.categories[: feature.known]) <= {0, 1} and n != columns[0]
            if not (flag or self.fields.is_number(self.fields.of[n])):
                raise InputError(
                    f"policy: a formula is for numbers, but {feature.name!r} holds categories. "
                    f"Remove the formula of {name!r}."
                )
        rule = ByFormula(formula, columns, self.fields, self.codes)
        if self._strict and rule.misses > STRUCTURE.declared_exceptions:
            raise InputError(
                f"policy: {name!r} is not {text!r} in {rule.misses:.0%} of the reference rows. "
                "Check the formula and its units."
            )
        return rule

    def _stored(self, rule: Json) -> Derivation | None:
        if rule["field"] not in self._numbers:
            return None
        if rule["kind"] == "formula":
            formula = Formula(rule["formula"])
            columns = [self.schema.position(name) for name in (rule["field"], *formula.inputs)]
            return ByFormula(formula, columns, self.fields, self.codes)
        if rule["from"] not in self._numbers:
            return None
        target, source = self._numbers[rule["field"]], self._numbers[rule["from"]]
        if rule["kind"] == "bands":
            return ByBands(target, source, rule["bands"], self.fields)
        return (ByLookup if rule["kind"] == "lookup" else ByCurve)(target, source, self.fields)

    def _still_joint(self, names: list[str]) -> bool:
        """Whether the fields still exist, and none was declared to follow a formula."""
        computed = {rule.target for rule in self.derivations if isinstance(rule, ByFormula)}
        return all(name in self._numbers and self._numbers[name] not in computed for name in names)

    def _bind_combinations(self) -> combinations.Combinations | None:
        stored = self._learnt.get("combinations", {})
        pairs = [
            pair
            for pair in stored.get("pairs", ())
            if self._still_joint(pair["fields"])
            and self._in_force(combinations.rule_name(pair), "combinations")
        ]
        if not pairs:
            return None
        return combinations.Combinations(pairs, stored["states"], self._numbers, self.fields)

    def _bind_closeness(self) -> closeness.Closeness | None:
        rules = [
            rule
            for rule in self._learnt.get("closeness", ())
            if self._still_joint(rule["columns"])
            and self._in_force(closeness.rule_name(rule), "closeness")
        ]
        return closeness.Closeness(rules, self.schema) if rules else None
