"""Recomputing the derived fields of changed rows."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import clamp, kernel
from cbr_xai.policy.cells import Cells, place
from cbr_xai.policy.fields import Fields
from cbr_xai.policy.formula import Formula
from cbr_xai.policy.structure.codes import Codes, amount
from cbr_xai.policy.structure.formulas import tolerance
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import decimals_of
from cbr_xai.tables.distance import differ


class Derivation:
    """How the field ``target`` follows from the fields ``inputs``."""

    words: str  # the rule, for a person to read

    def __init__(self, target: int, inputs: Sequence[int], fields: Fields) -> None:
        self.target, self.inputs, self.fields = target, list(inputs), fields
        self.name = f"{fields.names[target]}: derived"
        self.columns: Indices = fields.columns[target]
        self.sources: Indices = np.concatenate([fields.columns[n] for n in inputs])

    def compute(self, inputs: Matrix, x: Vector) -> Vector:
        """The field's values for rows that were changed from ``x``; NaN where it has none.

        ``inputs`` has a line for each of the ``sources``.
        """
        raise NotImplementedError

    def apply(self, rows: Matrix, x: Vector) -> None:
        """Recompute the field in the rows whose inputs changed."""
        places, inputs = np.empty(len(rows), np.intp), np.empty((len(self.sources), len(rows)))
        if count := _changed_in(self.sources, x, rows, places, inputs):
            self.fields.write(self.target, rows, places[:count], self.compute(inputs[:, :count], x))

    def _known_pairs(self) -> tuple[Vector, Vector]:
        """Each value of the one input in the reference rows, in order, and its result."""
        pairs = self.fields.read([*self.inputs, self.target], self.fields.schema.rows)
        pairs = pairs[~np.isnan(pairs).any(axis=1)]
        values, first = np.unique(pairs[:, 0], return_index=True)
        return values, pairs[first, 1]


@kernel
def _changed_in(columns: Indices, x: Vector, rows: Matrix, places: Indices, cells: Matrix) -> int:
    """List the rows that differ from ``x`` in some of the columns, and their cells in those."""
    count = 0
    for r in range(len(rows)):
        changed = False
        for i in range(len(columns)):
            cells[i, count] = rows[r, columns[i]]
            changed |= differ(x[columns[i]], cells[i, count])
        places[count] = r
        count += changed
    return count


class ByFormula(Derivation):
    """The result is rounded as the reference rows are, unless they hold it unrounded."""

    def __init__(
        self, formula: Formula, places: Sequence[int], fields: Fields, codes: Codes
    ) -> None:
        """``places`` has the column of the result, then that of each of the formula's inputs."""
        target, *inputs = fields.of[places].tolist()
        super().__init__(target, list(dict.fromkeys(inputs)), fields)
        self.sources = np.array(places[1:])
        features = [fields.schema.features[n] for n in self.sources]
        self._flags = {n: f.code(True) for n, f in enumerate(features) if f.kind == "category"}
        self.words, self._formula, self._codes = formula.text, formula, codes.of(self.sources)
        schema, column = fields.schema, self.columns[0]
        results, stored = self._raw(schema.rows[:, self.sources].T), schema.rows[:, column]
        known = np.isfinite(results) & ~np.isnan(stored)
        results, stored = results[known], stored[known]
        self._decimals = decimals_of(stored) if len(stored) else None
        errors = np.abs(results - stored)
        self.misses = float(np.sum(errors > 2 * tolerance(stored, self._decimals))) / max(
            len(stored), 1
        )
        whole_type = schema.features[column].dtype.lower().startswith(("int", "uint"))
        if not whole_type and np.sum(errors > 1e-12 * np.abs(stored)) <= self.misses * len(stored):
            self._decimals = None

    def _raw(self, inputs: Matrix) -> Vector:
        values = list(inputs)
        for n, true in self._flags.items():
            values[n] = np.where(np.isnan(values[n]), np.nan, values[n] == true)
        return self._formula(dict(zip(self._formula.inputs, values, strict=True)))

    def contradicts(self, x: Vector) -> bool:
        """Whether a row's own value is plainly not the result of its inputs, all being known."""
        own = x[self.columns]
        gap = abs(self._raw(x[self.sources, None])[0] - own[0])
        if not STRUCTURE.contradiction * abs(own[0]) < gap < np.inf:
            return False
        unknown = np.isnan(self._codes.blanked(x[None, self.sources])).any()
        return not unknown and bool(gap > 2 * tolerance(own, self._decimals)[0])

    def compute(self, inputs: Matrix, x: Vector) -> Vector:
        results, unknown = self._raw(inputs), np.empty(inputs.shape[1], dtype=bool)
        results = results + 0.0 if self._decimals is None else results.round(self._decimals) + 0.0
        # A value that was filled in for want of an input stays, while that input is unknown.
        if _tidy(self._codes, inputs, results, unknown):
            own = x[self.columns]
            if not abs(self._raw(x[self.sources, None]) - own) <= tolerance(own, self._decimals):
                results[unknown] = own[0]
        return results


@kernel
def _tidy(codes: Codes, inputs: Matrix, results: Vector, unknown: Mask) -> int:
    """Make infinite results missing. Mark and count those with an unknown input."""
    count = 0
    for r in range(len(results)):
        results[r], unknown[r] = results[r] if math.isfinite(results[r]) else np.nan, False
        for i in range(len(inputs)):
            unknown[r] |= math.isnan(amount(codes, i, inputs[i, r]))
        count += unknown[r]
    return count


class ByBands(Derivation):
    def __init__(
        self, target: int, source: int, bands: Sequence[list[object]], fields: Fields
    ) -> None:
        super().__init__(target, [source], fields)
        self.words = f"bands of {fields.names[source]}"
        ends = np.array([band[:2] for band in bands], dtype=float).reshape(-1, 2)
        # Empty bands at both infinities put every number between two bands or in one.
        self._low = np.r_[-np.inf, np.nan_to_num(ends[:, 0], nan=-1e308), np.inf]
        self._high = np.r_[-np.inf, np.nan_to_num(ends[:, 1], nan=1e308), np.inf]
        self._values = np.r_[np.nan, [fields.code(target, band[2]) for band in bands], np.nan]

    def compute(self, inputs: Matrix, x: Vector) -> Vector:
        band = self._low.searchsorted(inputs[0], "right") - 1
        return np.where(inputs[0] <= self._high[band], self._values[band], np.nan)

    def enter(self, rows: Matrix, cells: Cells, moved: Mask) -> None:
        """Carry each number between two bands on to the edge of the next, and mark its row."""
        _enter(self._low, self._high, cells, self.sources[0], rows, moved)


@kernel
def _enter(low: Vector, high: Vector, cells: Cells, n: int, rows: Matrix, moved: Mask) -> None:
    own = cells.x[n]
    for r in range(len(rows) if cells.free[n] else 0):
        value, band = rows[r, n], 0
        while value != own and band < len(low) - 2 and low[band + 1] <= value:
            band += 1
        if value != own and value > high[band]:
            edge = clamp(high[band] if value < own else low[band + 1], cells.low[n], cells.high[n])
            rows[r, n], moved[r] = place(cells, n, edge, edge > own), True


class ByLookup(Derivation):
    def __init__(self, target: int, source: int, fields: Fields) -> None:
        super().__init__(target, [source], fields)
        self.words = f"set by {fields.names[source]}"
        keys, values = self._known_pairs()
        self._keys, self._values = np.append(keys, np.nan), np.append(values, np.nan)

    def compute(self, inputs: Matrix, x: Vector) -> Vector:
        rows = np.empty((inputs.shape[1], len(x)))
        rows[:, self.sources] = inputs.T
        keys = self.fields.read(self.inputs, rows)[:, 0]
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, self._values[places], np.nan)


class ByCurve(Derivation):
    """A monotone function with no known formula, interpolated between the reference rows."""

    def __init__(self, target: int, source: int, fields: Fields) -> None:
        super().__init__(target, [source], fields)
        self.words = f"a monotone function of {fields.names[source]}"

    @cached_property
    def _curve(self) -> Callable[[Vector], Vector]:
        from scipy.interpolate import PchipInterpolator

        inputs, results = self._known_pairs()
        if len(inputs) < 2:
            return lambda values: np.full(len(values), np.nan)
        curve, decimals = (
            PchipInterpolator(inputs, results, extrapolate=False),
            decimals_of(results),
        )
        return lambda values: curve(values).round(15 if decimals is None else decimals)

    def compute(self, inputs: Matrix, x: Vector) -> Vector:
        return self._curve(inputs[0])


def root_columns(rules: Sequence[Derivation], width: int) -> Mask:
    """For each column, the columns that move it: itself, or those that it is derived from.

    ``rules`` must come after those of their inputs.
    """
    roots = np.eye(width, dtype=bool)
    for rule in rules:
        roots[rule.columns] = roots[rule.sources].any(axis=0)
    return roots
