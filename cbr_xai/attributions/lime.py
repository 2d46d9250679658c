"""LIME: a weighted linear fit of the score to which features keep the row's own value."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.tables.distance import differs


def lime(query: Query) -> Task[Estimate]:
    """Each value is the fitted cost of replacing a feature, times how often it differs."""
    x, background, width = query.x, query.background, len(query.x)
    rng = query.rng("lime")
    count = int(np.clip(ATTRIBUTION.lime_samples_per_feature * width, *ATTRIBUTION.lime_samples))
    count += -count % len(background)  # every reference row gives equally often
    donors = background[np.arange(count) % len(background)]
    replaced = (rng.random((count, width)) < min(0.5, ATTRIBUTION.lime_replaced / width)) & differs(
        x, donors
    )
    falls = query.score - query.goal.score((yield np.where(replaced, donors, x)))
    weights = np.exp(-replaced.sum(axis=1) / (2 * ATTRIBUTION.lime_width**2 * width))
    design = np.hstack([replaced, np.ones((count, 1))])
    weighted = design.T * weights
    slopes = np.linalg.solve(
        weighted @ design + ATTRIBUTION.lime_ridge * np.eye(width + 1), weighted @ falls
    )
    spread = weights @ (falls - np.average(falls, weights=weights)) ** 2
    fit = 1 - weights @ (falls - design @ slopes) ** 2 / spread if spread > 0 else 1.0
    return Estimate(slopes[:-1] * differs(x, background).mean(axis=0), fit=float(fit))
