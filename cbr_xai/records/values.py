"""The plain values that records are made of, and their one spelling."""

import hashlib
import json
import unicodedata
from typing import Any, TypeAlias, TypedDict

Value: TypeAlias = str | int | float | bool | None
Instance: TypeAlias = dict[str, Value]
Json: TypeAlias = dict[str, Any]


class Prediction(TypedDict):
    """For a classifier, the label and its probability; for regression, the number twice."""

    outcome: Value
    score: float


def subject_name(given: object) -> str:
    """The one spelling of an id, however a keyboard or a file system wrote its accents."""
    return unicodedata.normalize("NFC", str(given)).strip()


def canonical(data: object) -> str:
    """The one JSON spelling of some data, for hashing."""
    return json.dumps(data, sort_keys=True, separators=(",", ":"), allow_nan=False)


def digest(data: object) -> str:
    return hashlib.sha256(canonical(data).encode()).hexdigest()
