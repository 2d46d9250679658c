"""What an attribution explainer returns, and the reference values that several of them try."""

from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.attributions.parameters import ATTRIBUTION
from cbr_xai.problem.query import Query


@dataclass
class Estimate:
    """One value per feature, in score units: positive holds the row away from its goal."""

    values: Vector
    fit: float | None = None  # weighted R² of a surrogate model
    compared: list[int] | None = None  # ids of the reference rows it compared against


def reference_values(query: Query) -> tuple[Indices, Vector, Vector]:
    """Features, values and shares that stand for each column of the reference population."""
    return query.problem.keep(
        ("values", query.population.name),
        lambda: _summarise(query.background, query.schema.categorical.tolist()),
    )


def _summarise(rows: Matrix, categorical: list[bool]) -> tuple[Indices, Vector, Vector]:
    middles = ((np.arange(ATTRIBUTION.strata) + 0.5) * len(rows) / ATTRIBUTION.strata).astype(
        np.intp
    )
    features, values, shares = [], [], []
    for position, column in enumerate(np.sort(rows, axis=0).T):
        if not categorical[position] and len(np.unique(column)) > ATTRIBUTION.strata:
            column = column[middles]
        distinct, counts = np.unique(column, return_counts=True)
        features.append(np.full(len(distinct), position))
        values.append(distinct)
        shares.append(counts / len(column))
    return np.concatenate(features), np.concatenate(values), np.concatenate(shares)
