"""Whether the reasons given for a prediction are the features that the advice changes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Mask, Vector
from cbr_xai.metrics.checks import flags, numbers


def support(
    attribution: ArrayLike, changed: ArrayLike, mutable: ArrayLike | None = None
) -> float | Vector:
    """Positive attribution on the k changed features, over the most on any k mutable ones.

    It is 0 when there is none to be had. A change to an immutable feature earns nothing.
    ``changed`` is one mask, or one per counterfactual.
    """
    values = numbers(attribution, "attribution", ("d",))
    d = len(values)
    masks = flags(changed, "changed", (d,), ("n", d), empty=True)
    free = np.ones(d, dtype=bool) if mutable is None else flags(mutable, "mutable", (d,))
    shares = supporter(values, free)(masks)
    return float(shares) if masks.ndim == 1 else shares


def supporter(attribution: Vector, mutable: Mask) -> Callable[[Mask], Vector]:
    """``support`` for arrays that need no checking. With several attributions, a line for each."""
    gains = np.maximum(attribution, 0.0) * mutable
    most = np.sort(gains)[..., ::-1].cumsum(axis=-1)
    most[most <= 0] = 1.0
    # With no change the index wraps round, and 0 is 0 of any total.
    return lambda masks: np.minimum(gains @ masks.T / most[..., masks.sum(axis=-1) - 1], 1.0)
