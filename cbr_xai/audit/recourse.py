"""Recourse by group: who gets advice, how much it asks, and how well the reasons back it."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from statistics import fmean, stdev
from typing import Any, NamedTuple

from scipy.special import ndtri, stdtrit

from cbr_xai.audit.given import given
from cbr_xai.audit.repeated import person
from cbr_xai.audit.summary import outcome_of
from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Json, Value, canonical
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Filter
from cbr_xai.tables.columns import read_columns

_UPPER = 0.975  # for intervals of 95%
_BANDS = 4
_FEW_VALUES = 6  # a number column with no more than these is not banded
_FEWEST = 5  # records in a group, for a gap to be pointed out
_MEASURES = ("coverage", "cost", "agreement")


class _Answer(NamedTuple):
    value: Value
    covered: bool
    cost: float | None
    support: float | None


def recourse(store: CaseBase, by: str, groups: Any, where: Filter) -> Json:
    """Each person counts once for an outcome and goal, by the latest answer they were given."""
    specs = store.specs()
    kinds = {column["name"]: column["kind"] for spec in specs.values() for column in spec.columns}
    if groups is not None:
        outside, ordered = _outside(groups, specs[max(specs)].id_column or "subject", by)
    elif by in kinds:
        outside, ordered = None, kinds[by] != "category"
    else:
        raise InputError(
            f"there is no feature {by!r}. {suggest(by, kinds)} For a column that the model does "
            "not take, use `cbr-xai audit recourse --groups FILE`."
        )
    alike: dict[tuple[str, str], dict[object, _Answer]] = defaultdict(dict)
    for record in store.records(where) if where.origin else given(store, where):
        if record["problem"] not in specs:  # registered since this check began
            continue
        first = None if record.get("redacted") else next(iter(record["counterfactuals"]), None)
        desired = record["question"]["desired"]
        predicted = outcome_of(record["prediction"], specs[record["problem"]])
        key = predicted, record["goal"] * (desired is not None)
        alike[key][person(record)] = _Answer(
            record["instance"].get(by) if outside is None else outside.get(record["subject"]),
            record["no_counterfactual_reason"] is None,
            first["distance"] if first else None,
            record["agreement"]["support"],
        )
    values = [answer.value for own in alike.values() for answer in own.values()]
    names = _group_names([value for value in values if value is not None], ordered)
    outcomes = []
    for (outcome, goal), own in sorted(alike.items()):
        members: dict[str | None, list[_Answer]] = {name: [] for name in [*names.values(), None]}
        for answer in own.values():
            members[names.get(canonical(answer.value))].append(answer)
        rows = [_measure(name, answers) for name, answers in members.items() if answers]
        outcomes.append(
            {"outcome": outcome, "goal": goal or None, "groups": rows, "gaps": list(_gaps(rows))}
        )
    return {"by": by, "records": len(values), "outcomes": outcomes}


def _outside(groups: Any, id_column: str, by: str) -> tuple[dict[str | None, Value], bool]:
    """A column of another table by subject, and whether it holds numbers."""
    rows = read_columns(groups, [id_column, by])
    texts = {row[id_column]: text for row in rows if row[id_column] and (text := row[by])}
    with suppress(ValueError):
        numbers = {subject: float(text) for subject, text in texts.items()}
        if all(map(math.isfinite, numbers.values())):
            return {s: int(n) if n.is_integer() else n for s, n in numbers.items()}, True
    return dict(texts), False


def _group_names(values: list[Any], ordered: bool) -> dict[str, str]:
    """Each value's group, in order. Numbers and dates are cut at their quartiles."""
    values = sorted(values, key=lambda value: (isinstance(value, str), value))
    if not ordered or len(set(values)) <= _FEW_VALUES or len({type(v) is str for v in values}) > 1:
        return {canonical(value): str(value) for value in values}
    cuts = sorted({values[(len(values) * n - 1) // _BANDS] for n in range(1, _BANDS)})
    bands = defaultdict(list)
    for value in values:
        bands[bisect_left(cuts, value)].append(value)
    return {
        canonical(value): str(value) if band[0] == band[-1] else f"{band[0]} to {band[-1]}"
        for band in bands.values()
        for value in band
    }


def _measure(name: str | None, answers: Sequence[_Answer]) -> Json:
    return {
        "group": name,
        "records": len(answers),
        "coverage": wilson([answer.covered for answer in answers]),
        "cost": student([answer.cost for answer in answers if answer.cost is not None]),
        "agreement": wilson([answer.support for answer in answers if answer.support is not None]),
    }


def wilson(shares: Sequence[float]) -> Json:
    """The mean of values from 0 to 1, with Wilson's interval, which keeps a width at 100%.

    Values between the ends vary less than hits and misses do, so for them it errs on the wide side.
    """
    if not shares:
        return {"value": None, "low": None, "high": None}
    z, mean, count = float(ndtri(_UPPER)), fmean(shares), len(shares)
    centre = (count * mean + z**2 / 2) / (count + z**2)
    half = z * math.sqrt(count * mean * (1 - mean) + z**2 / 4) / (count + z**2)
    low, high = centre - half if mean else 0.0, centre + half if mean < 1 else 1.0
    return {"value": mean, "low": low, "high": high}


def student(costs: Sequence[float]) -> Json:
    """A mean with Student's interval, cut off at 0."""
    if len(costs) < 2:
        return {"value": costs[0] if costs else None, "low": None, "high": None}
    mean = fmean(costs)
    half = float(stdtrit(len(costs) - 1, _UPPER)) * stdev(costs) / math.sqrt(len(costs))
    return {"value": mean, "low": max(0.0, mean - half), "high": mean + half}


def _gaps(rows: Sequence[Json]) -> Iterator[Json]:
    """For each measure, the two groups whose intervals lie furthest apart, if they do."""
    for measure in _MEASURES:
        sure = {
            row["group"]: row[measure]
            for row in rows
            if row["records"] >= _FEWEST and row[measure]["low"] is not None
        }
        if sure:
            lower = min(sure, key=lambda group: sure[group]["high"])
            higher = max(sure, key=lambda group: sure[group]["low"])
            if sure[lower]["high"] < sure[higher]["low"]:
                yield {"measure": measure, "lower": lower, "higher": higher}
