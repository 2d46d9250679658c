"""LIME: a weighted linear fit of the score to which features keep the row's own value."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.problem.distance import differs
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task

_SAMPLES_PER_FEATURE = 16
_SAMPLES = (256, 4_000)
_REPLACED = 4.0  # features that a sample replaces, on average
_WIDTH = 0.75  # of the kernel, times the root of the number of features
_RIDGE = 1e-3


def lime(query: Query) -> Task[Estimate]:
    """Each value is the fitted cost of replacing a feature, times how often it differs."""
    x, background, width = query.x, query.background, len(query.x)
    rng = query.rng("lime")
    count = int(np.clip(_SAMPLES_PER_FEATURE * width, *_SAMPLES))
    count += -count % len(background)  # every reference row gives equally often
    donors = background[np.arange(count) % len(background)]
    replaced = (rng.random((count, width)) < min(0.5, _REPLACED / width)) & differs(x, donors)
    falls = query.score - query.goal.score((yield np.where(replaced, donors, x)))
    weights = np.exp(-replaced.sum(axis=1) / (2 * _WIDTH**2 * width))
    design = np.hstack([replaced, np.ones((count, 1))])
    weighted = design.T * weights
    slopes = np.linalg.solve(weighted @ design + _RIDGE * np.eye(width + 1), weighted @ falls)
    spread = weights @ (falls - np.average(falls, weights=weights)) ** 2
    fit = 1 - weights @ (falls - design @ slopes) ** 2 / spread if spread > 0 else 1.0
    return Estimate(slopes[:-1] * differs(x, background).mean(axis=0), fit=float(fit))
