"""The user's own words and codes for reasons."""

import os
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Json, Reason, Record
from cbr_xai.reports.text import clean
from cbr_xai.tables.documents import read_toml

Wording: TypeAlias = Mapping[str, Mapping[str, Any]] | str | os.PathLike[str]
Entries: TypeAlias = dict[str, Json]

_FIELDS = ("text", "code", "label", "columns")


def entry_for(record: Record, reason: Reason, entries: Entries) -> str:
    """The name of the entry that words a reason, or the reason's own name if none does.

    A one-hot field without an entry takes that of the column which the row has set.
    """
    name, columns = reason["feature"], reason.get("columns", [])
    for wanted in ([name], [column for column in columns if record["instance"].get(column)]):
        for key, entry in entries.items():
            if not set(wanted).isdisjoint(entry.get("columns", [key])):
                return key
    whole = (key for key, e in entries.items() if set(columns) <= set(e.get("columns", [])))
    return next(whole, name) if columns else name


def read_wording(wording: Wording, features: Collection[str]) -> Entries:
    """Checked wording, from a mapping or a TOML file, with each text on one line."""
    source = "the wording"
    tables: Any = wording
    if isinstance(wording, str | os.PathLike):
        source = repr(str(wording))
        tables = read_toml(wording, source)
        if not tables:
            raise InputError(f"{source} is empty. Add a table with 'text' for each feature.")
    if not isinstance(tables, Mapping):
        raise InputError("the wording must be a mapping by feature, or the path of a TOML file.")
    entries, worded = {}, dict[str, str]()
    for name, fields in tables.items():
        entries[name] = entry = _entry(fields, f"{source}, feature {name!r}")
        if name in features and name not in entry.get("columns", [name]):
            raise InputError(f"{source}: {name!r} is a feature. Rename it, or add it to 'columns'.")
        for column in entry.get("columns", [name]):
            if column not in features:
                raise InputError(f"{source}: no feature {column!r}. {suggest(column, features)}")
            if worded.setdefault(column, name) != name:
                both = f"{worded[column]!r} and {name!r}"
                raise InputError(f"{source}: {column!r} is worded by both {both}. Keep one.")
    return entries


def _entry(fields: object, place: str) -> Json:
    if not isinstance(fields, Mapping):
        raise InputError(f"{place}: give a table with 'text', and optionally 'code' and 'label'.")
    entry: Json = {}
    for name, value in fields.items():
        if name not in _FIELDS:
            raise InputError(f"{place}: no field {name!r}. {suggest(name, _FIELDS)}")
        if name == "columns":
            if not isinstance(value, list | tuple) or {type(each) for each in value} != {str}:
                raise InputError(f"{place}: 'columns' is {value!r}. Write a list of names.")
            entry[name] = list(value)
        elif value.strip() if isinstance(value, str) else name == "code" and type(value) is int:
            entry[name] = clean(" ".join(str(value).split()))
        else:
            raise InputError(f"{place}: {name!r} is {value!r}. Write some text, in quotes.")
    if "text" not in fields:
        raise InputError(f"{place}: add 'text', the reason as the person should read it.")
    return entry
