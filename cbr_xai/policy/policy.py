"""What advice may ask of a person. A policy is data: nothing in it is ever evaluated."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from cbr_xai.errors import InputError, suggest
from cbr_xai.policy.entries import ENTRIES, read_link, read_list, read_name, read_table, read_value
from cbr_xai.records import Json, Value
from cbr_xai.tables.documents import read_toml

_LISTS = ("immutable", "increase_only", "decrease_only", "protected", "mutable")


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
    adverse: Value = None
    mutable: Sequence[str] = field(default_factory=list)
    derived: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unknown: Mapping[str, Sequence[float]] = field(default_factory=dict)
    learnt: Mapping[str, bool] = field(default_factory=dict)

    def __new__(cls, *_: Any, **given: Any) -> "Policy":
        known = [entry.name for entry in fields(cls)]
        for key in given:
            if key not in known:
                raise InputError(f"policy: there is no field {key!r}. {suggest(key, known)}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        """Check every field, and bring it into its one JSON form."""
        for key in _LISTS:
            names = [read_name(name, key) for name in read_list(getattr(self, key), key)]
            setattr(self, key, list(dict.fromkeys(names)))
        for key, read in ENTRIES.items():
            entries = read_table(getattr(self, key), key).items()
            for name, entry in entries:
                a_list = name in (*_LISTS, "links") and isinstance(entry, list)
                if a_list or (name == "adverse" and isinstance(entry, str) and key != "derived"):
                    raise InputError(
                        f"policy: {name} stands inside [{key}]. Move it above the first [heading]."
                    )
            setattr(
                self, key, {read_name(n, key): read(entry, f"{key}.{n}") for n, entry in entries}
            )
        links = [read_link(link) for link in read_list(self.links, "links")]
        self.links = [link for n, link in enumerate(links) if link not in links[:n]]
        self.learnt = {name: on for name, on in self.learnt.items() if not on}
        if self.adverse is not None:
            self.adverse = read_value(self.adverse, "adverse")
        if both := [name for name in self.mutable if name in self.immutable]:
            raise InputError(f"policy: {both[0]!r} is both mutable and immutable. Keep one.")
        if both := [name for name in self.increase_only if name in self.decrease_only]:
            raise InputError(
                f"policy: {both[0]!r} is both increase_only and decrease_only. "
                "Keep one, or make it immutable."
            )

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Policy":
        """A policy from the form that ``to_dict`` gives."""
        return cls(
            **{str(key): value for key, value in read_table(data, "the whole policy").items()}
        )

    @classmethod
    def from_toml(cls, path: str | Path) -> "Policy":
        """A policy from a TOML file with the same fields."""
        tables = read_toml(path, f"the policy {path}")
        try:
            return cls.from_dict(tables)
        except InputError as error:
            raise InputError(f"{path}: {str(error).removeprefix('policy: ')}") from None

    def to_dict(self) -> Json:
        """The fields that are set, as JSON data."""
        return {key: value for key, value in asdict(self).items() if value not in (None, [], {})}

    def merged(self, other: "Policy") -> "Policy":
        """The rules of both. Where both set one field of one feature, ``other`` wins."""
        mine, theirs = asdict(self), asdict(other)
        for key, opposite in (("mutable", "immutable"), ("immutable", "mutable")):
            mine[key] = [name for name in mine[key] if name not in theirs[opposite]]
        del mine["adverse"]
        return Policy(
            adverse=self.adverse if other.adverse is None else other.adverse,
            **{k: v | theirs[k] if k in ENTRIES else v + theirs[k] for k, v in mine.items()},
        )

    def rules(self) -> list[Rule]:
        """The declared restrictions on single features, and the links between two."""
        entries = [(key, name, None) for key in _LISTS[:3] for name in getattr(self, key)]
        settled = {*self.mutable, *self.immutable}
        entries += [("protected", name, None) for name in self.protected if name not in settled]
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
        if rule.kind in ENTRIES:
            del data[rule.kind][rule.feature]
        else:
            data[rule.kind].remove(rule.setting or rule.feature)
        if rule.kind == "immutable" and rule.feature in self.protected:
            data["mutable"] = [*self.mutable, rule.feature]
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
