"""A plain notice for the person concerned. It reads nothing that holds another person's data."""

import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Record
from cbr_xai.reports import sentences
from cbr_xai.reports.text import clean, exact

Wording: TypeAlias = Mapping[str, Mapping[str, str | int]] | str | os.PathLike[str]
Entries: TypeAlias = dict[str, dict[str, str]]

_REASONS = 4
_FIELDS = ("text", "code", "label")


def write_notice(record: Record, wording: Wording | None = None) -> str:
    """The result, its main reasons, and apart from them what would change it."""
    entries = {} if wording is None else read_wording(wording, record["attribution"]["values"])
    subject = "" if record["subject"] is None else f" for {clean(record['subject'])}"
    lines = [
        f"Notice{subject}",
        f"Reference {record['id']}, {record['created'][:10]}",
        "",
        f"Result: {sentences.outcome(record, record['prediction'])}",
        "",
        "Main reasons for this result, strongest first",
        *_reasons(record, entries),
        "",
        "What would change the result",
        *_advice(record, entries),
    ]
    return "\n".join(lines) + "\n"


def _label(feature: str, entries: Entries) -> str:
    return entries.get(feature, {}).get("label", clean(feature))


def _reasons(record: Record, entries: Entries) -> list[str]:
    """A feature without wording is still named: leaving it out would hide a true reason."""
    said = []
    for reason in record["reasons"]:
        feature = reason["feature"]
        entry, value = entries.get(feature, {}), sentences.value(record, feature)
        words = f"{_label(feature, entries)}: {value}".removesuffix(": ")
        if "text" in entry:
            words = entry["text"].replace("{value}", value)
        said.append(f"[{entry['code']}] {words}" if "code" in entry else words)
    distinct = list(dict.fromkeys(said))[:_REASONS]
    lines = [f"  {rank}. {words}" for rank, words in enumerate(distinct, 1)]
    return lines or ["  No single item of your information counted against you."]


def _advice(record: Record, entries: Entries) -> list[str]:
    if not record["counterfactuals"]:
        return ["  We have no change to suggest."]
    lines = []
    for rank, option in enumerate(record["counterfactuals"], 1):
        outcome = sentences.outcome(record, option["prediction"])
        lines.append(f"  Option {rank}, for the result {outcome}:")
        for feature, value in option["changes"].items():
            old = exact(record["instance"].get(feature))
            change = (
                "as in another image" if "donors" in option else f"from {old} to {exact(value)}"
            )
            lines.append(f"    - {_label(feature, entries)}: {change}")
    return [
        *lines,
        "  Each option assumes that all else stays the same. It is no promise of a later result.",
    ]


def read_wording(wording: Wording, features: Collection[str]) -> Entries:
    """Checked wording, from a mapping or a TOML file, with each text on one line."""
    source = "the wording"
    tables: Any = wording
    if isinstance(wording, str | os.PathLike):
        source = repr(str(wording))
        try:
            tables = tomllib.loads(Path(wording).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read {source}: {error.strerror}. Check the path.") from error
        except ValueError as error:
            raise InputError(f"{source} is not TOML in UTF-8: {error}. Correct it.") from error
        if not tables:
            raise InputError(f"{source} is empty. Add a table with 'text' for each feature.")
    if not isinstance(tables, Mapping):
        raise InputError("the wording must be a mapping by feature, or the path of a TOML file.")
    for feature in tables:
        if feature not in features:
            raise InputError(f"{source}: no feature {feature!r}. {suggest(feature, features)}")
    return {name: _entry(fields, f"{source}, feature {name!r}") for name, fields in tables.items()}


def _entry(fields: object, place: str) -> dict[str, str]:
    if not isinstance(fields, Mapping):
        raise InputError(f"{place}: give a table with 'text', and optionally 'code' and 'label'.")
    for name, value in fields.items():
        if name not in _FIELDS:
            raise InputError(f"{place}: no field {name!r}. {suggest(name, _FIELDS)}")
        if not (value.strip() if isinstance(value, str) else name == "code" and type(value) is int):
            raise InputError(f"{place}: {name!r} is {value!r}. Write some text, in quotes.")
    if "text" not in fields:
        raise InputError(f"{place}: add 'text', the reason as the person should read it.")
    return {name: clean(" ".join(str(value).split())) for name, value in fields.items()}
