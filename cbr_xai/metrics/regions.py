"""How far two maps of an image agree: pixel by pixel, region by region, and by chance."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Mask, Matrix, Vector
from cbr_xai.metrics.agreement import cosine, feature_agreement, normalise, rank_correlation
from cbr_xai.metrics.checks import flags, numbers, whole_number

Masks: TypeAlias = Mapping[str, ArrayLike] | Sequence[ArrayLike]
Scores: TypeAlias = dict[str, float | None]
_TOP = 0.25  # of the pixels or regions, for feature agreement


def pool_map(values: ArrayLike, masks: Masks) -> Vector:
    """Each region's mean magnitude, as shares that sum to 1. An empty region gets 0.

    Sums would favour large regions. The map is resized to the masks, and its channels are added.
    """
    regions = _stacked(masks)
    return _pooled(_magnitudes(values, regions, "values"), regions)


def compare_maps(
    a: ArrayLike, b: ArrayLike, masks: Masks, draws: int = 20, seed: int = 0
) -> dict[str, Scores]:
    """Cosine, rank correlation and feature agreement at "pixel", "region" and "random" level.

    Pooling alone raises agreement, so "random" is the mean over ``draws`` random shifts of the
    masks, which keep their sizes and shapes. Pixels in no mask are one more region.
    """
    regions = _stacked(masks)
    regions = np.concatenate([regions, ~regions.any(axis=0, keepdims=True)])
    regions = regions[regions.any(axis=(1, 2))]
    first, second = _magnitudes(a, regions, "a"), _magnitudes(b, regions, "b")

    def pooled(among: Mask) -> Scores:
        return _scores(_pooled(first, among), _pooled(second, among))

    shifts = np.random.default_rng(seed).integers(
        first.shape, size=(whole_number(draws, "draws"), 2)
    )
    chance = [pooled(np.roll(regions, shift, axis=(1, 2))) for shift in shifts]
    defined = {name: [v for one in chance if (v := one[name]) is not None] for name in chance[0]}
    return {
        "pixel": _scores(first.ravel(), second.ravel()),
        "region": pooled(regions),
        "random": {name: sum(own) / len(own) if own else None for name, own in defined.items()},
    }


def _scores(a: Vector, b: Vector) -> Scores:
    return {
        "cosine": cosine(a, b),
        "rank_correlation": rank_correlation(a, b),
        "feature_agreement": feature_agreement(a, b, int(np.ceil(_TOP * len(a)))),
    }


def _stacked(masks: Masks) -> Mask:
    listed: Any = list(masks.values()) if isinstance(masks, Mapping) else masks
    return flags(listed, "masks", ("r", "h", "w"))


def _magnitudes(values: ArrayLike, regions: Mask, name: str) -> Matrix:
    from cbr_xai.images.form import resized

    array = numbers(values, name, ("h", "w"), ("h", "w", "c"))
    size = regions.shape[1], regions.shape[2]
    return resized(np.abs(array.sum(axis=2) if array.ndim == 3 else array), size)


def _pooled(magnitudes: Matrix, regions: Mask) -> Vector:
    return normalise([magnitudes[inside].mean() if inside.any() else 0.0 for inside in regions])
