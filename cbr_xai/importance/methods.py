"""Runs every global method that a model and its labels allow."""

import contextlib
import math
import zlib
from collections.abc import Sequence

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.errors import InputError, ModelError
from cbr_xai.importance.grid import Grid, Terms, explained
from cbr_xai.importance.loco import loco
from cbr_xai.importance.pdp import pdp
from cbr_xai.importance.permutation import permutation, pfi
from cbr_xai.importance.shapley import shapley
from cbr_xai.models.wrapper import ModelWrapper
from cbr_xai.problem.problem import Problem

METHODS = ("pdp", "pfi", "shap", "permutation", "loco")
_FEWEST_LABELS = 20
_MOST_REFITS = 30  # LOCO runs on more features only if it is asked for by name


def measure(
    problem: Problem,
    wrapper: ModelWrapper,
    grid: Grid,
    shuffled: Indices,
    methods: Sequence[str] | None,
) -> dict[str, Terms | str]:
    """Each method's result for one model, or the reason why it has none.

    ``shuffled`` gives the positions of the reference rows to use, beginning with the grid's.
    """
    results: dict[str, Terms | str] = {**unlabelled(problem, grid)}
    truth = _truth(problem, shuffled)
    known = np.flatnonzero(~np.isnan(truth[:, 0]))
    in_grid = known[known < len(grid.rows)]
    for method in ("permutation", "loco"):
        if methods and method not in methods:
            continue
        if len(in_grid) < _FEWEST_LABELS:
            results[method] = (
                f"it needs {_FEWEST_LABELS} rows whose target is one of the model's outcomes."
            )
        elif method == "permutation":
            results[method] = permutation(grid.within(in_grid), explained(truth[in_grid]))
        elif not methods and len(problem.schema) > _MOST_REFITS:
            results[method] = (
                f"it needs {len(problem.schema) + 1} refits; name it among the methods to run it."
            )
        else:
            try:
                results[method] = loco(
                    wrapper, problem.rows[shuffled[known]], truth[known], problem.seed
                )
            except ModelError as error:
                results[method] = str(error)
    return results


def unlabelled(problem: Problem, grid: Grid) -> dict[str, Terms]:
    """The three methods that need no labels, and that coincide on an additive model."""
    return {"pdp": pdp(grid), "pfi": pfi(grid), "shap": shapley(grid, stream(problem, "shap"))}


def named(problem: Problem, scores: Vector) -> dict[str, float]:
    """Scores by feature, without the floating-point noise that would break ties."""
    digits = 8 - math.floor(math.log10(problem.decision.spread))
    return dict(zip(problem.schema.names, (scores.round(digits) + 0.0).tolist(), strict=True))


def stream(problem: Problem, purpose: str) -> np.random.Generator:
    """Each purpose has its own stream, so adding a judge changes no other."""
    return np.random.default_rng([problem.seed, zlib.crc32(ascii(purpose).encode())])


def _truth(problem: Problem, places: Indices) -> Matrix:
    """The outputs that would match the rows' labels perfectly; NaN where a label is of no use.

    If some labels are no class and some class is no label, the target is coded otherwise than the
    model, and the labels that match do so by accident.
    """
    truth = np.full((len(places), problem.outputs.shape[1]), np.nan)
    for row, place in zip(truth, places, strict=True):
        label = problem.references[place]["label"]
        if problem.decision.labels is None:
            row[:] = label if isinstance(label, int | float) else np.nan
        elif label is not None:
            with contextlib.suppress(InputError):
                row[:] = np.arange(len(row)) == problem.decision.index(label)
    given = sum(problem.references[place]["label"] is not None for place in places)
    matched = truth[~np.isnan(truth[:, 0])]
    if problem.decision.labels and len(matched) < given and not matched.any(axis=0).all():
        truth[:] = np.nan
    return truth
