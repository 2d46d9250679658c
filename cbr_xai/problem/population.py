"""Reference populations: the rows that an attribution compares a row with."""

from dataclasses import dataclass

import numpy as np

from cbr_xai.arrays import Indices, Matrix, evenly_spaced
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.records.spec import StoredPopulation
from cbr_xai.tables.schema import Schema

_EFFECTS = 0.7  # how much a column's effect counts beside the outputs
_SHRINK = 2  # rows of no effect that are added to each bin, so that a lone row counts for less
_PASSES = 3  # of exchanges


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
    traits = _traits(schema, schema.rows[members], outputs[members])
    candidates = evenly_spaced(len(members), SAMPLING.population_candidates)
    traits = traits[candidates] - traits.mean(axis=0)
    products = traits @ traits.T
    chosen = _exchanged(products, _herd(products))
    chosen = chosen[_herd(products[np.ix_(chosen, chosen)])]  # so that any leading part is good too
    return {"name": name, "ids": ids[members[candidates[chosen]]].tolist()}


def _traits(schema: Schema, rows: Matrix, outputs: Matrix) -> Matrix:
    """Numbers whose means describe the outputs, each column's distribution and its effect.

    A column's effect is the mean output of the rows with a like value. It keeps a rare value that
    the model makes much of, such as a large capital gain, at its true share.
    """
    scores = (outputs - outputs.mean(axis=0)) / (np.sqrt(outputs.var(axis=0).sum()) or 1.0)
    traits, effects = [], list[Matrix]()
    for column, categorical in zip(rows.T, schema.categorical, strict=True):
        seen, bins = column[~np.isnan(column)], column
        traits.append(np.isnan(column)[:, None])
        if categorical:
            traits.append(column[:, None] == np.arange(SAMPLING.population_categories))
        elif len(seen):
            edges = [np.quantile(v, SAMPLING.population_quantiles) for v in (seen, np.unique(seen))]
            traits.append(column[:, None] <= edges[0])
            bins = np.where(np.isnan(column), -1, np.unique(edges).searchsorted(column))
        _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
        effects.extend((np.bincount(bins, own) / (counts + _SHRINK))[bins] for own in scores.T)
    weight = np.sqrt(len(schema))  # the outputs count as much as all columns
    return np.hstack([*traits, weight * scores, _EFFECTS * weight * np.array(effects).T])


def _herd(products: Matrix) -> Indices:
    """Kernel herding: each next row brings the chosen rows' mean closest to 0, the mean of all.

    ``products`` are the inner products of the rows' traits.
    """
    misfit = products.diagonal().copy()
    chosen: list[int] = []
    for _ in range(min(SAMPLING.population, len(products))):
        chosen.append(int(misfit.round(9).argmin()))
        misfit += 2 * products[chosen[-1]]
        misfit[chosen[-1]] = np.inf
    return np.array(chosen)


def _exchanged(products: Matrix, chosen: Indices) -> Indices:
    """Herding favours ordinary rows, so each is then exchanged for the best one in its place."""
    chosen = chosen.copy()
    for place in np.tile(np.arange(len(chosen)), _PASSES):
        others = np.delete(chosen, place)
        misfit = products.diagonal() + 2 * products[others].sum(axis=0)
        misfit[others] = np.inf
        chosen[place] = misfit.round(9).argmin()
    return chosen
