"""LIME: a weighted linear fit of the score to which features keep the row's own value."""

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.attributions.design import design
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def lime(query: Query) -> Task[Estimate]:
    """Each value is the fitted cost of replacing a feature with the reference's values."""
    x, background, players, width = query.x, query.background, query.players, len(query.players)
    usual = max(ATTRIBUTION.lime_samples_per_feature * width, ATTRIBUTION.lime_samples)
    count = query.size(usual + -usual % len(background), least=3 * width + 2)
    donors = np.arange(count) % len(background)
    differing = _differing(query)
    drawn = design(query, "lime", count) < min(0.5, ATTRIBUTION.lime_replaced / width)
    replaced = drawn * differing[donors]
    rows = np.where(players.columns(drawn), background[donors], x)
    falls = query.score - query.goal.score((yield rows))
    weights = np.exp(-drawn.sum(axis=1) / (2 * ATTRIBUTION.lime_width**2 * width))
    inputs = np.hstack([replaced, np.ones((count, 1))])
    weighted = inputs.T * weights
    slopes = np.linalg.solve(
        weighted @ inputs + ATTRIBUTION.lime_ridge * np.eye(width + 1), weighted @ falls
    )
    spread = weights @ (falls - weights @ falls / weights.sum()) ** 2
    fit = 1 - weights @ (falls - inputs @ slopes) ** 2 / spread if spread > 0 else 1.0
    return Estimate(players.by_column(slopes[:-1] * differing.mean(axis=0)), fit=float(fit))


def _differing(query: Query) -> Matrix:
    """From 0 to 1, how far each reference row counts as differing from the row in each player.

    A number that is nearly the same counts in part, so that the fit does not jump when it moves.
    """
    players, gaps = query.players, query.schema.gaps(query.x, query.background)
    parts = np.minimum(gaps / (ATTRIBUTION.lime_near * gaps.mean(axis=0) + 1e-300), 1.0)
    differing: Matrix = np.minimum(parts @ (players.of[:, None] == np.arange(len(players))), 1.0)
    return differing
