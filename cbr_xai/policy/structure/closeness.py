"""Numbers that go closely together, and numbers of which one is never above the other.

Either rule keeps a weighted sum of two or three columns, or of their logarithms, within a band.
"""

import math
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import Passed, clamp, copy_into, kernel
from cbr_xai.policy.cells import Cells, place
from cbr_xai.policy.structure.codes import amount
from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.records import Json
from cbr_xai.tables.distance import differ
from cbr_xai.tables.schema import Schema


def rule_name(rule: Json) -> str:
    first, *others = rule["columns"]
    return f"{first}: {'never above' if rule['low'] is None else 'close to'} {' and '.join(others)}"


class Closeness(Passed):
    """The bands. Each is widened for a row that is already outside it, to just that row.

    A row's *levels* are its amounts, and then their logarithms.
    """

    places: Indices  # three columns for each band; a pair repeats its first, at weight 0
    terms: Indices  # their places among the levels
    weights: Matrix
    log: Mask
    ends: Matrix  # shape (bands, 2)

    def __init__(self, rules: Sequence[Json], schema: Schema) -> None:
        self.names = list(map(rule_name, rules))
        places = [[schema.names.index(name) for name in rule["columns"]] for rule in rules]
        self.places = np.array([(members * 2)[:3] for members in places])
        self.weights = np.array([[*rule["weights"], 0.0][:3] for rule in rules], dtype=float)
        self.log = np.array([rule["log"] for rule in rules])
        self.terms = self.places + len(schema) * self.log[:, None]
        self.ends = np.array([[rule["low"], rule["high"]] for rule in rules], dtype=float)
        self.ends[np.isnan(self.ends[:, 0]), 0] = -np.inf
        self.columns: Mask = np.zeros((len(rules), len(schema)), dtype=bool)
        np.put_along_axis(self.columns, self.places, True, axis=1)

    def broken(self, rows: Matrix, cells: Cells) -> Mask:
        """For each row and band. A missing value breaks nothing."""
        broken = np.zeros((len(rows), len(self.places)), dtype=bool)
        _find_broken(self, cells, rows, *self._room(rows), broken)
        return broken

    def repair(self, rows: Matrix, cells: Cells, faulty: Mask) -> None:
        """Move the column that was asked to change least, just far enough.

        That is the partner while it can move. After that the change itself is cut back.
        The rows that broke a rule are marked as ``faulty``.
        """
        _repair(self, cells, rows, *self._room(rows), np.empty(rows.shape[1]), faulty)

    def _room(self, rows: Matrix) -> tuple[Matrix, Matrix]:
        """For the widened ends, and for the levels of three rows."""
        return np.empty_like(self.ends), np.empty((3, 2 * rows.shape[1]))


def _set_level(cells: Cells, n: int, value: float, levels: Vector) -> None:
    levels[n] = amount(cells.frame.codes, n, value)
    levels[len(cells.x) + n] = math.log(clamp(levels[n], 1e-300, np.inf))


def _widen(bands: Closeness, cells: Cells, own: Vector, ends: Matrix) -> None:
    """Work out the levels of ``x``, and the ends for it."""
    for n in range(len(cells.x)):
        _set_level(cells, n, cells.x[n], own)
    for band in range(len(ends)):
        total = noise = 0.0
        for term in range(3):
            part = bands.weights[band, term] * own[bands.terms[band, term]]
            total, noise = total + part, noise + (0.0 if math.isnan(part) else 1e-12 * abs(part))
        ends[band, 0] = np.fmin(bands.ends[band, 0], total) - noise
        ends[band, 1] = np.fmax(bands.ends[band, 1], total) + noise


def _read_levels(cells: Cells, row: Vector, own: Vector, levels: Vector) -> None:
    width = len(row)
    for n in range(width):
        if row[n] == cells.x[n]:
            levels[n], levels[width + n] = own[n], own[width + n]
        else:
            _set_level(cells, n, row[n], levels)


def _excess(bands: Closeness, band: int, ends: Matrix, levels: Vector) -> float:
    """How far a row's sum lies above the band, or if negative below it."""
    total = 0.0
    for term in range(3):
        total += bands.weights[band, term] * levels[bands.terms[band, term]]
    return 0.0 if math.isnan(total) else total - clamp(total, ends[band, 0], ends[band, 1])


@kernel
def _find_broken(
    bands: Closeness, cells: Cells, rows: Matrix, ends: Matrix, levels: Matrix, broken: Mask
) -> None:
    own, now = levels[0], levels[1]
    _widen(bands, cells, own, ends)
    for r in range(len(rows)):
        _read_levels(cells, rows[r], own, now)
        for band in range(len(ends)):
            broken[r, band] = _excess(bands, band, ends, now) != 0


@kernel
def _repair(
    bands: Closeness,
    cells: Cells,
    rows: Matrix,
    ends: Matrix,
    levels: Matrix,
    after: Vector,
    faulty: Mask,
) -> None:
    own, asked, now = levels[0], levels[1], levels[2]
    _widen(bands, cells, own, ends)
    for r in range(len(rows)):
        row = rows[r]
        _read_levels(cells, row, own, now)
        for turn in range(STRUCTURE.passes):
            broken = False
            for band in range(len(ends)):
                excess = _excess(bands, band, ends, now)
                if excess != 0:
                    if not (broken or turn):
                        copy_into(asked, now)
                        copy_into(after, row)
                    broken = faulty[r] = True
                    _move(bands, cells, band, excess, levels, row, after)
            if not (broken and _take_moves(cells, after, row, now)):
                break


def _take_moves(cells: Cells, after: Vector, row: Vector, levels: Vector) -> bool:
    """Says whether there were any."""
    moved = False
    for n in range(len(row)):
        if differ(row[n], after[n]):
            row[n], moved = after[n], True
            _set_level(cells, n, row[n], levels)
    return moved


def _move(
    bands: Closeness,
    cells: Cells,
    band: int,
    excess: float,
    levels: Matrix,
    row: Vector,
    after: Vector,
) -> None:
    """Move the least used of a band's columns that has room."""
    best, least = -1, np.inf
    for term in range(3):
        n, at, weight = bands.places[band, term], bands.terms[band, term], bands.weights[band, term]
        room = row[n] < cells.high[n] if excess * weight < 0 else row[n] > cells.low[n]
        own, asked, now = levels[0, at], levels[1, at], levels[2, at]
        used = np.fmin((1e3 * abs(asked - own) + abs(now - own)) * abs(weight), 1e300)
        if room and cells.free[n] and weight and used < least:
            best, least = term, used
    if best >= 0:
        n, shift = bands.places[band, best], -excess * (1 - 1e-9) / bands.weights[band, best]
        wanted = row[n] * math.exp(min(shift, 50.0)) if bands.log[band] else row[n] + shift
        placed = place(cells, n, wanted, shift > 0)
        if abs(placed - row[n]) >= abs(after[n] - row[n]):  # the largest move prevails
            after[n] = placed
