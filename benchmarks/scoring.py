"""The quality measures, taken the same way for cbr-xai and for its peers."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from benchmarks.bench import Bench
from cbr_xai import metrics
from cbr_xai.arrays import Matrix, Vector
from cbr_xai.records import Record
from cbr_xai.tables.distance import differs

Found = Sequence[Vector | None]  # one counterfactual per question, or None
_DELETION_ROWS = 50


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


def advice_scores(bench: Bench, rows: Matrix, found: Found) -> dict[str, float]:
    """Means over the confirmed counterfactuals, with their share beside them."""
    schema, scale = bench.schema, (bench.schema.span, bench.schema.categorical)
    pairs = [(x, c) for x, c in zip(rows, found, strict=True) if c is not None]

    def stability(x: Vector, row: Vector) -> float:
        return float(metrics.stability(lambda z: bench.flips(x, z), row[None], x, *scale)[0])

    measures = {
        "distance": [schema.distance(x, c[None])[0] for x, c in pairs],
        "changed": [differs(x, c[None]).sum() for x, c in pairs],
        "stability": [stability(x, c) for x, c in pairs],
        "remoteness": [metrics.remoteness(c[None], schema.rows, *scale)[0] for _, c in pairs],
    }
    means = {name: float(np.mean(own)) if own else np.nan for name, own in measures.items()}
    return {"valid": len(pairs) / len(rows), **means}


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
