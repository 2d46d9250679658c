"""Checks that a model is fit to be explained."""

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.errors import ModelError
from cbr_xai.models.wrapper import ModelWrapper

_ROWS = 64
_NOISE = 1e-4  # float32 sums differ by about a millionth from one batch to another


def check_deterministic(wrapper: ModelWrapper, rows: Matrix) -> None:
    """Refuse a model whose answer for a row varies by chance or with the rows around it."""
    rows = rows[:_ROWS]
    first = wrapper.direct(rows)
    known = np.abs(first[np.isfinite(first)])
    size = 1.0 if wrapper.predictor.labels else known.max(initial=0.0)
    everyone = np.arange(len(rows))
    for chosen in (everyone, everyone[::-2], everyone[:1]):
        again = wrapper.direct(rows[chosen])
        unlike = ~np.isclose(again, first[chosen], rtol=0, atol=_NOISE * size, equal_nan=True)
        if unlike.any():
            cause = (
                "Switch off whatever is random when it predicts, such as dropout or sampling."
                if chosen is everyone
                else "Its answer must not depend on the other rows in the call: fit scalers and "
                "encoders once, beforehand, and keep the rows in their order."
            )
            raise ModelError(
                f"the model gave different answers for one row ({first[chosen][unlike][0]:.6g}, "
                f"then {again[unlike][0]:.6g}), so no explanation of it would hold. {cause}"
            )
