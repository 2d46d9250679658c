"""Whether a panel of judges is one population or two camps, after rankimp's judge_clusters.

Any few judges fall into some grouping, so the sharpest division is compared with those of
simulated panels that scatter just as widely around a single ranking.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix
from cbr_xai.consensus.ranks.kemeny import consensus, distances

FEWEST_JUDGES = 4
LEVEL = 0.05
_SCATTERS = 16  # numbers of swaps that are tried
_TRIAL_PANELS = 30
_REFERENCE_PANELS = 199
_ROUNDS = 50
_LOYAL = 0.85  # of the judges must side with their own method


@dataclass(frozen=True)
class Division:
    """The sharpest division of a panel, and how often one population gives one as sharp."""

    second: Mask  # the judges who are not with the first judge
    silhouette: float
    p_value: float
    null_mean: float

    @property
    def sharp(self) -> bool:
        return self.p_value < LEVEL


def divide(rankings: Indices, rng: np.random.Generator) -> Division | None:
    """Test a panel. None if it has too few judges, or they all give the same ranking."""
    judges, width = rankings.shape
    apart = distances(rankings, rankings)
    if judges < FEWEST_JUDGES or not apart.any():
        return None
    second, silhouette = _sharpest(apart)
    scatters = np.unique(np.geomspace(1, 4 * width**2, _SCATTERS).round().astype(int)).tolist()
    trials = _simulate(_TRIAL_PANELS, judges, width, scatters, rng)
    swaps = scatters[int(np.argmin([abs(np.mean(trial) - apart.mean()) for trial in trials]))]
    panels = next(_simulate(_REFERENCE_PANELS, judges, width, [swaps], rng))
    null = np.array([_sharpest(panel)[1] for panel in panels])
    p_value = (1 + np.count_nonzero(null >= silhouette - 1e-12)) / (1 + len(null))
    return Division(second ^ second[0], silhouette, float(p_value), float(null.mean()))


def refine(rankings: Indices, second: Mask) -> Mask:
    """Move each judge to the camp whose consensus is nearer, until none moves."""
    for _ in range(_ROUNDS):
        centres = np.array([consensus(rankings[~second]), consensus(rankings[second])])
        to_first, to_second = distances(centres, rankings)
        moved = np.where(to_first == to_second, second, to_second < to_first)
        if moved.all() or not moved.any() or np.array_equal(moved, second):
            break
        second = moved
    return second ^ second[0]


def follows_methods(second: Mask, methods: Sequence[str]) -> bool:
    """Whether the camps are camps of methods, and not of one method's repeats.

    Two features of equal importance swap places by chance. That alone gives two distinct rankings
    and a perfect silhouette, which the simulated panels seldom have.
    """
    kind = np.unique(methods, return_inverse=True)[1]
    one, other = np.bincount(kind, ~second), np.bincount(kind, second)
    opposed = (one > other).any() and (other > one).any()
    return bool(opposed and np.maximum(one, other).sum() >= _LOYAL * len(second))


def _sharpest(apart: Matrix) -> tuple[Mask, float]:
    """The division around the two most central judges, and its mean silhouette."""
    if not apart.any():
        return np.zeros(len(apart), dtype=bool), 0.0
    costs = np.where(apart > 0, np.minimum(apart[:, None], apart).sum(axis=2), np.inf)
    one, other = divmod(int(costs.argmin()), len(apart))
    second = apart[other] < apart[one]
    together = second[:, None] == second
    size = together.sum(axis=1)
    inside = (apart * together).sum(axis=1) / np.maximum(size - 1, 1)
    outside = (apart * ~together).sum(axis=1) / (len(apart) - size)
    return second, float(((size > 1) * (outside - inside) / np.maximum(inside, outside)).mean())


def _simulate(
    panels: int, judges: int, width: int, stops: list[int], rng: np.random.Generator
) -> Iterator[list[Matrix]]:
    """The distances within panels whose judges each swap random neighbours of one order."""
    orders = np.tile(np.arange(width), panels * judges)
    firsts = np.arange(0, len(orders), width)
    for swap in range(1, stops[-1] + 1):
        left = firsts + rng.integers(width - 1, size=len(firsts))
        orders[left], orders[left + 1] = orders[left + 1], orders[left]
        if swap in stops:
            rankings = orders.reshape(panels, judges, width).argsort(axis=2)
            yield [distances(panel, panel) for panel in rankings]
