"""Codes for the values that a 64-bit float cannot hold: huge integers and fine times."""

import math
import threading
from collections.abc import Callable

from cbr_xai.records import Value

_ADDING = threading.Lock()  # threads share a schema, and must not give two values one code


class ExactCodes:
    """Each value is coded as the nearest float that is still free, and remembered under it.

    Methods can then do arithmetic on the codes, while the model is handed the value itself.
    """

    def __init__(self) -> None:
        self.values: dict[float, Value] = {}
        self._codes: dict[Value, float] = {}
        self._last: dict[float, float] = {}  # where the search from a float ended before

    def code(
        self, value: Value, nearest: float, reserved: Callable[[float], bool] | None = None
    ) -> float:
        """``reserved`` tells the codes that already stand for a value without being remembered."""
        if value not in self._codes:
            with _ADDING:
                code = self._last.get(nearest, nearest)
                while code in self.values or (reserved and reserved(code)):
                    # Steps near zero are far finer than any that a method could tell apart.
                    code += math.ulp(max(abs(code), 1.0))
                self.values[code], self._last[nearest] = value, code
                self._codes.setdefault(value, code)
        return self._codes[value]
