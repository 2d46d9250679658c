"""The quality measures, taken the same way for cbr-xai and for its peers."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from benchmarks.tasks import Task
from cbr_xai import metrics
from cbr_xai.arrays import Matrix, Vector
from cbr_xai.records import Record
from cbr_xai.tables.distance import differs

Found = Sequence[Vector | None]  # one counterfactual per question, or None
_DELETION_ROWS = 50
_OVERSHOOT = 0.02  # of a number's range
_OVERSHOOT_DRAWS = 20
_NEAREST = 5


def answers(bench: Bench, records: Sequence[Record]) -> tuple[Matrix, list[Vector | None]]:
    """The attributions, turned towards the outcome, and the first counterfactuals of records."""
    values = [
        [r["attribution"]["direction"] * r["attribution"]["values"][n] for n in bench.schema.names]
        for r in records
    ]
    found = [
        bench.encode([r["instance"] | options[0]["changes"]])[0] if options else None
        for r in records
        for options in [r["counterfactuals"]]
    ]
    return np.array(values), found


def confirmed(bench: Bench, rows: Matrix, found: Found) -> list[Vector | None]:
    """The counterfactuals that the user's own model confirms."""
    filled = np.array([x if c is None else c for x, c in zip(rows, found, strict=True)])
    flipped = bench.chances(filled).argmax(axis=1) != bench.chances(rows).argmax(axis=1)
    return [c if flips else None for c, flips in zip(found, flipped, strict=True)]


def efforts(bench: Bench, rows: Matrix, advised: Matrix) -> Vector:
    """Half the change over the range plus half the change in percentile; 1 for a category.

    A value's percentile is the share of the training values below it, and half of those equal.
    """
    schema = bench.schema
    sizes = schema.gaps(rows, advised)
    for n in np.flatnonzero(~schema.categorical):
        column = np.sort(schema.rows[~np.isnan(schema.rows[:, n]), n])
        ends = np.array([rows[:, n], advised[:, n]])
        before, after = column.searchsorted(ends, "left") + column.searchsorted(ends, "right")
        sizes[:, n] = (sizes[:, n] + np.abs(after - before) / (2 * len(column))) / 2
    return np.asarray(sizes.sum(axis=1))


def stabilities(bench: Bench, task: Task, rows: Matrix, advised: Matrix) -> Vector:
    """The share of draws still valid when each changed number overshoots a little."""
    schema = bench.schema
    onwards = np.sign(advised - rows) * schema.span * ~schema.categorical
    shape = len(rows), _OVERSHOOT_DRAWS, len(schema)
    noise = np.random.default_rng([bench.seed, 2]).uniform(0, _OVERSHOOT, shape)
    tried = (advised[:, None] + onwards[:, None] * noise).reshape(-1, len(schema))
    return np.asarray(task.wanted(schema.decode(tried)).reshape(shape[:2]).mean(axis=1))


def advice_measures(
    bench: Bench, task: Task, retrained: list[Any], rows: Matrix, found: Found
) -> pd.DataFrame:
    """One line for each counterfactual that the user's own ``predict`` confirms.

    The index is the row's position. No figure is taken from cbr-xai's records.
    """
    schema = bench.schema
    advised = np.array([x if c is None else c for x, c in zip(rows, found, strict=True)])
    frame = schema.decode(advised)
    nearest = [np.sort(schema.distance(c, schema.rows))[:_NEAREST].mean() for c in advised]
    measures = {
        "durability": task.survival(frame, retrained),
        "effort": efforts(bench, rows, advised),
        "changed": differs(rows, advised).sum(axis=1),
        "stability": stabilities(bench, task, rows, advised),
        "remoteness": nearest,
        "distance": schema.distance(rows, advised),
    }
    return pd.DataFrame(measures)[task.wanted(frame)]


def disagreements(rows: Matrix, values: Matrix, found: Found) -> Vector:
    """1 − support for each row; NaN where there is no counterfactual."""
    return np.array(
        [
            np.nan if c is None else 1 - cast(float, metrics.support(own, differs(x, c[None])[0]))
            for x, own, c in zip(rows, values, found, strict=True)
        ]
    )


def faithfulness(bench: Bench, rows: Matrix, values: Matrix) -> Vector:
    """For each row, the mean fall in its class's probability as the top features are replaced."""
    background = bench.sample(_DELETION_ROWS, 1)

    def fall(x: Vector, own: Vector, outcome: int) -> float:
        return metrics.deletion(lambda z: bench.chances(z)[:, outcome], x, own, background)

    return np.array(list(map(fall, rows, values, bench.chances(rows).argmax(axis=1))))
