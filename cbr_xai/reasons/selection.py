"""Selection by retrieval: the neighbours show which few explainers reach the panel's answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.cases.case import Case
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
        shares = reasons.consensus
        known = np.sqrt((self.errors**2 + (self.relative * shares) ** 2) / 2)
        errors = np.maximum(known, REASONS.least_error * self.omitted * reasons.spread)
        return bool(_settled(reasons.query, shares, errors * reasons.shares.any(axis=0)))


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
    squares = (joined - whole[:, None]) ** 2
    errors = np.sqrt(squares.mean(axis=0))
    leading = whole >= np.sort(whole)[:, -min(REASONS.principal, whole.shape[1]), None]
    sizes = (whole[leading] ** 2).sum() + 1e-12
    relative = np.sqrt(np.einsum("csd,cd->s", squares, leading) / sizes)
    unsettled = 1 - _settled(query, joined, errors * (joined != 0)).sum(axis=0) / (len(cases) + 1)
    cost = subsets @ rows + unsettled * (~subsets @ rows)
    cheap = np.flatnonzero(cost <= REASONS.as_cheap * cost.min())
    best = cheap[_support(query, cases, joined[:, cheap]).round(9).argmax()]
    chosen = [name for name, member in zip(names, subsets[best], strict=True) if member]
    return Subset(chosen, float(1 - kept[best]), errors[best], float(relative[best]))


def _settled(query: Query, shares: Matrix, errors: Matrix) -> Mask:
    """Along the last axis: whether the principal reasons lead the rest by more than the errors."""
    count = min(REASONS.principal, shares.shape[-1])
    if query.problem.images:
        shares = shares - REASONS.faint_region * shares.max(axis=-1, keepdims=True)
    principal = (shares >= np.sort(shares)[..., -count, None]) & (shares > 0)
    margin = REASONS.errors * errors / np.sqrt(2)
    lowest = np.where(principal, shares - margin, np.inf).min(axis=-1)
    highest = np.where(principal, 0.0, shares + margin).max(axis=-1, initial=0.0)
    settled: Mask = np.where(principal.sum(axis=-1) < count, highest <= 0, True) & (
        lowest > highest
    )
    return settled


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
