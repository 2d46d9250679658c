"""A cell of any library's type as the plain value that a record holds."""

import datetime as dt
import math
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.errors import RowError
from cbr_xai.records import Value

MISSING_SPELLINGS = frozenset({"", "?", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "nat"})
HUGE = 2**53  # from here on, a 64-bit float cannot tell one whole number from the next
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def check_text(text: str, where: str) -> None:
    """Databases and Arrow refuse these characters, which would cost the rows around this one."""
    if found := _NOT_TEXT.search(text):
        raise RowError(f"{where} holds U+{ord(found[0]):04X}, which is not text. Remove it.")


def plain(value: Any) -> Value:
    """A cell as a JSON value: numpy scalars unwrapped, every kind of missing as None."""
    if type(value) in (str, int, bool):
        return value
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, np.float32 | np.float16):
        value = float(str(value))
    elif isinstance(value, np.datetime64):
        return plain(pd.Timestamp(value))
    elif isinstance(value, Decimal):
        huge = value.is_finite() and HUGE <= abs(value) < 2**64 and value == int(value)
        value = int(value) if huge else float(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, dt.datetime):
        if value.tzinfo is not None:
            value = value.astimezone(dt.UTC).replace(tzinfo=None)
        return str(value.isoformat().removesuffix("T00:00:00"))
    return value if isinstance(value, str | int) else str(value)
