"""Columns that are a formula of others, exactly but for their rounding."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.policy.formula import Columns, Formula, quoted
from cbr_xai.policy.structure.candidates import Candidates, summands
from cbr_xai.policy.structure.lineage import Lineage
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column, enough_evidence, significant, standardised
from cbr_xai.records import Json

_DIGITS = 12  # the most in a constant
_CLEAR = 4.0  # standard errors from zero, for a term to stay in a sum


def learn_formulas(
    columns: Sequence[Column], flags: Sequence[Column], lineage: Lineage
) -> Iterator[Json]:
    """``columns`` are numbers, the rawest first. ``flags`` may be factors in a product."""
    if len(columns) < 2:
        return
    candidates, values = Candidates(columns, flags), {c.name: c.values for c in (*columns, *flags)}
    needed = enough_evidence(10 * len(values) ** 4)
    waiting = [n for n in reversed(range(len(columns))) if columns[n].distinct > 2]
    # Months = years * 12 is better than years = months / 12, which needs fractions.
    for whole_only in (True, False):
        targets, waiting = waiting, []
        for n in targets:
            target = columns[n]
            usable = np.arange(len(columns)) != n
            for m, column in enumerate(columns):
                if column.name in lineage.inputs:
                    usable[m] = lineage.allows(target.name, [column.name])
            if not (formula := _best(candidates.of(n, usable), target, values, needed)):
                continue
            if whole_only and target.decimals == 0 and not _stays_whole(formula, values):
                waiting.append(n)
            else:
                lineage.add(target.name, formula.inputs)
                yield {"field": target.name, "kind": "formula", "formula": formula.text}


def learn_counts(
    columns: Sequence[Column], flags: Sequence[Column], lineage: Lineage
) -> Iterator[Json]:
    """Whole numbers that add up ``flags``, such as the number of products held."""
    counts = [c for c in columns if c.decimals == 0 and 2 < c.distinct <= STRUCTURE.varied]
    flags = flags[: STRUCTURE.pair_columns]
    if not counts or len(flags) < 2:
        return
    values = {column.name: column.values for column in (*flags, *counts)}
    unit = standardised(np.array([v[: STRUCTURE.probe_rows] for v in values.values()]))
    gram, needed = unit @ unit.T, enough_evidence(10 * len(values) ** 4)
    for n, target in enumerate(counts, len(flags)):
        chosen = summands(gram, n, np.arange(len(values)) < len(flags))
        terms = [quoted(flags[m].name) for m in chosen]
        formula = _best(iter([terms]), target, values, needed)
        if formula and lineage.allows(target.name, formula.inputs):
            lineage.add(target.name, formula.inputs)
            yield {"field": target.name, "kind": "formula", "formula": formula.text}


def _best(
    candidates: Iterator[list[str]], target: Column, values: Columns, needed: float
) -> Formula | None:
    """The first formula that holds, or a more exact or shorter one with the same inputs.

    For large numbers a fitted multiple of log(x) passes for log1p(x), for example.
    """
    found: list[Formula] = []
    for terms in candidates:
        inputs = set(Formula(terms[0]).inputs if found and len(terms) == 1 else ())
        if found and len(inputs) != len(found[0].inputs):
            break
        if not found or inputs == set(found[0].inputs):
            formulas = map(Formula, _fitted(terms, target, values))
            holding = (f for f in formulas if _holds(f, target, values, needed))
            found += [f for f in islice(holding, 1) if not _is_banding(f, target, values)]

    def flaws(formula: Formula) -> tuple[bool, int]:
        exact = np.isclose(formula(values), target.values, rtol=1e-13, atol=0)
        return bool(exact.sum() < target.present.sum() / 2), len(formula.text)

    return min(found, key=flaws, default=None)


def tolerance(values: Vector, decimals: int | None) -> Vector:
    """How far a formula's result may be from the values that were stored for it."""
    rounding = 0.0 if decimals is None else 0.5 * 10.0**-decimals
    size = np.abs(values)
    typical = np.median(size[: STRUCTURE.probe_rows]) if len(size) else 0.0
    return np.asarray(rounding + STRUCTURE.precision * (size + typical))


def _holds(formula: Formula, target: Column, values: Columns, needed: float) -> bool:
    """The chance of a match is how often the result matches the next row's value."""
    results = formula(values)
    known = target.present & np.isfinite(results)
    results, stored = results[known], target.values[known]
    if len(stored) < max(STRUCTURE.common, np.count_nonzero(target.present) / 2):
        return False
    allowed = tolerance(stored, target.decimals)
    misses = np.count_nonzero(np.abs(results - stored) > allowed)
    chance = max(int(np.sum(np.abs(np.roll(results, 1) - stored) <= allowed)), 1) / len(stored)
    free_rows = len(stored) - misses - len(formula.inputs) - 1
    few = misses <= STRUCTURE.exceptions * (1 - chance) * len(stored)
    return bool(few and -math.log(chance) * free_rows > needed)


def _is_banding(formula: Formula, target: Column, values: Columns) -> bool:
    """A rounded line fits a few bands of equal width, but may misplace their edges."""
    if len(formula.inputs) > 1 or target.distinct > STRUCTURE.varied:
        return False
    return len(np.unique(values[formula.inputs[0]])) > 2 * target.distinct


def _stays_whole(formula: Formula, values: Columns) -> bool:
    results = formula({name: values[name][:100] + 1 for name in formula.inputs})
    results = results[np.isfinite(results)]
    return bool(np.allclose(results, results.round(), rtol=1e-12))


def _fitted(terms: list[str], target: Column, values: Columns) -> Iterator[str]:
    """The terms with fitted weights, in the spellings with the shortest constants first."""
    if not terms:
        return
    formulas = [Formula(term) for term in terms]
    probe = {n: values[n][: STRUCTURE.probe_rows] for f in formulas for n in f.inputs}
    parts = np.column_stack([formula(probe) for formula in formulas])
    stored = target.values[: STRUCTURE.probe_rows]
    known = (np.abs(parts) < 1e150).all(axis=1) & ~np.isnan(stored)
    parts, stored = parts[known], stored[known]
    if len(stored) < STRUCTURE.common + len(terms) - 1:
        return
    allowed = tolerance(stored, target.decimals)
    if len(terms) == 1:
        low, high = target.tally[0][[0, -1]]
        floored, ceiled = (parts[:, 0] < low - allowed).any(), (parts[:, 0] > high + allowed).any()
        capped = (floored or ceiled) and max(target.tally[1][[0, -1]]) > 1
        if capped and np.all(np.abs(parts[:, 0].clip(low, high) - stored) <= allowed):
            text = f"max({terms[0]}, {low:.12g})" if floored else terms[0]
            yield f"min({text}, {high:.12g})" if ceiled else text
    weights, errors = _regression(np.column_stack([parts, np.ones(len(parts))]), stored)
    if np.mean(np.abs(errors) <= 2 * allowed) < 0.95:
        return
    kept = _needed_terms(parts, stored, allowed)
    parts, terms = parts[:, kept], [terms[n] for n in kept]
    shifts = [0.0, 0.5] if target.decimals == 0 else [0.0]
    for shift in shifts:  # a result that was cut to a whole number is on average 0.5 short
        weights = _regression(parts, stored + shift)[0]
        for text in _spellings(terms, parts, weights, stored + shift, allowed, constant=False):
            yield f"floor({text})" if shift else text
    weights = _regression(np.column_stack([parts, np.ones(len(parts))]), stored)[0][:-1]
    yield from _spellings(terms, parts, weights, stored, allowed, constant=True)


def _regression(parts: Matrix, stored: Vector) -> tuple[Vector, Vector]:
    """Least squares, fitted again without the rows that fit worst. Gives weights and errors."""
    size = np.abs(parts).max(axis=0).clip(1e-300)
    scaled, kept = parts / size, np.arange(len(stored))
    for _ in range(3):
        weights = np.linalg.lstsq(scaled[kept], stored[kept], rcond=None)[0]
        errors = stored - scaled @ weights
        count = len(stored) - int(2 * STRUCTURE.exceptions * len(stored))
        kept = np.argpartition(np.abs(errors), count - 1)[:count]
    return weights / size, errors


def _needed_terms(parts: Matrix, stored: Vector, allowed: Vector) -> list[int]:
    """Backward elimination of the terms whose weight is within the rounding of zero."""
    kept = list(range(parts.shape[1]))
    noise = np.sqrt(np.mean(allowed**2) / 3)
    while len(kept) > 1:
        centred = parts[:, kept] - parts[:, kept].mean(axis=0)
        weights = _regression(np.column_stack([centred, np.ones(len(parts))]), stored)[0][:-1]
        spread = np.linalg.norm(np.linalg.pinv(centred), axis=1).clip(1e-300) * noise
        clarity = np.abs(weights) / spread
        if clarity.min() > _CLEAR:
            break
        del kept[int(clarity.argmin())]
    return kept


def _spellings(
    terms: list[str],
    parts: Matrix,
    weights: Vector,
    stored: Vector,
    allowed: Vector,
    constant: bool,
) -> Iterator[str]:
    """The few shortest roundings of the weights, or of their inverses, that still fit."""
    if not np.all(np.abs(weights) > 1e-300):
        return
    found = 0
    for digits, divide in ((d, flag) for d in range(1, _DIGITS) for flag in (False, True)):
        short = np.array([significant(1 / w if divide else w, digits) for w in weights])
        errors = stored - parts @ (1 / short if divide else short)
        middle = float(np.quantile(errors, [0.01, 0.99]).mean()) if constant else 0.0
        for offset in dict.fromkeys(significant(middle, n) for n in range(1, digits + 4)):
            if np.mean(np.abs(errors - offset) > allowed) <= STRUCTURE.exceptions:
                yield _text(terms, short, divide, offset)
                found += 1
                break
        if found == 8:
            return


def _text(terms: list[str], weights: Vector, divide: bool, offset: float) -> str:
    text = ""
    if offset > 0 and (weights < 0).all():  # 2024 - year
        text, offset = f"{offset:.15g}", 0.0
    for term, weight in sorted(zip(terms, weights, strict=True), key=lambda pair: pair[1] < 0):
        size = f"{abs(weight):.12g}"
        scaled = term if size == "1" else f"{term} / {size}" if divide else f"{size} * {term}"
        text += f" {'-' if weight < 0 else '+'} {scaled}"
    if offset:
        text += f" {'-' if offset < 0 else '+'} {abs(offset):.15g}"
    return text.removeprefix(" + ").strip()
