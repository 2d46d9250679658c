"""How sure a consensus is: the ranks that a feature takes when the judges are drawn again."""

import numpy as np

from cbr_xai.arrays import Indices, Vector
from cbr_xai.consensus.ranks.kemeny import consensus

TOP = 3
_REPLICATES = (40, 500)  # the more features, the fewer
_WORK = 10_000  # features times replicates


def confidence_sets(rankings: Indices, rng: np.random.Generator) -> tuple[Indices, Indices, Vector]:
    """Each feature's 2.5% and 97.5% rank, and how often it is among the first ``TOP``."""
    judges, width = rankings.shape
    distinct, kind = np.unique(rankings, axis=0, return_inverse=True)
    count = int(np.clip(_WORK // width, *_REPLICATES))
    drawn = np.sort(kind.ravel()[rng.integers(judges, size=(count, judges))], axis=1)
    panels, which = np.unique(drawn, axis=0, return_inverse=True)
    replicates = np.array([consensus(distinct[panel]) for panel in panels])[which.ravel()]
    low, high = np.quantile(replicates, [0.025, 0.975], axis=0, method="inverted_cdf")
    return low, high, (replicates <= TOP).mean(axis=0)
