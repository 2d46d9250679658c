"""Levels and flags that say a value is not known. Advice never asks anyone to withhold one."""

from collections.abc import Iterator

from cbr_xai.policy.structure.table import words
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.values import MISSING_SPELLINGS

_LEVELS = (MISSING_SPELLINGS - {"none"}) | {"missing", "unknown"}
_FLAGS = {"missing", "unknown", "imputed", "nan", "null", "isna", "isnan", "isnull"}


def is_blank(level: object) -> bool:
    return str(level).strip().lower() in _LEVELS


def blank_codes(feature: Feature) -> Iterator[float]:
    """The codes of a column's blank levels, or that of "true" in a flag such as income_missing."""
    known = feature.categories[: feature.known]
    if feature.kind == "category":
        yield from (float(code) for code, level in enumerate(known) if is_blank(level))
    flag = set(known) == {0, 1} if known else (feature.low, feature.high) == (0, 1)
    if flag and _FLAGS.intersection(words(feature.name)[-1:]):
        yield float(known.index(1)) if known else 1.0
