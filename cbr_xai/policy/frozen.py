"""The fields that advice leaves alone unless the policy says otherwise."""

from collections.abc import Iterable

import numpy as np

from cbr_xai.arrays import Indices, Mask
from cbr_xai.policy.constraints import position
from cbr_xai.policy.fields import Fields
from cbr_xai.policy.policy import Policy
from cbr_xai.policy.protected import is_protected
from cbr_xai.policy.structure.bind import Structure
from cbr_xai.policy.structure.derived import ByCurve, ByFormula
from cbr_xai.records import Json
from cbr_xai.tables.spellings import folded

_LEVELS_READ = 12  # the commonest categories of a column, which may show it to be protected


def columns_named(fields: Fields, where: str, name: str) -> Indices:
    """The column with a name, or all the columns of the one-hot group with it."""
    groups = (group for group in fields.groups.values() if folded(group.name) == folded(name))
    if name not in fields.schema.names and (group := next(groups, None)):
        return group.columns
    return np.array([position(fields.schema, where, name)])


class Frozen:
    """``protected`` marks columns, frozen or not. ``rules`` has each frozen field and its kind.

    With nothing ``learnt``, as for images, only what the policy declares is protected.
    ``offset`` is the column that is added to the model's raw score, such as an exposure.
    """

    def __init__(
        self, policy: Policy, structure: Structure, learnt: Json | None, offset: str | None
    ) -> None:
        self._fields = fields = structure.fields
        self._texts = (learnt or {}).get("identifiers", [])

        def named(where: str, names: Iterable[str]) -> set[int]:
            return {int(fields.of[columns_named(fields, where, name)[0]]) for name in names}

        def in_force(numbers: set[int], kind: str) -> set[int]:
            return {n for n in numbers if f"{fields.names[n]}: {kind}" not in policy.learnt}

        declared = in_force(named("protected", policy.protected), "protected")
        by_name = {n for n in range(len(fields.names)) if learnt is not None and self._by_name(n)}
        protected = declared | in_force(by_name, "protected")
        # Age = 2024 - year protects the year too.
        for rule in reversed(structure.derivations):
            one_to_one = isinstance(rule, ByFormula | ByCurve) and len(rule.inputs) == 1
            if one_to_one and rule.target in protected:
                protected |= in_force(set(rule.inputs), "protected")
        # A field computed from a protected one is flagged, and stays put as far as its inputs do.
        inherited = set()
        for rule in structure.derivations:
            if protected.intersection(rule.inputs):
                inherited.add(rule.target)
                protected.add(rule.target)
        self.protected: Mask = np.isin(fields.of, list(protected))

        mutable = named("mutable", policy.mutable)
        moving = [rule for rule in policy.rules() if rule.kind not in ("protected", "immutable")]
        ruled = named("the policy", (rule.feature for rule in moving))
        fixed = {n for name in policy.immutable for n in columns_named(fields, "immutable", name)}
        immutable = {n for n, columns in enumerate(fields.columns) if fixed.issuperset(columns)}
        frozen = (declared | (protected - inherited - ruled)) - mutable - immutable
        self.rules = [(n, "protected") for n in sorted(frozen)]
        settled = mutable | immutable | ruled | frozen
        for kind, names in (("offset", [offset] if offset else []), ("identifier", self._texts)):
            others = in_force(named(kind, names) - settled, kind)
            self.rules += [(n, kind) for n in sorted(others)]
            settled |= others

    def _by_name(self, field: int) -> bool:
        fields = self._fields
        if group := fields.groups.get(field):
            unnamed = group.levels[0] == fields.schema.names[group.columns[0]]
            return is_protected(group.name, group.levels) or (
                unnamed and any(map(is_protected, group.levels))
            )
        feature = fields.schema.features[fields.columns[field][0]]
        levels = feature.categories[: min(feature.known, _LEVELS_READ)]
        return is_protected(feature.name, [] if feature.name in self._texts else levels)
