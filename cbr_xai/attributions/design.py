"""Fixed designs: evenly spread numbers that take the place of random draws.

They are the same for every row and every seed, so two rows that are alike get alike values.
"""

import zlib
from functools import lru_cache

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.problem.query import Query


def design(query: Query, purpose: str, count: int) -> Matrix:
    """Numbers between 0 and 1, shape (count, players). A field's do not depend on who else plays.

    Each column covers the range evenly, and every second row is 1 less the row before it.
    """
    return _design(purpose, count, len(query.problem.rules.field_names))[:, query.players.fields]


@lru_cache(maxsize=64)
def _design(purpose: str, count: int, width: int) -> Matrix:
    rng, half = np.random.default_rng(zlib.crc32(purpose.encode())), (count + 1) // 2
    lower = (rng.random((half, width)).argsort(axis=0) + rng.random((half, width))) / (2 * half)
    first = np.where(rng.random((half, width)) < 0.5, lower, 1 - lower)
    return np.stack([first, 1 - first], axis=1).reshape(-1, width)[:count]
