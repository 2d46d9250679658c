"""Fields that one other field decides: bands of a number, a lookup, or a monotone curve.

A lookup or curve is stored by name only, and read from the reference rows when it is needed.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import kernel
from cbr_xai.policy.structure.lineage import Lineage
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, enough_evidence
from cbr_xai.records import Json


def learn_mappings(fields: Sequence[Column], lineage: Lineage) -> Iterator[Json]:
    """``fields`` come rawest first. Categories are tried as sources before numbers are."""
    if len(fields) < 2:
        return
    possible, needed = _screen(fields), enough_evidence(3 * len(fields) ** 2)
    for from_categories in (True, False):
        for target, sources in reversed(list(zip(fields, possible.T, strict=True))):
            for source in (fields[n] for n in np.flatnonzero(sources).tolist()):
                if (source.labels is not None) != from_categories:
                    continue
                if lineage.allows(target.name, [source.name]) and (
                    rule := _mapping(source, target, needed)
                ):
                    lineage.add(target.name, [source.name])
                    yield {"field": target.name, "from": source.name, **rule}


def _screen(fields: Sequence[Column]) -> Mask:
    """Whether each field (rows) might decide each other (columns), judged on a few rows."""
    probe = np.array([field.values[: STRUCTURE.probe_rows] for field in fields])
    by_chance = np.count_nonzero(np.abs(np.diff(probe)) > 0, axis=1)
    levels = np.array([field.distinct for field in fields])
    few = np.maximum(by_chance / 3, levels.clip(max=STRUCTURE.bands) + 1)
    possible = np.zeros((len(fields), len(fields)), dtype=bool)
    for n, source in enumerate(fields):
        order = np.argsort(probe[n], kind="stable")[: np.count_nonzero(~np.isnan(probe[n]))]
        _follow(probe, n, order, few if source.labels is None else few + np.inf, possible[n])
    np.fill_diagonal(possible, False)
    return possible


@kernel
def _follow(probe: Matrix, source: int, order: Indices, few: Vector, possible: Mask) -> None:
    """Mark the fields that stay where the source does, and that go one way or seldom change."""
    for target in range(len(probe)):
        rises = falls = 0
        possible[target] = True
        for at in range(1, len(order)):
            step = probe[target, order[at]] - probe[target, order[at - 1]]
            tied = probe[source, order[at]] == probe[source, order[at - 1]]
            rises, falls = rises + (step > 0), falls + (step < 0)
            if (tied and abs(step) > 0) or (rises + falls > few[target] and min(rises, falls)):
                possible[target] = False
                break


def _mapping(source: Column, target: Column, needed: float) -> Json | None:
    both = source.present & target.present
    if np.count_nonzero(both) < max(STRUCTURE.common, np.count_nonzero(target.present) / 2):
        return None
    order = np.argsort(source.values[both], kind="stable")
    inputs, results = source.values[both][order], target.values[both][order]
    tied, steps = np.diff(inputs) == 0, np.diff(results)
    _, level, counts = np.unique(results, return_inverse=True, return_counts=True)
    if len(counts) < 2 or steps[tied].any():
        return None
    surprise = -np.log(counts / len(results))[level]  # of each row's value, were it independent
    if source.labels is not None:
        evident = surprise[1:][tied].sum() > needed
        return {"kind": "lookup"} if evident and not _is_service(source, target) else None
    starts = np.flatnonzero(np.append(True, steps != 0))
    sizes = np.diff(starts, append=len(results))
    if len(starts) <= min(STRUCTURE.bands, len(results) / STRUCTURE.band_rows):
        evidence = surprise.sum() - len(starts) * math.log(len(results) * len(counts))
        tidy = len(starts) == len(counts) or sizes.min() >= STRUCTURE.band_rows
        if evidence > needed and tidy and not _is_plan(target, inputs, starts):
            return {"kind": "bands", "bands": list(_bands(source, target, inputs, results, starts))}
        return None
    monotone = target.labels is None and (steps.min() >= 0 or steps.max() <= 0)
    return {"kind": "curve"} if monotone and math.lgamma(len(counts) + 1) > needed else None


def _is_service(source: Column, target: Column) -> bool:
    """An add-on with a level such as "no phone" decides the service, which is still a choice."""
    coarser = target.labels is not None and target.distinct < source.distinct
    return (
        coarser
        and target.position < source.position
        and source.tally[1].min() >= STRUCTURE.well_seen
    )


def _is_plan(target: Column, inputs: Vector, starts: Indices) -> bool:
    """A count that is 0 just for those without a plan decides the plan, which is still a choice."""
    in_words = target.labels is not None and isinstance(target.labels[0], str)
    well_seen = STRUCTURE.well_seen <= starts[-1] <= len(inputs) - STRUCTURE.well_seen
    return bool(in_words and len(starts) == 2 and well_seen and not inputs[: int(starts[1])].any())


def _bands(
    source: Column, target: Column, inputs: Vector, results: Vector, starts: Indices
) -> Iterator[list[object]]:
    """Each band as [low, high, value]. Between two bands the value is not known."""
    span = inputs[-1] - inputs[0]
    for start, end in zip(starts, [*starts[1:], len(inputs)], strict=True):
        low, high = float(inputs[int(start)]), float(inputs[int(end) - 1])
        if source.distinct > STRUCTURE.bands:
            low, high = _coarse(low, span, up=True), _coarse(high, span, up=False)
        ends = [None if start == 0 else low, None if end == len(inputs) else high]
        if end - start > 1 and (None in ends or low <= high):
            yield [*ends, target.label(results[int(start)])]


def _coarse(value: float, span: float, up: bool) -> float:
    digits = STRUCTURE.edge_digits - 1 - math.floor(math.log10(min(abs(value), span) or 1))
    count = round(value * 10.0**digits, 4)
    return round((math.ceil(count) if up else math.floor(count)) / 10.0**digits, digits)
