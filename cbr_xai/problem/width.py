"""Wide rows. Trying each of d features once takes d rows of d values, so repeats must be few."""

WIDE = 100  # features


def repeats(usual: int, width: int, least: int) -> int:
    """How often to go through all the features: ``usual`` times, or fewer for a wide row."""
    return max(least, min(usual, usual * WIDE // width))
