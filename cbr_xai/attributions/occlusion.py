"""Occlusion: how far the score falls when one feature alone takes the reference's values."""

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.attributions.estimate import Estimate
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.attributions.trials import distinct, mean_falls
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query


def occlusion(query: Query) -> Task[Estimate]:
    falls = yield from occluded(query, query.size(ATTRIBUTION.strata, least=2))
    return Estimate(query.players.by_column(falls))


def occluded(query: Query, strata: int) -> Task[Vector]:
    """Each player's value. A number is tried once in each of so many equal parts of its values."""

    def levels(columns: Indices) -> tuple[Matrix, Vector]:
        held = query.background[:, columns]
        values, shares = distinct(held)
        if len(values) <= strata:
            return values, shares
        if len(columns) > 1 or query.schema.categorical[columns[0]]:
            most = 2 * strata
            return values[:most], shares[:most] / shares[:most].sum()
        parts = np.array_split(np.sort(held[:, 0]), strata)
        typical = [part[np.abs(part - part.mean()).argmin()] for part in parts]
        return np.array(typical)[:, None], np.array(list(map(len, parts))) / len(held)

    return mean_falls(query, f"occlusion {strata}", levels)
