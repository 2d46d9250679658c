"""A record as rows of the tables, and back again exactly."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, cast

from sqlalchemy import Table

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.records import Json, Record, older
from cbr_xai.store import tables
from cbr_xai.store.entries import Retention

ROLES = {"counterfactuals": "option", "semifactual": "semifactual", "front": "front"}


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
        raise CaseBaseError(
            "The case base is damaged: a row is not JSON. `cbr-xai audit verify` names it."
        ) from error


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
    """The rows of a record. Its outline keeps every key in place, and how many parts there were."""
    record: Json = {**item.record, "id": number, "created": created}
    parts = {name: record[name] for name in ROLES}
    parts["semifactual"] = [] if record["semifactual"] is None else [record["semifactual"]]
    outline = record | dict.fromkeys(("instance", "prediction", "attribution"))
    outline |= {name: len(found) for name, found in parts.items()}
    prediction, agreement = record["prediction"], record["agreement"]
    instance_row = {
        "subject": None if record["subject"] is None else storable(record["subject"]),
        "created": created,
        "origin": storable(record["origin"]),
        "problem": int(record["problem"]),
        "question_key": storable(item.key),
        "blobs": dumps(list(item.blobs)),
        "instance": dumps(record["instance"]),
        "body": dumps(outline),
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
    yield tables.attributions, {"body": dumps(record["attribution"])}
    for name, role in ROLES.items():
        for part in parts[name]:
            yield tables.counterfactuals, {"role": role, "body": dumps(part)}


def join(
    outline: str, instance: str, prediction: str, attribution: str, parts: Iterable[tuple[str, str]]
) -> Record:
    """The record again. ``parts`` are the roles and bodies of its counterfactual rows."""
    record = loads(outline)
    record["instance"] = loads(instance)
    record["prediction"] = loads(prediction)
    record["attribution"] = loads(attribution)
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


def _real(number: float) -> float:
    return float(number) + 0.0  # SQLite does not keep the sign of a zero
