"""Selection by retrieval: the neighbours show which few explainers reach the panel's answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, compress

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.cases.case import Case
from cbr_xai.kernels import kernel, rank_in
from cbr_xai.problem.query import Query
from cbr_xai.reasons.ensemble import Reasons
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.reasons.weights import WeightedPanel


@dataclass(frozen=True)
class Subset:
    """A few explainers, and how far their consensus strayed from the panel's on the cases."""

    names: list[str]
    omitted: float  # the weight of the other explainers
    errors: Vector  # by column, the root mean square, as a share of the whole attribution
    relative: float  # the same for the cases' principal reasons, as a part of their size

    def settles(self, reasons: Reasons) -> bool:
        """Whether the other explainers could hardly change this row's principal reasons.

        The error is never taken as less than the explainers' differences on this row suggest, so
        cases that understate it do no harm.
        """
        if reasons.failures or not reasons.weights.all():
            return False
        shares, images = reasons.consensus, bool(reasons.query.problem.images)
        known = np.sqrt((self.errors**2 + (self.relative * shares) ** 2) / 2)
        errors = np.maximum(known, REASONS.least_error * self.omitted * reasons.spread)
        return bool(_settled(shares, errors * reasons.shares.any(axis=0), images, *_room()))


def wanted_explainers(panel: WeightedPanel) -> tuple[str, ...]:
    """The light explainers that have a say in the consensus."""
    return tuple(name for name in panel.light if panel.weights[panel.names.index(name)] > 0)


def complete_cases(names: tuple[str, ...], cases: Sequence[Case]) -> list[Case]:
    """The cases on which all these explainers ran."""
    return [case for case in cases if case.table(names) is not None]


def choose(query: Query, panel: WeightedPanel, cases: Sequence[Case]) -> Subset | None:
    """The subset that is expected to take fewest model rows; None if that is all the explainers.

    Among subsets that are about as cheap, it is the one that best supported the cases' advice.
    """
    names = wanted_explainers(panel)
    places = list(map(panel.names.index, names))
    weights = panel.weights[places] / panel.weights[places].sum()
    subsets = _subsets(tuple(weights.tolist()), tuple(panel.families[places].tolist()))
    if not len(subsets):
        return None
    tables = [table for case in cases if (table := case.table(names))]
    shares, rows = map(np.array, zip(*tables, strict=True))
    rows = rows.mean(axis=0) + REASONS.overhead
    whole, kept = weights @ shares, subsets @ weights
    joined = (subsets * weights / kept[:, None]) @ shares  # case, subset, column
    errors, (relative, settled) = np.zeros(joined.shape[1:]), np.zeros((2, len(subsets)))
    images, room = bool(query.problem.images), np.empty(len(query.x))
    _judge(whole, joined, images, *_room(), room, errors, relative, settled)
    cost = subsets @ rows + (1 - settled / (len(cases) + 1)) * (~subsets @ rows)
    cheap = (cost <= REASONS.as_cheap * cost.min()).nonzero()[0]
    best = cheap[
        _support(query, cases, joined[:, cheap]).round(9).argmax() if len(cheap) > 1 else 0
    ]
    chosen = list(compress(names, subsets[best].tolist()))
    return Subset(chosen, float(1 - kept[best]), errors[best], float(relative[best]))


@kernel
def _judge(
    whole: Matrix,
    joined: Matrix,
    images: bool,
    top: Vector,
    places: Indices,
    room: Vector,
    errors: Matrix,
    relative: Vector,
    settled: Vector,
) -> None:
    """For each subset: its two errors on the cases, and how many of them it would have settled."""
    cases, subsets, width = joined.shape
    sizes = 1e-12
    for c in range(cases):
        least = _least_principal(whole[c], top, places)
        for n in range(width):
            leading = whole[c, n] >= least
            sizes += leading * whole[c, n] ** 2
            for s in range(subsets):
                errors[s, n] += (joined[c, s, n] - whole[c, n]) ** 2
                relative[s] += leading * (joined[c, s, n] - whole[c, n]) ** 2
    for s in range(subsets):
        relative[s] = math.sqrt(relative[s] / sizes)
        for n in range(width):
            errors[s, n] = math.sqrt(errors[s, n] / cases)
        for c in range(cases):
            for n in range(width):
                room[n] = errors[s, n] * (joined[c, s, n] != 0)
            settled[s] += _settled(joined[c, s], room, images, top, places)


def _least_principal(shares: Vector, top: Vector, places: Indices) -> float:
    """The share in the last place that could be a principal reason's."""
    count = 0
    for n in range(len(shares)):
        count = rank_in(top, places, count, -shares[n], n)
    return float(-top[count - 1])


def _room() -> tuple[Vector, Indices]:
    return np.empty(REASONS.principal), np.empty(REASONS.principal, np.intp)


@kernel
def _settled(shares: Vector, errors: Vector, images: bool, top: Vector, places: Indices) -> int:
    """Whether the principal reasons lead the rest by more than the errors."""
    faint = -np.inf if images else 0.0
    for n in range(len(shares) if images else 0):
        faint = max(faint, shares[n])
    faint *= REASONS.faint_region
    least, count, lowest, highest = _least_principal(shares, top, places), 0, np.inf, 0.0
    for n in range(len(shares)):
        share, margin = shares[n] - faint, REASONS.errors * errors[n] / math.sqrt(2)
        if shares[n] >= least and share > 0:
            count, lowest = count + 1, min(lowest, share - margin)
        else:
            highest = max(highest, share + margin)
    complete = count >= min(REASONS.principal, len(shares))
    return int((complete or highest <= 0) and lowest > highest)


def _support(query: Query, cases: Sequence[Case], joined: Matrix) -> Vector:
    """Each subset's mean support for the cases' own first options."""
    changed = np.array([case.changed for case in cases])
    gains = np.maximum(joined, 0.0) * query.limits.free
    most = np.sort(gains)[:, :, ::-1].cumsum(axis=2)[np.arange(len(cases)), :, changed.sum(1) - 1]
    support: Vector = (np.einsum("csd,cd->cs", gains, changed) / (most + 1e-12)).mean(axis=0)
    return support


@cache
def _subsets(weights: tuple[float, ...], families: tuple[int, ...]) -> Mask:
    """The heaviest explainer with one to three others, of two families at least, but never all."""
    first, *others = np.argsort(np.negative(weights), kind="stable")[: REASONS.largest_panel]
    subsets = [
        np.isin(np.arange(len(weights)), (first, *some))
        for size in range(1, min(4, len(weights) - 1))
        for some in combinations(others, size)
        if any(families[n] != families[first] for n in some)
    ]
    return np.array(subsets, dtype=bool).reshape(-1, len(weights))
