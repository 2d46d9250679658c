"""EnsembleMCF: choose among counterfactuals by their mean rank on several criteria."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cbr_xai.arrays import Indices, Vector
from cbr_xai.errors import InputError
from cbr_xai.metrics.agreement import average_ranks
from cbr_xai.metrics.checks import cells
from cbr_xai.metrics.counterfactuals import disagreement, proximity, sparsity

DECIMALS = 12  # criteria that differ only by the order of a sum are tied


def mean_ranks(criteria: ArrayLike) -> Vector:
    """Each row's mean rank over the columns of ``criteria``, (n, c). Low is good in both."""
    table = cells(criteria, "criteria", ("n", "c"), empty=True).round(DECIMALS)
    return sum(map(average_ranks, table.T), np.zeros(len(table))) / max(table.shape[1], 1)


def ensemble_mcf(
    x: ArrayLike,
    bases: ArrayLike,
    span: ArrayLike,
    categorical: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> Indices:
    """Valid counterfactuals, best first, by mean rank on proximity, sparsity and disagreement.

    Ties go to the lower disagreement, then proximity, then name, then position.
    """
    near = proximity(bases, x, span, categorical)
    if names is not None and len(names) != len(near):
        raise InputError(f"there are {len(names)} names for {len(near)} bases. Give one for each.")
    if len(near) < 2:
        return np.arange(len(near))
    apart = disagreement(bases, bases, x, span, categorical).mean(axis=1)
    criteria = np.array([near, apart, sparsity(bases, x)]).round(DECIMALS)
    keys = [criteria[0], criteria[1], mean_ranks(criteria.T)]  # the last key sorts first
    order: Indices = np.lexsort(keys if names is None else [np.array(names), *keys])
    return order
