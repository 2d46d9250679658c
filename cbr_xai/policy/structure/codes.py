"""Codes for "unknown", such as -999: numbers in a column that are not amounts."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import Passed
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.policy.structure.table import Column
from cbr_xai.tables.schema import Schema

_USUAL = re.compile(r"-?(9+\.?9*[6-9]|8{3,}|7{3,})")
_SMALL = (-1, -2, -3, -7, -8, -9)  # codes in a column that has no other negative values
_MOST = 3  # at either end of a column


def learn_codes(column: Column) -> list[float]:
    """The values at either end that stand apart from the rest. Zero is always an amount."""
    values, counts = column.tally
    codes: list[float] = []
    for _ in range(2):
        sizes = range(min(_MOST, len(values) - 2), 0, -1)
        size = next((size for size in sizes if _stand_apart(values, counts, size)), 0)
        codes += values[:size].tolist()
        values, counts = values[size:][::-1], counts[size:][::-1]
    return sorted(codes)


def _stand_apart(values: Vector, counts: Vector, size: int) -> bool:
    """Whether the first ``size`` values are codes."""
    codes, rest = values[:size], values[size:]
    if 0 in codes:
        return False
    gap = abs(rest[0] - codes[-1]) / abs(rest[-1] - rest[0])
    rows, varied = counts[:size].sum(), len(rest) > STRUCTURE.few_values
    only_negatives = codes.max() < 0 <= rest.min()
    if all(_USUAL.fullmatch(f"{code:.12g}") for code in codes):
        far = gap > STRUCTURE.code_gap * (1 if rows > size else 10)
        return bool(far or (only_negatives and rows > size))
    shared = counts[:size].min() >= max(STRUCTURE.common, STRUCTURE.spike_share * counts.sum())
    if only_negatives and varied and np.isin(codes, _SMALL).all() and rows >= STRUCTURE.common:
        nearest = np.median(counts[size : size + 3])
        return bool(codes.max() < -3 or rows > 3 * nearest or rest[0] > 1)
    return bool(shared and varied and gap > STRUCTURE.spike_gap)


class Codes(Passed):
    """The codes of each column, by its position."""

    table: Matrix

    def __init__(self, codes: Mapping[int, Sequence[float]], width: int) -> None:
        self._codes, self.columns = codes, sorted(codes)
        self.table = np.full((max(map(len, codes.values()), default=0), width), np.nan)
        for n, values in codes.items():
            self.table[: len(values), n] = values

    def of(self, columns: Indices) -> "Codes":
        """The codes for rows that consist of just these columns."""
        places = enumerate(columns.tolist())
        return Codes({m: self._codes[n] for m, n in places if n in self._codes}, len(columns))

    def find(self, rows: Matrix) -> Mask:
        """Which cells hold a code."""
        found = np.zeros(rows.shape, dtype=bool)
        for codes in self.table:
            found |= rows == codes
        return found

    def blanked(self, rows: Matrix) -> Matrix:
        """Rows with their codes as missing values."""
        return np.where(self.find(rows), np.nan, rows) if self.columns else rows


def amount(codes: Codes, column: int, value: float) -> float:
    """A cell's value, or NaN if it is a code."""
    for n in range(len(codes.table)):
        if value == codes.table[n, column]:
            return np.nan
    return value


class Amounts(Schema):
    """A schema whose rows, ranges and precision leave out the codes."""

    def __init__(self, schema: Schema, codes: Codes) -> None:
        vars(self).update(vars(schema))
        vars(self).pop("held", None)
        if not (places := codes.columns):
            return
        self.rows = codes.blanked(schema.rows)
        names = [self.names[n] for n in places]
        rows = [dict(zip(names, row, strict=True)) for row in self.rows[:, places].tolist()]
        part = Schema([self.columns[n] for n in places], rows)
        for key in ("low", "high", "span", "ticks"):
            setattr(self, key, getattr(schema, key).copy())
            getattr(self, key)[places] = getattr(part, key)
