"""Reference populations: the rows that an attribution compares a row with."""

from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Matrix, evenly_spaced
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.records.spec import StoredPopulation
from cbr_xai.tables.schema import Schema


@dataclass(frozen=True)
class Population:
    """A few real rows that stand for many. Any leading part of them does so too, less well."""

    name: str
    rows: Matrix
    outputs: Matrix
    extent: Matrix  # all the rows known to belong to it, for its ranges and categories


def describe_population(
    name: str, schema: Schema, outputs: Matrix, members: Indices, ids: Indices
) -> StoredPopulation:
    """The stored form of the population whose reference rows are at the positions ``members``."""
    members = members[evenly_spaced(len(members), SAMPLING.population_candidates)]
    chosen = _herd(_traits(schema, schema.rows[members], outputs[members]))
    return {"name": name, "ids": ids[members[chosen]].tolist()}


def _traits(schema: Schema, rows: Matrix, outputs: Matrix) -> Matrix:
    """Numbers whose means describe each column's distribution, and that of the outputs."""
    traits = []
    for column, categorical in zip(rows.T, schema.categorical, strict=True):
        seen = column[~np.isnan(column)]
        traits.append(np.isnan(column)[:, None])
        if categorical:
            traits.append(column[:, None] == np.arange(SAMPLING.population_categories))
        elif len(seen):
            traits.append(column[:, None] <= np.quantile(seen, SAMPLING.population_quantiles))
    weight = np.sqrt(len(schema) / outputs.shape[1])  # the outputs count as much as all columns
    scores = weight * outputs / (outputs.std(axis=0) + 1e-12)
    return np.hstack([*traits, scores])


def _herd(traits: Matrix) -> list[int]:
    """Kernel herding: each next row brings the chosen rows' mean closest to that of all."""
    centred = traits - traits.mean(axis=0)
    misfit = (centred**2).sum(axis=1)
    chosen: list[int] = []
    for _ in range(min(SAMPLING.population, len(traits))):
        chosen.append(int(misfit.round(9).argmin()))
        misfit += 2 * centred @ centred[chosen[-1]]
        misfit[chosen[-1]] = np.inf
    return chosen
