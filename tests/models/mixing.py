"""Rows that a model has not seen, for comparing a fast path with it."""

import numpy as np


def mixed_rows(schema, size, random, fixed):
    """New mixes of values, and midpoints, which is where trees put their thresholds.

    The ``fixed`` columns get no midpoints.
    """
    one, other = (
        random.permuted(schema.rows[random.integers(len(schema.rows), size=size)], axis=0)
        for _ in range(2)
    )
    return np.where(fixed | (random.random(one.shape) < 0.5), one, (one + other) / 2)
