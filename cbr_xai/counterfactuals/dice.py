"""DiCE's three searches through dice-ml, bounded, silent and checked again.

dice-ml is shown a small two-class problem made for the query: its features are the query's genes,
and its probability rises with the goal's margin. So one path serves every task and column type.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.counterfactuals.genes import DECIMALS, Genes
from cbr_xai.counterfactuals.parameters import GENERATION
from cbr_xai.counterfactuals.shortlist import distinct, nothing, shortlist
from cbr_xai.counterfactuals.unlike import projected_neighbours
from cbr_xai.errors import CbrXaiError
from cbr_xai.models.containment import contained
from cbr_xai.problem.query import Query

_THRESHOLD = 0.51  # dice-ml takes a probability of exactly one half for success


def dice_random(query: Query) -> Matrix:
    """Redraw one more feature at random in each round, until enough rows are valid."""
    return _dice(query, "random", 12, neighbours=0, levels=GENERATION.dice_levels, sample_size=100)


def dice_genetic(query: Query) -> Matrix:
    """DiCE's genetic search, started from the nearest unlike rows."""
    return _dice(
        query, "genetic", 60, neighbours=30, levels=GENERATION.dice_levels, maxiterations=5
    )


def dice_kdtree(query: Query) -> Matrix:
    """The nearest and sparsest unlike rows, found with DiCE's KD-tree."""
    return _dice(query, "kdtree", 12, neighbours=15, levels=0)


class _SpentError(Exception):
    """Raised from the model, which is the only way to stop dice-ml's unbounded loops."""


class _Model:
    """The model as dice-ml sees it. It remembers the valid rows that it was shown."""

    def __init__(self, query: Query, genes: Genes, calls: int) -> None:
        self.query, self.genes, self.calls = query, genes, calls
        self.valid = [nothing(query)]

    def rows(self, frame: pd.DataFrame) -> Matrix:
        return self.genes.decode(frame.to_numpy()[:, : len(self.genes)].astype(float))

    def predict_proba(self, frame: pd.DataFrame) -> Matrix:
        if self.calls <= 0:
            raise _SpentError
        self.calls -= 1
        rows = self.rows(frame)
        margins = self.query.goal.margin(self.query.predict(rows))
        self.valid.append(rows[margins > 0])
        chances = 0.5 + np.where(margins > 0, 0.02, -0.02) + 0.48 * np.tanh(margins)
        return np.column_stack([1 - chances, chances])


def _dice(
    query: Query, method: str, calls: int, neighbours: int, levels: int, **options: Any
) -> Matrix:
    rng, columns = query.rng(f"dice_{method}"), _columns(query)
    genes = Genes(query, columns)
    spanning = np.linspace(0, 1, levels)[:, None].repeat(len(genes), axis=1)
    near = projected_neighbours(query, neighbours) if neighbours else nothing(query)
    table = np.vstack([query.x, near, genes.decode(rng.permuted(spanning, axis=0))])
    # dice-ml divides by each column's spread, so those with one value are left out.
    genes = Genes(query, columns[np.ptp(genes.encode(table), axis=0) > 0])
    if not len(genes):
        return nothing(query)
    coded = genes.encode(table)
    frame = _frame(genes, coded[distinct(coded)])
    numbers = list(frame.columns[~genes.categorical])
    if method == "genetic" and not numbers:
        options["proximity_weight"] = 0  # its proximity needs at least one number
    model = _Model(query, genes, calls)
    with contained(rng):
        import dice_ml
        from raiutils.exceptions import UserConfigValidationException

        data = dice_ml.Data(
            dataframe=frame.assign(outcome=0),
            continuous_features=numbers,
            continuous_features_precision=dict.fromkeys(numbers, DECIMALS),
            outcome_name="outcome",
        )
        explainer = dice_ml.Dice(data, dice_ml.Model(model, backend="sklearn"), method=method)
        if method == "genetic":
            explainer.label_decode = partial(_label_decode, explainer)
        try:
            answer = explainer.generate_counterfactuals(
                frame.iloc[:1],
                GENERATION.dice_wanted,
                desired_class=1,
                stopping_threshold=_THRESHOLD,
                posthoc_sparsity_param=None,
                **options,
            )
        except CbrXaiError:
            raise
        except (_SpentError, UserConfigValidationException, ValueError):
            # Out of calls, nothing found, or a population that shrank to one row.
            return shortlist(query, np.concatenate(model.valid), GENERATION.dice_wanted)
    rows = model.rows(answer.cf_examples_list[0].final_cfs_df)
    return shortlist(query, rows[query.goal.reached(query.predict(rows))], GENERATION.dice_wanted)


def _columns(query: Query) -> Indices:
    """The free features; of very many, those most correlated with the margin."""
    free = np.flatnonzero(query.limits.free)
    if len(free) <= GENERATION.dice_features:
        return free
    rows = query.problem.rows[:, free]
    values = np.where(query.schema.categorical[free], rows != query.x[free], rows)
    masked = np.ma.masked_invalid(values)
    standard = ((masked - masked.mean(axis=0)) / masked.std(axis=0)).filled(0.0)
    strength = np.abs(query.goal.margin(query.problem.outputs) @ standard)
    return np.sort(free[np.argsort(-strength, kind="stable")[: GENERATION.dice_features]])


def _frame(genes: Genes, coded: Matrix) -> pd.DataFrame:
    """Genes as dice-ml takes them: numbers as floats, and categories as text."""
    columns = zip(coded.round(DECIMALS).T, genes.categorical, strict=True)
    return pd.DataFrame(
        {
            f"g{number}": pd.Series(values.astype(str), dtype=object) if category else values
            for number, (values, category) in enumerate(columns)
        }
    )


def _label_decode(explainer: Any, labelled: Matrix) -> pd.DataFrame:
    """The genetic search's own decoding, by column; cell by cell it takes most of the run."""
    names, encoders = explainer.data_interface.feature_names, explainer.labelencoder
    return pd.DataFrame(
        {
            name: encoders[name].classes_[values.astype(np.intp)] if name in encoders else values
            for name, values in zip(names, np.atleast_2d(labelled).T, strict=True)
        }
    )
