"""Local partial dependence: the effect of the row's own value, averaged over rows like it."""

import numpy as np

from cbr_xai.attributions.estimate import Estimate, reference_values
from cbr_xai.problem.edits import edited
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task

_NEAREST = 4


def local_dependence(query: Query) -> Task[Estimate]:
    """The curve at the row's value, less the curve's mean over the reference's values."""
    x, width = query.x, len(query.x)
    features, values, shares = reference_values(query)
    nearest = query.problem.rows[query.nearest(_NEAREST)]
    tried = np.concatenate([np.arange(width), features]), np.concatenate([x, values])
    rows = np.concatenate([edited(row, *tried) for row in nearest])
    curves = query.goal.score((yield rows)).reshape(len(nearest), -1).mean(axis=0)
    falls = curves[features] - curves[width:]
    return Estimate(np.bincount(features, shares * falls, width))
