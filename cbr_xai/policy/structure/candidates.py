"""Formulas that a column might follow, screened by correlation on a few rows.

A candidate is a list of terms. ``formulas.py`` fits their weights and tests them on every row.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix
from cbr_xai.policy.formula import Formula, quoted
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, standardised

_SINGLE = ("{a}", "log({a})", "log1p({a})", "log10({a})", "log10({a} + 1)", "sqrt({a})")
_POWERS = ("{a} ** 2", "{a} ** 3", "1 / {a}", "exp({a})", "abs({a})")
_LOG_RATIO = "log({a} / {b})"
_PAIRS = ("{a} * {b}", "{a} / {b}", "{a} / ({b} + 1)", "{a} / {b} ** 2", _LOG_RATIO)
_INNER = ("{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} / {b}")
# A formula around an inner pair, and the same solved for that pair.
_OUTER = {"({p}) / {c}": "{t} * {c}", "({p}) * {c}": "{t} / {c}", "{c} / ({p})": "{c} / {t}"}
_KEPT = 3  # candidates of each form for one column
_LIKELY = 0.7  # a true formula may correlate so little if its gaps were filled in
_CAPPED = 0.3  # and a column with its own copy, whose long tail was capped
_SAME = 0.97  # any other function of one column correlates at least so much, even when rounded
_PAIR_CELLS = 20_000  # rows times columns, for the search among pairs
_LEAST_GAIN = 0.02  # of what is left of a column's variance, for a term to join a sum

_Found = dict[int, list[tuple[tuple[int, ...], str]]]  # a column's candidates: inputs and term


class Candidates:
    """For each of the ``columns``, the formulas that fit it best, fewest inputs first.

    The ``flags`` are columns of 0 and 1 that are tried only as factors.
    """

    def __init__(self, columns: Sequence[Column], flags: Sequence[Column]) -> None:
        self._names = [quoted(column.name) for column in columns]
        self._series: Matrix = np.array([c.values[: STRUCTURE.probe_rows] for c in columns])
        unit = standardised(self._series)
        self._gram = unit @ unit.T
        self._singles: _Found = defaultdict(list)
        self._pairs: _Found = defaultdict(list)
        self._triples: _Found = defaultdict(list)
        self._find_singles(unit)
        related = np.abs(self._gram - np.diag(np.diag(self._gram))).max(axis=1)
        self._find_pairs(np.sort(np.argsort(-related, kind="stable")[: STRUCTURE.pair_columns]))
        self._find_interactions(unit, flags)
        if len(columns) <= STRUCTURE.triple_columns:
            self._find_triples()

    def of(self, target: int, usable: Mask) -> Iterator[list[str]]:
        """Among equally simple formulas, those of earlier columns come first."""
        for found in (self._singles, self._pairs, None, self._triples):
            if found is None:
                yield [self._names[n] for n in summands(self._gram, target, usable)]
                continue
            for inputs, term in sorted(found[target], key=lambda entry: max(entry[0])):
                if usable[list(inputs)].all():
                    yield [term]

    def _find_singles(self, unit: Matrix) -> None:
        for form in (*_SINGLE, *_POWERS):
            fit = np.abs(standardised(_function(form)(a=self._series)) @ unit.T)
            np.fill_diagonal(fit, 0)
            for a, target in _best(fit, _CAPPED if form == "{a}" else _SAME):
                self._singles[target].append(((a,), form.format(a=self._names[a])))

    def _find_pairs(self, among: Indices) -> None:
        series = self._series[among, : _PAIR_CELLS // len(among)]
        own, targets = np.arange(len(among))[:, None], standardised(series)
        for form in _PAIRS:
            fit, partner = _best_partners(series, form, targets, own)
            for a, target in _best(fit, _LIKELY):
                pair = int(among[a]), int(among[partner[a, target]])
                # A ratio whose long tail was capped correlates only with its logarithm.
                for spelling in (form, "{a} / {b}") if form == _LOG_RATIO else (form,):
                    term = spelling.format(a=self._names[pair[0]], b=self._names[pair[1]])
                    if (pair, term) not in (found := self._pairs[int(among[target])]):
                        found.append((pair, term))

    def _find_interactions(self, unit: Matrix, flags: Sequence[Column]) -> None:
        for flag in flags[: STRUCTURE.pair_columns]:
            fit = standardised(self._series * flag.values[: STRUCTURE.probe_rows]) @ unit.T
            np.fill_diagonal(fit, 0)
            for a, target in _best(np.abs(fit), 0.999):
                self._pairs[target].append(((a,), f"{self._names[a]} * {quoted(flag.name)}"))

    def _find_triples(self) -> None:
        series, count = self._series[:, :128], len(self._series)
        own = np.repeat(np.arange(count), count)[:, None]
        for outer, solved in _OUTER.items():
            wanted = _function(solved)(t=series[:, None], c=series[None])
            targets = standardised(wanted.reshape(count**2, -1))
            targets[:: count + 1] = 0
            for inner in _INNER:
                fit, partner = _best_partners(series, inner, targets, own)
                by_target = fit.reshape(count, count, count).transpose(0, 2, 1).reshape(-1, count)
                for place, target in _best(by_target, 0.99):
                    a, c = divmod(place, count)
                    b = int(partner[a, target * count + c])
                    pair = inner.format(a=self._names[a], b=self._names[b])
                    self._triples[target].append(
                        ((a, b, c), outer.format(p=pair, c=self._names[c]))
                    )


def summands(gram: Matrix, target: int, usable: Mask) -> list[int]:
    """Forward selection: each step takes the column that explains most of what is left.

    ``gram`` holds the correlations of the columns.
    """
    chosen = []
    shared, left = gram[target].copy(), gram.diagonal().copy()
    basis = np.zeros((STRUCTURE.terms, len(gram)))
    for step in range(STRUCTURE.terms):
        gains = np.where(usable & (left > 1e-10), shared**2 / left.clip(1e-10), 0.0)
        best = int((gains * (1 - 1e-12 * np.arange(len(gains)))).argmax())
        if left[target] < 1e-13 or gains[best] <= _LEAST_GAIN * left[target]:
            break
        basis[step] = (gram[best] - basis[:, best] @ basis) / np.sqrt(left[best])
        shared -= basis[step, target] * basis[step]
        left -= basis[step] ** 2
        chosen.append(best)
    return sorted(chosen) if len(chosen) > 1 and left[target] < 1 - _LIKELY**2 else []


def _function(form: str) -> Callable[..., Matrix]:
    formula = Formula(form.replace("{", "").replace("}", ""))
    return lambda **columns: formula(columns)


def _best_partners(
    series: Matrix, form: str, targets: Matrix, own: Indices
) -> tuple[Matrix, Indices]:
    """For each column a and each target: the best correlation over columns b, and that b.

    ``own`` is the column that each target was made from, which may be neither a nor b.
    """
    compute, places = _function(form), np.arange(len(targets))
    fit = np.zeros((len(series), len(targets)))
    partner = np.zeros(fit.shape, dtype=np.intp)
    for a, first in enumerate(series):
        each = np.abs(targets @ standardised(compute(a=first, b=series)).T)
        each[:, a] = each[places, own[:, 0]] = 0
        partner[a] = each.argmax(axis=1)
        fit[a] = each[places, partner[a]] * (own[:, 0] != a)
    return fit, partner


def _best(fit: Matrix, least: float) -> Iterator[tuple[int, int]]:
    """The row and column of each column's few largest values."""
    columns = np.flatnonzero((fit > least).any(axis=0))
    for rows in np.argsort(-fit[:, columns].round(12), axis=0, kind="stable")[:_KEPT]:
        kept = fit[rows, columns] > least
        yield from zip(rows[kept].tolist(), columns[kept].tolist(), strict=True)
