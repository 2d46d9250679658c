"""A policy's rules, checked against a schema and restated in its codes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbr_xai.arrays import Mask, Vector
from cbr_xai.errors import InputError, suggest
from cbr_xai.policy.policy import Policy, Rule
from cbr_xai.records import Value
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.schema import Schema


def position(schema: Schema, where: str, name: str) -> int:
    """Where a feature stands that the policy's field ``where`` names."""
    try:
        return schema.position(name)
    except InputError as error:
        raise InputError(f"policy: in {where}, {error}") from None


class Scale:
    """A feature's levels: a number is its own level, an ordered category its place in the order."""

    def __init__(self, feature: Feature, order: list[Value] | None = None) -> None:
        self.feature = feature
        self.places = None if order is None else {value: n for n, value in enumerate(order)}
        self._table: Vector = np.zeros(0)

    def __call__(self, codes: Any) -> Any:
        """The levels of some codes; NaN for a missing value or a category outside the order."""
        if self.places is None:
            return codes
        categories = self.feature.categories
        if len(self._table) != len(categories) + 1:  # queries bring new categories
            self._table = np.array([*(self.places.get(c, math.nan) for c in categories), math.nan])
        real = (codes >= 0) & (codes < len(categories))
        return self._table[np.where(real, codes, -1).astype(np.intp)]


@dataclass(frozen=True)
class Constraint:
    """One rule. Its numbers are levels on ``scale``."""

    name: str
    kind: str  # a policy field, "blank", "values", or for a link "rises_with" or "at_most"
    position: int
    scale: Scale
    low: float = -math.inf
    high: float = math.inf
    amount: float = 0.0  # the step, largest change, rate or offset
    moves: dict[Value, list[int]] | None = None  # category -> the codes that it may become
    partner: int = -1
    blanks: tuple[float, ...] = ()  # the codes of levels that say the value is not known
    values: tuple[float, ...] = ()  # the only ones that a number may take, in order

    def allows(self, start: float, codes: Vector, noise: float) -> Mask:
        """Whether a cell may change from ``start`` to each code. Not for links."""
        if self.kind == "immutable":
            return np.zeros(len(codes), dtype=bool)
        if self.blanks:
            return np.asarray((codes[:, None] != self.blanks).all(axis=1))
        if self.values:
            return np.isin(codes, self.values)
        if self.moves is not None:
            return np.isin(codes, self.moves.get(self.scale.feature.value(start), []))
        levels = self.scale(codes)
        change = levels - self.scale(start)  # NaN, which is never allowed, if it cannot be judged
        allowed: Mask
        if self.kind == "bounds":
            allowed = (levels >= self.low) & (levels <= self.high)
        elif self.kind == "max_change":
            allowed = np.abs(change) <= self.amount + noise
        elif self.kind == "step":
            allowed = np.abs(change - np.rint(change / self.amount) * self.amount) <= noise
        else:
            allowed = change > 0 if self.kind == "increase_only" else change < 0
        return allowed


class Binder:
    """Turns rules into constraints, refusing those that the table makes impossible.

    Unless ``strict``, what depends on the rows is let pass: an erasure may have removed the only
    row of a category, and that must not make a stored policy unusable.
    """

    def __init__(self, policy: Policy, schema: Schema, strict: bool) -> None:
        self.schema, self.strict = schema, strict
        for key in ("bounds", "step", "max_change", "moves", "order"):
            positions = [self.position(key, name) for name in getattr(policy, key)]
            if len(set(positions)) < len(positions):
                raise InputError(f"policy: {key} names one feature twice. Keep one spelling.")
        self.scales = [Scale(feature) for feature in schema.features]
        for name, order in policy.order.items():
            position = self.position("order", name)
            self.scales[position] = self._ordered(schema.features[position], list(order))

    def position(self, where: str, name: str) -> int:
        return position(self.schema, where, name)

    def bind(self, rule: Rule) -> Constraint:
        position = self.position(rule.kind, rule.feature)
        scale, kind, setting = self.scales[position], rule.kind, rule.setting
        feature = scale.feature
        details: dict[str, Any] = {}
        if kind == "moves":
            details["moves"] = self._moves(feature, setting)
        elif kind != "immutable":
            self._need_levels(rule, scale)
        if kind == "bounds":
            details["low"], details["high"] = self._bounds(rule, scale)
        elif kind in ("step", "max_change"):
            details["amount"] = setting
            if self.strict:
                _check_size(rule, feature)
        elif kind == "links":
            kind, amount = ("rises_with", "rate") if "rate" in setting else ("at_most", "offset")
            partner = self.position("links", setting[kind])
            self._need_levels(rule, self.scales[partner])
            details = {"amount": setting[amount], "partner": partner}
        return Constraint(rule.name, kind, position, scale, **details)

    def _need_levels(self, rule: Rule, scale: Scale) -> None:
        if scale.feature.kind == "category" and scale.places is None:
            raise InputError(
                f"policy: the rule {rule.name!r} needs an order for {scale.feature.name!r}, whose "
                "values are categories. List them from low to high under order, or use moves."
            )

    def _parse(self, feature: Feature, value: Value) -> Value:
        try:
            parsed = feature.parse(value)
        except InputError as error:
            raise InputError(f"policy: {str(error).rpartition('. ')[0]}.") from None
        if parsed is None:
            raise InputError(f"policy: {value!r} names no value of {feature.name!r}. Remove it.")
        return parsed

    def _need_categories(self, feature: Feature, where: str) -> list[Value]:
        if feature.kind != "category":
            raise InputError(
                f"policy: {where} is for categories, but {feature.name!r} holds {feature.kind}s. "
                "Use bounds or step, or declare the column categorical."
            )
        return feature.categories[: feature.known]

    def _ordered(self, feature: Feature, order: list[Value]) -> Scale:
        known = self._need_categories(feature, "order")
        order = [self._parse(feature, value) for value in order]
        if self.strict and (absent := [value for value in known if value not in order]):
            strangers = [value for value in order if value not in known]
            hint = (
                f" It lists {strangers[0]!r}. {suggest(strangers[0], absent)}" if strangers else ""
            )
            raise InputError(f"policy: the order of {feature.name!r} lacks {absent[0]!r}.{hint}")
        return Scale(feature, order)

    def _moves(self, feature: Feature, moves: dict[str, list[Value]]) -> dict[Value, list[int]]:
        known = self._need_categories(feature, "moves")
        codes = {value: code for code, value in enumerate(known)}

        def category(value: Value) -> Value:
            parsed = self._parse(feature, value)
            if self.strict and parsed not in codes:
                raise InputError(
                    f"policy: {feature.name!r} has no category {value!r}. {suggest(value, known)}"
                )
            return parsed

        return {
            category(start): [codes[end] for end in map(category, ends) if end in codes]
            for start, ends in moves.items()
        }

    def _bounds(self, rule: Rule, scale: Scale) -> tuple[float, float]:
        feature = scale.feature

        def level(end: Value, far: float) -> float:
            if end is None:
                return far
            value = self._parse(feature, end)
            if scale.places is None:
                return feature.code(value)
            if value not in scale.places:
                raise InputError(
                    f"policy: {end!r} is not in the order of {feature.name!r}. "
                    f"{suggest(end, scale.places)}"
                )
            return scale.places[value]

        low, high = level(rule.setting[0], -math.inf), level(rule.setting[1], math.inf)
        if low > high:
            raise InputError(f"policy: in the rule {rule.name!r}, put the lower end first.")
        first, last = max(low, feature.low), min(high, feature.high)
        empty = (math.ceil(first) if feature.kind == "integer" else first) > last
        if self.strict and scale.places is None and empty:
            raise InputError(
                f"policy: the rule {rule.name!r} allows no value. Advice stays within the column's "
                f"precision and the range seen, "
                f"{feature.value(feature.low)} to {feature.value(feature.high)}. "
                "Check its units."
            )
        return low, high


def _check_size(rule: Rule, feature: Feature) -> None:
    step = rule.kind == "step"
    if step and feature.kind != "category" and rule.setting > feature.high - feature.low > 0:
        raise InputError(
            f"policy: the rule {rule.name!r} is wider than the range seen, "
            f"{feature.value(feature.low)} to {feature.value(feature.high)}. Check its units."
        )
    if feature.kind != "number" and (rule.setting < 1 or (step and rule.setting % 1)):
        unit = {"date": "days", "category": "places in its order"}.get(feature.kind, "numbers")
        raise InputError(
            f"policy: the rule {rule.name!r} cannot be met, because {feature.name!r} changes by "
            f"whole {unit}. Give a whole number."
        )
