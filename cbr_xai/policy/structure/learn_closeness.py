"""Finds numbers that go closely together, and numbers of which one is never above the other.

Either rule keeps a weighted sum of two or three columns, or of their logarithms, within a band.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, enough_evidence, significant, standardised
from cbr_xai.records import Json

_FIRST_ROWS = 64  # which show most pairs to be out of order
_SLACK = 0.05  # by so much the screening may underrate a correlation, where values are missing


def learn_closeness(columns: Sequence[Column]) -> list[Json]:
    columns = [column for column in columns if column.distinct > 3]
    if len(columns) < 2:
        return []
    plain = np.array([column.values for column in columns])
    positive = np.sum(plain > 0, axis=1) >= STRUCTURE.positive * np.sum(~np.isnan(plain), axis=1)
    logs = np.log(np.where((plain > 0) & positive[:, None], plain, np.nan))
    found: dict[frozenset[int], tuple[float, Json]] = {}
    for log, series in ((False, plain), (True, logs)):
        unit = standardised(series[:, : 5 * STRUCTURE.probe_rows])
        correlations = unit @ unit.T
        for members in [*_pairs(correlations), *_triples(correlations)]:
            needed = enough_evidence(2 * len(columns) ** len(members))
            fit, band = _band(series[list(members)], needed)
            if fit > found.get(frozenset(members), (0.0,))[0]:
                names = [columns[n].name for n in members]
                found[frozenset(members)] = fit, {"columns": names, "log": log, **band}
    rules = [found[members][1] for members in sorted(found, key=sorted)]
    return rules + list(_orders(columns, plain))


def _pairs(correlations: Matrix) -> list[tuple[int, ...]]:
    size = np.abs(correlations - np.diag(np.diag(correlations)))
    best = np.argsort(-size, axis=1, kind="stable")[:, : STRUCTURE.partners].tolist()
    pairs = {(max(a, b), min(a, b)) for a, partners in enumerate(best) for b in partners}
    return sorted(pair for pair in pairs if size[pair] > STRUCTURE.close_pair - _SLACK)


def _triples(correlations: Matrix) -> Iterator[tuple[int, ...]]:
    """Each column with its closest partner, and the column that best explains what is left."""
    seen = set()
    for target, row in reversed(list(enumerate(correlations))):
        others = np.where(np.arange(len(row)) == target, 0.0, row)
        first = int(np.abs(others).argmax())
        spare = 1 - correlations[first] ** 2
        gains = (row - row[first] * correlations[first]) ** 2 / spare.clip(1e-6)
        gains[[target, first]] = 0
        second, left = int(gains.argmax()), 1 - row[first] ** 2
        members = frozenset((target, first, second))
        if (
            gains[second] > (1 - STRUCTURE.tighter) * left
            and len(members) == 3
            and members not in seen
        ):
            seen.add(members)
            yield target, first, second


def _band(series: Matrix, needed: float) -> tuple[float, Json]:
    """How well the first series is fitted by the others (0 if too loosely), and the band."""
    series = series[:, ~np.isnan(series).any(axis=0)]
    rows, pair = series.shape[1], len(series) == 2
    if rows < STRUCTURE.common or not np.ptp(series, axis=1).all():
        return 0.0, {}
    centred = series - series.mean(axis=1, keepdims=True)
    slopes = np.linalg.lstsq(centred[1:].T, centred[0], rcond=None)[0]
    compared = np.array([series[0], slopes @ series[1:]])
    ranked = pd.DataFrame(compared.T).rank().to_numpy().T
    fit, ranks = (float(np.prod(standardised(s), axis=0).sum()) for s in (compared, ranked))
    least = STRUCTURE.close_pair if pair else STRUCTURE.close_triple
    # A correlation r of n independent rows has a chance of about (1 - r ** 2) ** ((n - 3) / 2).
    evidence = -(rows - len(series) - 2) / 2 * math.log(max(1 - min(fit, ranks) ** 2, 1e-3))
    if fit < least or ranks < STRUCTURE.close_ranks or evidence < needed:
        return 0.0, {}
    slopes = slopes / fit if pair else slopes  # so that neither of a pair is the one explained
    weights = [1.0, *(significant(-slope, 6) for slope in slopes)]
    low, high = np.quantile(weights @ series, [STRUCTURE.trimmed, 1 - STRUCTURE.trimmed])
    digits = 3 - math.floor(math.log10(max(high - low, 1e-12)))
    band = {"low": round(float(low), digits), "high": round(float(high), digits)}
    return fit, {"weights": weights, **band}


def _orders(columns: Sequence[Column], series: Matrix) -> Iterator[Json]:
    """Pairs that are in order but for a few slips, though they would often cross by chance."""
    probe = series[:, : STRUCTURE.probe_rows]
    needed = enough_evidence(len(columns) ** 2)
    below = np.zeros((len(columns), len(columns)), dtype=bool)
    for a, values in enumerate(probe):
        early = np.count_nonzero(values[:_FIRST_ROWS] > probe[:, :_FIRST_ROWS], axis=1)
        others = np.flatnonzero(early <= 2 * STRUCTURE.trimmed * len(values))
        crossing = np.mean(np.roll(values, 1) > probe[others], axis=1) >= STRUCTURE.crossings
        ordered = np.mean(values > probe[others], axis=1) <= 2 * STRUCTURE.trimmed
        for b in others[crossing & ordered].tolist():
            first, second = series[[a, b]][:, columns[a].present & columns[b].present]
            if a == b or not len(first):
                continue
            seen = np.count_nonzero(first > second)
            expected = float(np.searchsorted(np.sort(second), first).mean())
            if seen <= min(STRUCTURE.trimmed * len(first), STRUCTURE.slips * expected):
                # Chernoff's bound on the chance of so few crossings.
                evidence = expected - seen - (seen and seen * math.log(expected / seen))
                below[a, b] = evidence > needed
    implied = below.astype(np.float32) @ below.astype(np.float32) > 0
    for a, b in np.argwhere(below & ~implied).tolist():
        names = [columns[a].name, columns[b].name]
        yield {"columns": names, "log": False, "weights": [1.0, -1.0], "low": None, "high": 0.0}
