"""A model without column names takes the table's columns as they come. Is that its own order?"""

from itertools import combinations, islice

import numpy as np
import pandas as pd

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.errors import InputError
from cbr_xai.models.predictor import Predictor
from cbr_xai.models.signs import standard_errors

_ROWS, _PAIRS = 200, 120
_CLEAR = 5.0  # standard errors; there are many orders to be better by chance
_BETTER = 0.7  # the error must also fall to this share of itself, and of a constant's


def check_order(predictor: Predictor, frame: pd.DataFrame, ideal: Matrix) -> None:
    """Refuse the table if the model fits its target far better with the columns in another order.

    ``ideal`` holds the outputs that a perfect model would give, and NaN where those are unknown.
    """
    known = np.flatnonzero(np.isfinite(ideal).all(axis=1))
    known = known[:: max(1, len(known) // _ROWS)][:_ROWS]
    if not len(known) or any(dtype.kind not in "biuf" for dtype in frame.dtypes):
        return
    rows, ideal = frame.iloc[known].to_numpy(dtype=float, na_value=np.nan), ideal[known]
    names = [str(name) for name in frame.columns]
    own = list(range(len(names)))
    orders = [own, own[::-1], sorted(own, key=names.__getitem__)]
    for a, b in islice(combinations(own, 2), _PAIRS):
        orders.append([{a: b, b: a}.get(n, n) for n in own])
    table = pd.DataFrame(np.vstack([rows[:, order] for order in orders]), columns=frame.columns)
    try:
        outputs = np.reshape(predictor.predict(table), (len(orders), *ideal.shape))
    except Exception:  # it refuses one column's values in another, and so any mix-up
        return
    errors: Vector = np.nan_to_num(((outputs - ideal) ** 2).sum(axis=2), nan=np.inf)
    best = int(errors.mean(axis=1).argmin())
    far_better = errors[best].mean() < _BETTER * min(errors[0].mean(), ideal.var(axis=0).sum())
    if far_better and standard_errors(errors[0] - errors[best]) > _CLEAR:
        raise InputError(
            "the model has no column names, and fits the target far better with the table's "
            f"columns in another order, such as {', '.join(names[n] for n in orders[best])}. "
            "Put them in the order that it was trained on."
        )
