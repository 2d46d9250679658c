"""Conditions on one feature, stored by name and value so that they outlive any coding.

A condition is ``{"feature": "age", "op": "<=", "value": 30.5, "missing": False}``. ``op`` is ``<=``
or ``>`` for a number or date, and ``==`` or ``!=`` for a category. ``missing`` says whether a row
without a value meets it. With ``value`` None, ``==`` means missing and ``!=`` means present.
"""

import math
from collections.abc import Sequence

from cbr_xai.arrays import Vector
from cbr_xai.records import Json
from cbr_xai.tables.schema import Schema

_OPPOSITE = {"<=": ">", ">": "<=", "==": "!=", "!=": "=="}


def meets(schema: Schema, x: Vector, conditions: Sequence[Json]) -> bool:
    """Whether a coded row meets all the conditions."""
    return all(_holds(schema, x, condition) for condition in conditions)


def _holds(schema: Schema, x: Vector, condition: Json) -> bool:
    position, op = schema.position(condition["feature"]), condition["op"]
    feature, code = schema.features[position], float(x[position])
    if math.isnan(code):
        return bool(condition["missing"])
    if op in ("==", "!="):
        return bool(feature.value(code) == condition["value"]) == (op == "==")
    return (code <= feature.code(condition["value"])) == (op == "<=")


def opposite(condition: Json) -> Json:
    """The condition that exactly the other rows meet."""
    return condition | {"op": _OPPOSITE[condition["op"]], "missing": not condition["missing"]}


def rule(schema: Schema, conditions: Sequence[Json]) -> str:
    """Such as "6.5 < hour <= 9.5 and weather is not rain", with what is implied left out."""
    names = dict.fromkeys(condition["feature"] for condition in conditions)
    parts = [_clause(schema, [c for c in conditions if c["feature"] == name]) for name in names]
    return " and ".join(parts) or "all rows"


def _clause(schema: Schema, conditions: Sequence[Json]) -> str:
    name = conditions[0]["feature"]
    feature = schema.features[schema.position(name)]
    values = {
        op: [c["value"] for c in conditions if c["op"] == op and c["value"] is not None]
        for op in _OPPOSITE
    }
    low, high = max(values[">"], default=None), min(values["<="], default=None)
    missing = all(condition["missing"] for condition in conditions)
    if any(c["op"] == "==" and c["value"] is None for c in conditions):
        return f"{name} is missing"
    if values["=="]:
        words = f"{name} is {values['=='][0]}"
    elif values["!="]:
        rest = [value for value in feature.categories[: feature.known] if value not in values["!="]]
        others = " or ".join(map(str, values["!="]))
        words = f"{name} is {rest[0]}" if len(rest) == 1 else f"{name} is not {others}"
    elif low is not None:
        words = f"{name} > {low}" if high is None else f"{low} < {name} <= {high}"
    elif high is not None:
        words = f"{name} <= {high}"
    else:
        return f"{name} is not missing"
    return f"({words} or is missing)" if missing and feature.has_missing else words
