"""A number that names a candidate, so that the model is not asked about it twice."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.kernels import kernel
from cbr_xai.tables.distance import differ

_SLOTS, _PROBES = 4096, 6


class Asked:
    """The changes to ``x`` that were asked about. Of very many, some are forgotten."""

    def __init__(self, x: Vector) -> None:
        self._x, self._slots = x, np.zeros(_SLOTS, np.int64)

    def new(self, rows: Matrix) -> Indices:
        """The places of the rows that come for the first time. They are remembered."""
        places = np.empty(len(rows), np.intp)
        return places[: _enter(self._x, self._slots, rows, places)]


def mixed(name: int, word: int) -> int:
    """A name with one more word in it. It has 52 bits, so a float holds it exactly."""
    name = (name + word + 1) * 0x2545F4914F6CDD1D
    return ((name ^ (name >> 31)) * 0x2545F4914F6CDD1D >> 12) & 0xFFFFFFFFFFFFF


def identity_of(x: Vector, row: Vector) -> int:
    name = 1
    for n in range(len(x)):
        if differ(x[n], row[n]):
            bits = int(np.float64(row[n]).view(np.int64))
            name = mixed(mixed(name, n), bits ^ (bits >> 32))
    return name


@kernel
def _enter(x: Vector, slots: Indices, rows: Matrix, places: Indices) -> int:
    count = 0
    for r in range(len(rows)):
        name = identity_of(x, rows[r])
        slot = name % _SLOTS
        for _ in range(_PROBES):
            if slots[slot] != name and slots[slot] != 0:
                slot = (slot + 1) % _SLOTS
        if slots[slot] != name:
            slots[slot], places[count], count = name, r, count + 1
    return count
