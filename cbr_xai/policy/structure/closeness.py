"""Numbers that go closely together, and numbers of which one is never above the other.

Either rule keeps a weighted sum of two or three columns, or of their logarithms, within a band.
"""

import math
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import Passed, clamp, kernel
from cbr_xai.policy.cells import Cells, place
from cbr_xai.policy.structure.codes import amount
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records import Json
from cbr_xai.tables.schema import Schema


def rule_name(rule: Json) -> str:
    first, *others = rule["columns"]
    return f"{first}: {'never above' if rule['low'] is None else 'close to'} {' and '.join(others)}"


class Closeness(Passed):
    """The bands. Each is widened for a row that is already outside it, to just that row."""

    places: Indices  # three columns for each band; a pair repeats its first, at weight 0
    weights: Matrix
    log: Mask
    ends: Matrix  # shape (bands, 2)

    def __init__(self, rules: Sequence[Json], schema: Schema) -> None:
        self.names = list(map(rule_name, rules))
        places = [[schema.names.index(name) for name in rule["columns"]] for rule in rules]
        self.places = np.array([(members * 2)[:3] for members in places])
        self.weights = np.array([[*rule["weights"], 0.0][:3] for rule in rules], dtype=float)
        self.log = np.array([rule["log"] for rule in rules])
        self.ends = np.array([[rule["low"], rule["high"]] for rule in rules], dtype=float)
        self.ends[np.isnan(self.ends[:, 0]), 0] = -np.inf
        self.columns: Mask = np.zeros((len(rules), len(schema)), dtype=bool)
        np.put_along_axis(self.columns, self.places, True, axis=1)

    def broken(self, rows: Matrix, cells: Cells) -> Mask:
        """For each row and band. A missing value breaks nothing."""
        broken = np.zeros((len(rows), len(self.places)), dtype=bool)
        _find_broken(self, cells, rows, broken)
        return broken

    def repair(self, rows: Matrix, cells: Cells, faulty: Mask) -> None:
        """Move the column that was asked to change least, just far enough.

        That is the partner while it can move. After that the change itself is cut back.
        The rows that broke a rule are marked as ``faulty``.
        """
        _repair(self, cells, rows.copy(), rows, np.empty(rows.shape[1]), faulty)


def _level(bands: Closeness, cells: Cells, band: int, term: int, row: Vector) -> float:
    """One of a band's columns, or its logarithm."""
    n = bands.places[band, term]
    value = amount(cells.frame.codes, n, row[n])
    return math.log(clamp(value, 1e-300, np.inf)) if bands.log[band] else value


def _excess(bands: Closeness, cells: Cells, band: int, row: Vector) -> float:
    """How far a row's sum lies above the band, or if negative below it."""
    changed = False
    for n in bands.places[band]:
        changed = changed or row[n] != cells.x[n]
    if not changed:
        return 0.0
    total = own = noise = 0.0
    for term in range(3):
        total += bands.weights[band, term] * _level(bands, cells, band, term, row)
        part = bands.weights[band, term] * _level(bands, cells, band, term, cells.x)
        own, noise = own + part, noise + (0.0 if math.isnan(part) else 1e-12 * abs(part))
    low, high = np.fmin(bands.ends[band, 0], own) - noise, np.fmax(bands.ends[band, 1], own) + noise
    return 0.0 if math.isnan(total) else total - clamp(total, low, high)


@kernel
def _find_broken(bands: Closeness, cells: Cells, rows: Matrix, broken: Mask) -> None:
    for r in range(len(rows)):
        for band in range(len(bands.places)):
            broken[r, band] = _excess(bands, cells, band, rows[r]) != 0


@kernel
def _repair(
    bands: Closeness, cells: Cells, asked: Matrix, rows: Matrix, before: Vector, faulty: Mask
) -> None:
    for r in range(len(rows)):
        for _ in range(STRUCTURE.passes):
            for n in range(len(before)):
                before[n] = rows[r, n]
            moved = False
            for band in range(len(bands.places)):
                excess = _excess(bands, cells, band, before)
                if excess != 0:
                    faulty[r] = True
                    moved |= _move(bands, cells, band, excess, asked[r], before, rows[r])
            if not moved:
                break


def _move(
    bands: Closeness,
    cells: Cells,
    band: int,
    excess: float,
    asked: Vector,
    before: Vector,
    row: Vector,
) -> bool:
    """Move the least used of a band's columns that has room. Says whether it went anywhere."""
    best, least = -1, np.inf
    for term in range(3):
        n, weight = bands.places[band, term], bands.weights[band, term]
        room = before[n] < cells.high[n] if excess * weight < 0 else before[n] > cells.low[n]
        own = _level(bands, cells, band, term, cells.x)
        used = 1e3 * abs(_level(bands, cells, band, term, asked) - own)
        used += abs(_level(bands, cells, band, term, before) - own)
        used = np.fmin(used * abs(weight), 1e300)
        if room and cells.free[n] and weight and used < least:
            best, least = term, used
    if best < 0:
        return False
    n, shift = bands.places[band, best], -excess * (1 - 1e-9) / bands.weights[band, best]
    wanted = before[n] * math.exp(min(shift, 50.0)) if bands.log[band] else before[n] + shift
    placed = place(cells, n, wanted, shift > 0)
    if abs(placed - before[n]) >= abs(row[n] - before[n]):  # the largest move prevails
        row[n] = placed
    return bool(placed != before[n])
