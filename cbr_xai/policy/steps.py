"""Advice as a person would say it: one step for each field, with what follows from it."""

from collections.abc import Callable

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.policy.structure.bind import Structure
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records import Value
from cbr_xai.records.advice import Step
from cbr_xai.tables.distance import differs

_DIGITS = 4  # that are shown of an unrounded derived number, unless its whole part has more


def steps(
    structure: Structure, x: Vector, row: Vector, project: Callable[[Matrix], Matrix]
) -> list[Step]:
    """The steps from ``x`` to ``row``, in the order of the columns."""
    fields, changed = structure.fields, differs(x, row)
    numbers: list[int] = np.unique(fields.of[changed]).tolist()
    chosen = [n for n in numbers if not structure.derived[fields.columns[n][0]]]
    leaders = {n: n for n in numbers}
    if len(joint := [n for n in chosen if structure.joint[fields.columns[n][0]]]) > 1:
        leaders |= _moved_along(structure, x, row, joint, project)
    for n in set(numbers) - set(chosen):
        inputs = fields.of[structure.roots[fields.columns[n][0]] & changed]
        # It is shown with the last step that moves it, when all its inputs have been told.
        leaders[n] = max((leaders[m] for m in inputs.tolist()), default=n)

    def step(n: int) -> Step:
        before, after = fields.level(n, x), fields.level(n, row)
        if n not in chosen:
            before, after = _shortened(before, after)
        return {"feature": fields.names[n], "before": before, "after": after}

    result = {n: step(n) for n in numbers if leaders[n] == n}
    for n in numbers:
        if leaders[n] != n:
            result[leaders[n]].setdefault("follows", []).append(step(n))
    return list(result.values())


def _moved_along(
    structure: Structure,
    x: Vector,
    row: Vector,
    chosen: list[int],
    project: Callable[[Matrix], Matrix],
) -> dict[int, int]:
    """For each field, the field whose change alone would bring its change about, or else itself."""
    fields, span = structure.fields, structure.schema.span
    sizes = np.nan_to_num(np.abs(row - x) / span, nan=1.0)
    chosen = sorted(
        chosen, key=lambda n: -sizes[fields.columns[n][0]] if fields.is_number(n) else -2
    )
    alone = project(np.where(np.c_[chosen] == fields.of, row, x))
    before, after = fields.read(chosen, np.array([x, row]))
    forced = fields.read(chosen, alone)
    slack = np.array([STRUCTURE.along * fields.is_number(n) for n in chosen]) * np.abs(
        after - before
    )
    follows = (np.abs(forced - after) <= np.nan_to_num(slack)) & differs(before, forced)
    leaders: dict[int, int] = {}
    for n, brought in zip(chosen, follows, strict=True):
        if leaders.setdefault(n, n) == n:
            for place in np.flatnonzero(brought).tolist():
                leaders.setdefault(chosen[place], n)
    return leaders


def _shortened(before: Value, after: Value) -> tuple[Value, Value]:
    """Unrounded numbers with few digits, but with enough to tell them apart."""
    if all(round(value, _DIGITS) == value for value in (before, after) if isinstance(value, float)):
        return before, after

    def short(value: Value, digits: int) -> Value:
        if not isinstance(value, float):
            return value
        return float(round(value) if abs(value) >= 10**digits else f"{value:.{digits}g}")

    pairs = ((short(before, digits), short(after, digits)) for digits in range(_DIGITS, 15))
    return next((pair for pair in pairs if pair[0] != pair[1]), (before, after))
