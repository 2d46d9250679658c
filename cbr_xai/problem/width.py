"""Wide rows. Trying each of d features once takes d rows of d values, so repeats must be few."""

WIDE = 100  # features
_CELLS = 60_000


def rows_together(width: int, most: int) -> int:
    """How many rows may be worked on at once. Each one's memory grows as its width squared."""
    return min(most, max(1, _CELLS // width**2))
