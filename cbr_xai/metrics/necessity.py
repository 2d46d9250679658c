"""Test an attribution's top features by asking a counterfactual generator to use or avoid them."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.metrics.checks import cells, flags, whole_number
from cbr_xai.metrics.counterfactuals import changed_features

# (x, which features may change, how many are wanted) -> the valid counterfactuals found
Generate: TypeAlias = Callable[[Vector, Mask, int], ArrayLike]


def necessity(generate: Generate, queries: ArrayLike, features: ArrayLike, count: int = 4) -> float:
    """The share of requested counterfactuals found when only ``features`` may change."""
    return _found(generate, *_questions(queries, features), count)


def sufficiency(
    generate: Generate, queries: ArrayLike, features: ArrayLike, count: int = 4
) -> float:
    """The share of requested counterfactuals lost when ``features`` are held fixed."""
    rows, masks = _questions(queries, features)
    freely = _found(generate, rows, np.ones_like(masks), count)
    return freely - _found(generate, rows, ~masks, count)


def _questions(queries: ArrayLike, features: ArrayLike) -> tuple[Matrix, Mask]:
    rows = cells(queries, "queries", ("n", "d"))
    masks = flags(features, "features", rows.shape[1:], rows.shape)
    return rows, np.broadcast_to(masks, rows.shape)


def _found(generate: Generate, queries: Matrix, mutable: Mask, count: int) -> float:
    """Repeats, and rows that change nothing or something forbidden, are not counted."""
    count, total = whole_number(count, "count"), 0
    for x, free in zip(queries, mutable, strict=True):
        if not free.any():
            continue
        offered = generate(x.copy(), free.copy(), count)
        rows = cells(offered, "the result of generate", ("n", len(x)), empty=True)
        changed = changed_features(rows, x)
        allowed = rows[changed.any(axis=1) & ~changed[:, ~free].any(axis=1)]
        total += min(count, len(np.unique(np.nan_to_num(allowed, nan=np.inf), axis=0)))
    return total / (count * len(queries))
