"""Whether the reasons given for a prediction are the features that the advice changes."""

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.metrics.checks import flags, numbers
from cbr_xai.problem.arrays import Vector


def support(
    attribution: ArrayLike, changed: ArrayLike, mutable: ArrayLike | None = None
) -> float | Vector:
    """Positive attribution on the k changed features, over the most on any k mutable ones.

    It is 0 when there is none to be had. A change to an immutable feature earns nothing.
    ``changed`` is one mask, or one per counterfactual.
    """
    gains = np.maximum(numbers(attribution, "attribution", ("d",)), 0.0)
    d = len(gains)
    masks = flags(changed, "changed", (d,), ("n", d), empty=True)
    if mutable is not None:
        gains *= flags(mutable, "mutable", (d,))
    most = np.sort(gains)[::-1].cumsum()[masks.sum(axis=-1) - 1]  # no change earns 0 of any total
    shares: Vector = np.minimum(masks @ gains / np.where(most > 0, most, 1.0), 1.0)
    return float(shares) if masks.ndim == 1 else shares
