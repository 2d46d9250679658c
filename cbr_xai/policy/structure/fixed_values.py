"""Numbers that come in a few fixed values with nothing between, such as terms of 12, 24 or 36."""

import numpy as np

from cbr_xai.policy.structure.parameters import STRUCTURE
from cbr_xai.tables.schema import Schema


def fixed_values(schema: Schema, n: int) -> tuple[float, ...]:
    """A column's common values, if nearly every row has one and no row lies between two of them."""
    if schema.features[n].kind not in ("number", "integer"):
        return ()
    column = schema.rows[:, n]
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    common = counts >= STRUCTURE.common
    if (
        len(values) > STRUCTURE.few_values
        or counts[~common].sum() > STRUCTURE.strays * counts.sum()
    ):
        return ()
    apart = np.diff(values) * schema.ticks[n] > 1.5
    return tuple(values[common].tolist()) if (apart & common[:-1] & common[1:]).any() else ()
