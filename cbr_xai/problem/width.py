"""Wide rows. Trying each of d features once takes d rows of d values, so repeats must be few."""

WIDE = 100  # features
