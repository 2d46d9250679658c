"""Smyth and Keane's curves as k grows from 1 to 100: python -m benchmarks.smyth_keane TABLES"""

from collections.abc import Sequence

import numpy as np

from benchmarks.common import count, estimate, interval, parser, show, unseen
from benchmarks.tasks import KINDS, load_tables
from cbr_xai import metrics
from cbr_xai.arrays import Matrix
from cbr_xai.counterfactuals.explanation_cases import adapted_cases
from cbr_xai.models.tasks import run
from cbr_xai.problem.query import Query

KS = (1, 2, 5, 10, 20, 50, 100)
DIFFERENCES = (2, 3)
MEASURES = ("Coverage", "Relative distance", "Feature diversity", "Proximity")


def curve(query: Query, differences: int) -> Matrix:
    """One row's measures at each k, (k, measure). All but coverage are NaN where it has none."""
    x, scale = query.x, (query.schema.span, query.schema.categorical)
    cases = run(adapted_cases(query, max(KS), differences), query.predict)
    useful = [n for n, case in enumerate(cases) if len(case.counterfactuals)]
    nearest = {n: metrics.proximity(cases[n].counterfactuals, x, *scale).min() for n in useful}
    scores = np.tile([0.0, np.nan, np.nan, np.nan], (len(KS), 1))
    for own, k in zip(scores, KS, strict=True):
        if within := [n for n in useful if n < k]:
            closest = min(within, key=nearest.__getitem__)
            best = cases[closest]
            rows = np.concatenate([cases[n].counterfactuals for n in within])
            own[:] = (
                1.0,
                metrics.relative_distance(best.counterfactuals, x, best.pair, *scale),
                metrics.feature_diversity(metrics.changed_features(rows, x)),
                nearest[closest],
            )
    return scores


def report(curves: dict[str, Matrix], differences: int) -> None:
    """``curves`` holds (row, k, measure) for each table."""
    pooled, columns = np.concatenate(list(curves.values())), [f"k = {k}" for k in KS]
    limit = f"at most {differences} differences"
    rows = [[name, *map(estimate, pooled[:, :, m].T)] for m, name in enumerate(MEASURES)]
    first = pooled[pooled[:, 0, 0] > 0]  # or the means would also move with who is covered
    for m in (1, 3):
        rows.append([f"{MEASURES[m]}, rows covered at k = 1", *map(estimate, first[:, :, m].T)])
    show(f"All {len(pooled)} rows, {limit}", ["Measure", *columns], rows)
    for m, measure in enumerate(MEASURES[:3]):
        rows = [
            [
                name,
                *(f"{interval(values)[0]:.2f}".replace("nan", "n/a") for values in own[..., m].T),
            ]
            for name, own in curves.items()
        ]
        show(f"{measure}, {limit}", ["Table", *columns], rows)


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--model", choices=KINDS, default="boosting")
    options.add_argument("--rows", type=count, default=80, help="unseen rows of each table")
    arguments = options.parse_args(argv)
    asked = {
        table.name: unseen(table, arguments.model, arguments.seed, arguments.rows)
        for table in load_tables(arguments.folder, arguments.tables, arguments.seed)
    }
    for most in DIFFERENCES:
        report({n: np.array([curve(q, most) for q in own]) for n, own in asked.items()}, most)


if __name__ == "__main__":
    main()
