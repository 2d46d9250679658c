"""Small steps that many kernels share."""

from cbr_xai.arrays import Indices, Vector


def lowest_bit(word: int) -> int:
    """The place of the lowest bit that is set. In a kernel, the word's width if none is."""
    return (word & -word).bit_length() - 1


def clamp(value: float, low: float, high: float) -> float:
    """The nearest value in a range; NaN stays NaN."""
    value = low if value < low else value
    return high if value > high else value


def copy_into(target: Vector, source: Vector) -> None:
    """``target[:] = source``, for which numba would allocate."""
    for n in range(len(source)):
        target[n] = source[n]


def rank_in(values: Vector, keys: Indices, count: int, value: float, key: int) -> int:
    """Enter a key in a list of the ``count`` lowest so far, and give the list's new length.

    The list is as long as ``keys`` at most. Among equal values, the earlier entry leads.
    """
    at = count
    if count == len(keys):
        if not (count and value < values[count - 1]):
            return count
        at -= 1
    while at and value < values[at - 1]:
        values[at], keys[at] = values[at - 1], keys[at - 1]
        at -= 1
    values[at], keys[at] = value, key
    return min(count + 1, len(keys))
