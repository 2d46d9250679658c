"""Checking each entry of a policy, and bringing it into its one JSON form."""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Json, Value


def _wrong(where: str, wanted: str, value: object) -> InputError:
    return InputError(f"policy: {where} must be {wanted}, not {repr(value)[:80]}.")


def read_list(value: Any, where: str) -> list[Any]:
    if isinstance(value, str):
        raise _wrong(where, f'a list in square brackets, such as ["{value}"]', value)
    if isinstance(value, Mapping) or not isinstance(value, Iterable | None):
        raise _wrong(where, "a list in square brackets", value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return [] if value is None else list(value)


def read_table(value: Any, where: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping | None):
        raise _wrong(where, "a table of name = value (a dict in Python)", value)
    return value or {}


def read_name(value: Any, where: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise _wrong(f"each feature in {where}", "a name", value)
    return str(value)


def _number(value: Any, where: str) -> float:
    real = isinstance(value, Real) and not isinstance(value, bool)
    if not real or not abs(value) < 1e300:
        raise _wrong(where, "a number", value)
    return int(float(value)) if float(value).is_integer() else float(value)


def _positive(value: Any, where: str) -> float:
    if (number := _number(value, where)) <= 0:
        raise _wrong(where, "above 0 (to forbid any change, use immutable)", value)
    return number


def read_value(value: Any, where: str) -> Value:
    """A category, number or date."""
    if isinstance(value, dt.date):
        return value.isoformat()
    value = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(value, str | Real):
        raise _wrong(f"each value in {where}", "a category, number or date", value)
    return value if isinstance(value, str | bool) else _number(value, where)


def _values(value: Any, where: str) -> list[Value]:
    return [read_value(item, where) for item in read_list(value, where)]


def _bounds(value: Any, where: str) -> list[Value]:
    if isinstance(value, str | set) or len(ends := read_list(value, where)) != 2:
        raise _wrong(where, "a pair [low, high], with -inf or inf for an open end", value)
    low, high = (
        None if end in (None, far) else read_value(end, where)
        for end, far in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if low is None and high is None:
        raise _wrong(where, "closed at one end or both", value)
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        raise _wrong(where, "[low, high], the lower end first", value)
    return [low, high]


def _moves(value: Any, where: str) -> dict[str, list[Value]]:
    starts = read_table(value, where).items()
    return {
        str(read_value(start, where)): _values(ends, f"{where}.{start}") for start, ends in starts
    }


def _order(value: Any, where: str) -> list[Value]:
    categories = _values(value, where)
    if isinstance(value, set) or len(set(categories)) < max(2, len(categories)):
        raise _wrong(where, "a list of two or more different categories, low to high", value)
    return categories


def _formula(value: Any, where: str) -> str:
    if not isinstance(value, str):
        raise _wrong(where, 'a formula in quotes, such as "amount / price"', value)
    return value


def _members(value: Any, where: str) -> list[str]:
    names = [read_name(name, where) for name in read_list(value, where)]
    if len(set(names)) < max(2, len(names)):
        raise _wrong(where, "a list of two or more different columns", value)
    return names


def _codes(value: Any, where: str) -> list[float]:
    return [_number(code, where) for code in read_list(value, where)]


def _switch(value: Any, where: str) -> bool:
    if not isinstance(value, bool):
        raise _wrong(where, "true or false", value)
    return value


def read_link(value: Any) -> Json:
    link = read_table(value, "each link")
    known = ("feature", "rises_with", "rate", "at_most", "offset")
    for key in link:
        if key not in known:
            raise InputError(f"policy: a link has no field {key!r}. {suggest(key, known)}")
    kind, amount = ("rises_with", "rate") if "rises_with" in link else ("at_most", "offset")
    if set(link) - {amount} != {"feature", kind}:
        raise _wrong("each link", "{feature, rises_with, rate} or {feature, at_most, offset}", link)
    feature, partner = read_name(link["feature"], "links"), read_name(link[kind], "links")
    if feature == partner:
        raise _wrong("each link", "between two different features", link)
    read, default = (_positive, 1) if amount == "rate" else (_number, 0)
    return {"feature": feature, kind: partner, amount: read(link.get(amount, default), amount)}


ENTRIES: dict[str, Callable[[Any, str], Any]] = {
    "bounds": _bounds,
    "step": _positive,
    "max_change": _positive,
    "cost": _positive,
    "moves": _moves,
    "order": _order,
    "derived": _formula,
    "groups": _members,
    "unknown": _codes,
    "learnt": _switch,
}
