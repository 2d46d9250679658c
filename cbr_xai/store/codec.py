"""A record as rows of the tables, and back again exactly."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, cast

from sqlalchemy import Table

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.records import Instance, Json, Record, older
from cbr_xai.store import tables
from cbr_xai.store.entries import Retention, StoredCase
from cbr_xai.store.packing import pack, unpack

ROLES = {"counterfactuals": "option", "semifactual": "semifactual", "front": "front"}
_IN_ROWS = ("id", "subject", "created", "instance", "prediction", "attribution")
_PLAIN = ("goal", "no_counterfactual_reason", "warnings")  # in instances.body,
_NAMING = ("feature", "value")  # with this much of each reason
_CONSENSUS = ("values", "baseline", "residual")  # in attributions.body
_DAMAGED = "The case base is damaged: {}. `cbr-xai audit verify` names it."


def _plain(value: Any) -> object:
    if not hasattr(value, "tolist"):  # numpy's numbers and arrays have it
        raise TypeError(f"{type(value).__name__} is not JSON data")
    return value.tolist()


_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain)


def dumps(data: object) -> str:
    try:
        return _ENCODER.encode(data)
    except (TypeError, ValueError) as error:
        raise InputError(f"A case base holds only JSON data and finite numbers: {error}") from error


def loads(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise CaseBaseError(_DAMAGED.format("a row is not JSON")) from error


def storable(text: str) -> str:
    """Text for a column of its own, where JSON's escapes do not protect it."""
    if not isinstance(text, str) or "\0" in text or text.encode(errors="replace").decode() != text:
        raise InputError(f"{text!r} cannot be stored: use Unicode text without NUL characters.")
    return str(text)


def timestamp(moment: datetime) -> str:
    """UTC at a fixed width, so that text order is time order."""
    aware = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return aware.isoformat(timespec="microseconds")


def split(item: Retention, number: int, created: str) -> Iterator[tuple[Table, Json]]:
    """The rows of a record.

    Whatever can quote a person's value stays plain text. The rest is compressed into the details,
    which keep every key in place, and how many counterfactual rows there were.
    """
    record: Json = {**item.record, "id": number, "created": created}
    parts = {name: record[name] for name in ROLES}
    parts["semifactual"] = [] if record["semifactual"] is None else [record["semifactual"]]
    prediction, agreement = record["prediction"], record["agreement"]
    attribution, instance = record["attribution"], record["instance"]
    plain = {name: record[name] for name in _PLAIN if record.get(name)}
    consensus = {name: attribution[name] for name in _CONSENSUS if name in attribution}
    outline = record | dict.fromkeys((*_IN_ROWS, *plain))
    outline |= {name: len(found) for name, found in parts.items()}
    plain["reasons"] = [{k: r[k] for k in _NAMING if k in r} for r in record["reasons"]]
    outline["reasons"] = [r | {k: None for k in _NAMING if k in r} for r in record["reasons"]]
    details = f"{dumps(attribution | dict.fromkeys(consensus))}\n{dumps(outline)}"
    instance_row = {
        "subject": None if record["subject"] is None else storable(record["subject"]),
        "created": created,
        "origin": storable(record["origin"]),
        "problem": int(record["problem"]),
        "question_key": storable(item.key),
        "blobs": dumps(list(item.blobs)),
        "instance": dumps(instance),
        "body": dumps(plain),
    }
    prediction_row = {
        "outcome": dumps(prediction["outcome"]),
        "score": _real(prediction["score"]),
        "support": None if agreement["support"] is None else _real(agreement["support"]),
        "low": int(agreement["low"]),
        "learned": int(record["learned"]),
        "body": dumps(prediction),
    }
    yield tables.instances, instance_row
    yield tables.predictions, prediction_row
    yield tables.attributions, {"body": dumps(consensus)}
    yield tables.details, {"content": pack(details, instance)}
    for name, role in ROLES.items():
        for part in parts[name]:
            yield tables.counterfactuals, {"role": role, "body": dumps(part)}


class Stored(NamedTuple):
    """A record's columns of instances, and the bodies of its prediction and its attribution."""

    record: int
    subject: str | None
    created: str
    instance: str
    body: str
    prediction: str
    attribution: str


def has_details(body: str) -> bool:
    """A record of 0.1.0 has none: its body has all its keys, and the places of its parts."""
    return '"instance":null' not in body or "instance" not in loads(body)


def outline_of(stored: Stored, details: bytes | None) -> Json:
    """The record with a count in the place of each kind of counterfactual."""
    record, instance = loads(stored.body), loads(stored.instance)
    attribution = loads(stored.attribution)
    if has_details(stored.body):
        workings, rest = map(loads, _unpacked(details, instance))
        reasons = [a | b for a, b in zip(rest["reasons"], record["reasons"], strict=False)]
        filed = {"id": stored.record, "subject": stored.subject, "created": stored.created}
        record, attribution = rest | filed | record | {"reasons": reasons}, workings | attribution
    record.update(instance=instance, prediction=loads(stored.prediction), attribution=attribution)
    return cast(Json, record)


def join(stored: Stored, details: bytes | None, parts: Iterable[Sequence[str]]) -> Record:
    """The record again. ``parts`` are the roles and bodies of its counterfactual rows."""
    record = outline_of(stored, details)
    found: dict[str, list[Json]] = {role: [] for role in ROLES.values()}
    for role, body in parts:
        found[role].append(loads(body))
    for name, role in ROLES.items():
        if len(found[role]) < record[name]:
            record["redacted"] = True
        record[name] = found[role]
    record["semifactual"] = next(iter(record["semifactual"]), None)
    older.complete(record)
    return cast(Record, record)


def case_of(stored: Stored, details: bytes | None, parts: Iterable[Sequence[str]]) -> StoredCase:
    """Only the parts of a record that retrieval needs."""
    instance, attribution = loads(stored.instance), loads(stored.attribution)
    if details is None:
        older.complete_attribution(attribution)
    else:
        attribution = loads(_unpacked(details, instance)[0]) | attribution
    case = StoredCase(stored.record, instance, attribution, [])
    for role, body in parts:
        if role != "semifactual":
            (case.options if role == "option" else case.front).append(loads(body))
    return case


def _unpacked(details: bytes | None, instance: Instance) -> tuple[str, str]:
    """The JSON of the rest of the attribution, and of the rest of the record."""
    try:
        workings, rest = unpack(details or b"", instance).split("\n")
    except (TypeError, ValueError) as error:
        raise CaseBaseError(_DAMAGED.format("a record's details cannot be read")) from error
    return workings, rest


def _real(number: float) -> float:
    return float(number) + 0.0  # SQLite does not keep the sign of a zero
