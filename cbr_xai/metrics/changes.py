"""Measures on which features counterfactuals change, after Brughmans et al. and Smyth and Keane.

Each takes boolean masks. A method that changed nothing has failed, and is left out.
"""

from numpy.typing import ArrayLike

from cbr_xai.arrays import Mask
from cbr_xai.metrics.checks import flags


def relative_feature_exclusion(changed: ArrayLike) -> float | None:
    """Of the features that some method changes, the share that choosing another would hide."""
    masks = _successes(changed)
    return 1 - float(masks.all(axis=0).sum() / masks.any(axis=0).sum()) if len(masks) else None


def relative_feature_span(changed: ArrayLike) -> float | None:
    """The share of all features that at least one counterfactual changes."""
    masks = _successes(changed)
    return float(masks.any(axis=0).mean()) if len(masks) else None


feature_diversity = relative_feature_span  # Smyth and Keane's name, for one method's results


def jaccard(a: ArrayLike, b: ArrayLike) -> float | None:
    """Of the features that either changes, the share that both change."""
    first, second = _pair(a, b)
    return _share(first, second, first & second, (first | second).sum())


def feature_disagreement(a: ArrayLike, b: ArrayLike) -> float | None:
    """Of the features that ``a`` changes, the share that ``b`` leaves alone."""
    first, second = _pair(a, b)
    return _share(first, second, first & ~second, first.sum())


def scaled_l0(a: ArrayLike, b: ArrayLike) -> float | None:
    """The share of all features that exactly one of the two changes."""
    first, second = _pair(a, b)
    return _share(first, second, first ^ second, len(first))


def _successes(changed: ArrayLike) -> Mask:
    masks = flags(changed, "changed", ("n", "d"), empty=True)
    return masks[masks.any(axis=1)]


def _pair(a: ArrayLike, b: ArrayLike) -> tuple[Mask, Mask]:
    first = flags(a, "a", ("d",))
    return first, flags(b, "b", first.shape)


def _share(first: Mask, second: Mask, part: Mask, total: int) -> float | None:
    return float(part.sum() / total) if first.any() and second.any() else None
