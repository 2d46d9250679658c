"""Occlusion: how far the score falls when one feature alone takes the reference's values."""

import numpy as np

from cbr_xai.arrays import edited
from cbr_xai.attributions.estimate import Estimate, reference_values
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def occlusion(query: Query) -> Task[Estimate]:
    features, values, shares = reference_values(query)
    scores = query.goal.score((yield edited(query.x, features, values)))
    falls = np.bincount(features, shares * (query.score - scores), len(query.x))
    return Estimate(np.asarray(falls, dtype=float))
