"""What advice may ask of a person. A policy is data: nothing in it is ever evaluated."""

import datetime as dt
import math
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Json, Value

_LISTS = ("immutable", "increase_only", "decrease_only", "protected")


class Rule(NamedTuple):
    """One restriction: its name in words, the field it comes from, and that field's entry."""

    name: str
    kind: str
    feature: str
    setting: Any


@dataclass
class Policy:
    """Every field is optional and names features; docs/policy.md describes each."""

    immutable: Sequence[str] = field(default_factory=list)
    increase_only: Sequence[str] = field(default_factory=list)
    decrease_only: Sequence[str] = field(default_factory=list)
    protected: Sequence[str] = field(default_factory=list)
    bounds: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    step: Mapping[str, float] = field(default_factory=dict)
    max_change: Mapping[str, float] = field(default_factory=dict)
    cost: Mapping[str, float] = field(default_factory=dict)
    moves: Mapping[str, Mapping[Any, Sequence[Value]]] = field(default_factory=dict)
    order: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    links: Sequence[Mapping[str, Any]] = field(default_factory=list)

    def __new__(cls, *_: Any, **given: Any) -> "Policy":
        known = [entry.name for entry in fields(cls)]
        for key in given:
            if key not in known:
                raise InputError(f"policy: there is no field {key!r}. {suggest(key, known)}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        """Check every field, and bring it into its one JSON form."""
        for key in _LISTS:
            names = [_name(name, key) for name in _list(getattr(self, key), key)]
            setattr(self, key, list(dict.fromkeys(names)))
        for key, read in _ENTRIES.items():
            entries = _table(getattr(self, key), key).items()
            for name, entry in entries:
                if name in (*_LISTS, "links") and isinstance(entry, list):
                    raise InputError(
                        f"policy: {name} stands inside [{key}]. Move it above the first [heading]."
                    )
            setattr(self, key, {_name(n, key): read(entry, f"{key}.{n}") for n, entry in entries})
        links = [_link(link) for link in _list(self.links, "links")]
        self.links = [link for n, link in enumerate(links) if link not in links[:n]]
        if both := [name for name in self.increase_only if name in self.decrease_only]:
            raise InputError(
                f"policy: {both[0]!r} is both increase_only and decrease_only. "
                "Keep one, or make it immutable."
            )

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Policy":
        """A policy from the form that ``to_dict`` gives."""
        return cls(**{str(key): value for key, value in _table(data, "the whole policy").items()})

    @classmethod
    def from_toml(cls, path: str | Path) -> "Policy":
        """A policy from a TOML file with the same fields."""
        try:
            return cls.from_dict(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise InputError(f"cannot read the policy {path}: {error.strerror}.") from error
        except UnicodeDecodeError as error:
            raise InputError(f"the policy {path} is not UTF-8 text. Save it as UTF-8.") from error
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"the policy {path} is not valid TOML: {error}. Write names in straight quotes, "
                'as in: immutable = ["age"]'
            ) from error
        except InputError as error:
            raise InputError(f"{path}: {str(error).removeprefix('policy: ')}") from None

    def to_dict(self) -> Json:
        """The fields that are set, as JSON data."""
        return {key: value for key, value in asdict(self).items() if value}

    def merged(self, other: "Policy") -> "Policy":
        """The rules of both. Where both set one field of one feature, ``other`` wins."""
        mine, theirs = asdict(self), asdict(other)
        return Policy(
            **{k: v | theirs[k] if k in _ENTRIES else v + theirs[k] for k, v in mine.items()}
        )

    def rules(self) -> list[Rule]:
        """The restrictions. ``protected``, ``cost`` and ``order`` forbid nothing by themselves."""
        entries = [(key, name, None) for key in _LISTS[:3] for name in getattr(self, key)]
        for key in ("bounds", "step", "max_change", "moves"):
            entries += [(key, name, setting) for name, setting in getattr(self, key).items()]
        links = [("links", link["feature"], link) for link in self.links]
        return [
            Rule(f"{name}: {_words(kind, setting)}", kind, name, setting)
            for kind, name, setting in [*entries, *links]
        ]

    def without(self, rule_name: str) -> "Policy":
        """The policy with one rule lifted."""
        rules = {rule.name: rule for rule in self.rules()}
        if rule_name not in rules:
            raise InputError(f"the policy has no rule {rule_name!r}. {suggest(rule_name, rules)}")
        rule, data = rules[rule_name], self.to_dict()
        if rule.kind in _ENTRIES:
            del data[rule.kind][rule.feature]
        else:
            data[rule.kind].remove(rule.setting or rule.feature)
        return Policy(**data)


def _words(kind: str, setting: Any) -> str:
    if kind == "bounds":
        low, high = setting
        if low is None or high is None:
            return f"at most {high}" if low is None else f"at least {low}"
        return f"between {low} and {high}"
    if kind == "links" and "rises_with" in setting:
        rate = "" if setting["rate"] == 1 else f", at rate {setting['rate']}"
        return f"rises only with {setting['rises_with']}{rate}"
    if kind == "links":
        offset = setting["offset"]
        margin = f" {'plus' if offset > 0 else 'minus'} {abs(offset)}" if offset else ""
        return f"at most {setting['at_most']}{margin}"
    phrases = {
        "step": f"steps of {setting}",
        "max_change": f"change of at most {setting}",
        "moves": "allowed moves",
    }
    return phrases.get(kind, kind.replace("_", " "))


def _wrong(where: str, wanted: str, value: object) -> InputError:
    return InputError(f"policy: {where} must be {wanted}, not {repr(value)[:80]}.")


def _list(value: Any, where: str) -> list[Any]:
    if isinstance(value, str):
        raise _wrong(where, f'a list in square brackets, such as ["{value}"]', value)
    if isinstance(value, Mapping) or not isinstance(value, Iterable | None):
        raise _wrong(where, "a list in square brackets", value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return [] if value is None else list(value)


def _table(value: Any, where: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping | None):
        raise _wrong(where, "a table of name = value (a dict in Python)", value)
    return value or {}


def _name(value: Any, where: str) -> str:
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


def _value(value: Any, where: str) -> Value:
    """A category, number or date."""
    if isinstance(value, dt.date):
        return value.isoformat()
    value = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(value, str | Real):
        raise _wrong(f"each value in {where}", "a category, number or date", value)
    return value if isinstance(value, str | bool) else _number(value, where)


def _values(value: Any, where: str) -> list[Value]:
    return [_value(item, where) for item in _list(value, where)]


def _bounds(value: Any, where: str) -> list[Value]:
    if isinstance(value, str | set) or len(ends := _list(value, where)) != 2:
        raise _wrong(where, "a pair [low, high], with -inf or inf for an open end", value)
    low, high = (
        None if end in (None, far) else _value(end, where)
        for end, far in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if low is None and high is None:
        raise _wrong(where, "closed at one end or both", value)
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        raise _wrong(where, "[low, high], the lower end first", value)
    return [low, high]


def _moves(value: Any, where: str) -> dict[str, list[Value]]:
    starts = _table(value, where).items()
    return {str(_value(start, where)): _values(ends, f"{where}.{start}") for start, ends in starts}


def _order(value: Any, where: str) -> list[Value]:
    categories = _values(value, where)
    if isinstance(value, set) or len(set(categories)) < max(2, len(categories)):
        raise _wrong(where, "a list of two or more different categories, low to high", value)
    return categories


def _link(value: Any) -> Json:
    link = _table(value, "each link")
    known = ("feature", "rises_with", "rate", "at_most", "offset")
    for key in link:
        if key not in known:
            raise InputError(f"policy: a link has no field {key!r}. {suggest(key, known)}")
    kind, amount = ("rises_with", "rate") if "rises_with" in link else ("at_most", "offset")
    if set(link) - {amount} != {"feature", kind}:
        raise _wrong("each link", "{feature, rises_with, rate} or {feature, at_most, offset}", link)
    feature, partner = _name(link["feature"], "links"), _name(link[kind], "links")
    if feature == partner:
        raise _wrong("each link", "between two different features", link)
    read, default = (_positive, 1) if amount == "rate" else (_number, 0)
    return {"feature": feature, kind: partner, amount: read(link.get(amount, default), amount)}


_ENTRIES: dict[str, Callable[[Any, str], Any]] = {
    "bounds": _bounds,
    "step": _positive,
    "max_change": _positive,
    "cost": _positive,
    "moves": _moves,
    "order": _order,
}
