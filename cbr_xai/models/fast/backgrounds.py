"""What is worked out once for a background, since every row is compared with the same few."""

from collections.abc import Callable
from typing import Generic, TypeVar

from cbr_xai.arrays import Matrix

T = TypeVar("T")
_KEPT = 8


class Backgrounds(Generic[T]):
    def __init__(self) -> None:
        self._known: dict[bytes, T] = {}

    def of(self, rows: Matrix, make: Callable[[Matrix], T]) -> T:
        if (found := self._known.get(key := rows.tobytes())) is None:
            if len(self._known) >= _KEPT:
                self._known.clear()
            found = self._known[key] = make(rows)
        return found
