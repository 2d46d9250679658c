"""Meta-counterfactuals against the four generators they join: python -m benchmarks.mcf TABLES"""

import warnings
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import stats

from benchmarks.common import count, estimate, parser, records_for, show, unseen
from benchmarks.tasks import KINDS, load_tables
from cbr_xai import metrics
from cbr_xai.arrays import Matrix, Vector
from cbr_xai.attributions.shapley import shapley
from cbr_xai.consensus.ensemble import ensemble_mcf
from cbr_xai.consensus.genetic import criteria, genetic_mcf
from cbr_xai.consensus.nsga import nsga_mcf
from cbr_xai.counterfactuals.dice import dice_random
from cbr_xai.counterfactuals.discern import discern
from cbr_xai.counterfactuals.nice import nice_sparsity
from cbr_xai.counterfactuals.shortlist import nothing
from cbr_xai.counterfactuals.wachter import wachter
from cbr_xai.models.tasks import gather, run
from cbr_xai.problem.query import Query
from cbr_xai.records import Record

HEALTH_AND_FINANCE = ("german_credit", "adult", "pima_diabetes", "heart_disease", "breast_cancer")
BASES = ("DiCE", "NICE", "DisCERN", "Wachter")
METAS = ("EnsembleMCF", "GeneticMCF", "NSGA-II")
METHODS = (*BASES, *METAS)
MEASURES = ("Proximity", "Sparsity", "Disagreement")
DIVERSITIES = (0.0, 0.25, 0.5, 0.75, 1.0)
LEVEL = 0.05


def contest(query: Query) -> Matrix:
    """The measures of each method's first answer, (method, measure); NaN if it has no valid one."""

    def first(rows: Matrix) -> Matrix:
        return rows[:1][query.goal.reached(query.predict(rows[:1]))] if len(rows) else rows

    attribution = run(shapley(query), query.predict).values
    searches = gather([nice_sparsity(query), discern(query, attribution), wachter(query)])
    found = [first(rows) for rows in (dice_random(query), *run(searches, query.predict))]
    bases, schema = np.concatenate([nothing(query), *found]), query.schema
    found.append(bases[ensemble_mcf(query.x, bases, schema.span, schema.categorical)[:1]])
    searches = gather([genetic_mcf(query, bases), nsga_mcf(query, bases)])
    found += map(first, run(searches, query.predict))
    scores = np.full((len(METHODS), len(MEASURES)), np.nan)
    for own, rows in zip(scores, found, strict=True):
        if len(rows):
            own[:] = criteria(query, bases, rows)[0]
            own[-1] = own[-1] if len(bases) else np.nan  # there is nobody to agree with
    return scores


def trial_means(scores: Matrix) -> Matrix:
    """Means over the rows of each trial that have a value. Trials are the units of every test."""
    with warnings.catch_warnings(action="ignore"):  # a trial may have none
        means: Matrix = np.nanmean(scores, axis=1)
    return means


def summary(scores: Matrix) -> list[list[str]]:
    """``scores`` is (trial, row, method, measure)."""
    means, covered = trial_means(scores), ~np.isnan(scores[..., 0]).reshape(-1, len(METHODS))
    return [
        [name, *map(estimate, means[:, n].T), f"{metrics.coverage(covered[:, n]):.1%}"]
        for n, name in enumerate(METHODS)
    ]


def paired(scores: Matrix) -> tuple[Matrix, Matrix]:
    """Mean differences and two-sided p, (meta, base, measure), on the rows that both answered."""
    gaps = trial_means(scores[:, :, len(BASES) :, None] - scores[:, :, None, : len(BASES)])
    with warnings.catch_warnings(action="ignore"):  # two methods may never differ
        p = stats.ttest_1samp(gaps.round(12), 0.0, nan_policy="omit").pvalue
        return np.nanmean(gaps, axis=0), np.nan_to_num(p, nan=1.0)


def show_tests(results: dict[str, Matrix]) -> None:
    gaps, p = map(np.array, zip(*map(paired, results.values()), strict=True))
    p = stats.false_discovery_control(p.ravel()).reshape(p.shape)
    better, worse = (((p < LEVEL) & side).sum(axis=0) for side in (gaps < 0, gaps > 0))
    pairs = list(product(range(len(METAS)), range(len(BASES))))
    rows = [
        [METAS[m], BASES[b], *map("{} / {}".format, better[m, b], worse[m, b])] for m, b in pairs
    ]
    title = f"Of {len(results)} tables, those where it is significantly better / worse"
    show(title, ["Method", "Against", *MEASURES], rows)
    rows = [
        [name, METAS[m], BASES[b], *map("{:+.4f} (p = {:.2g})".format, gaps[t, m, b], p[t, m, b])]
        for (t, name), (m, b) in product(enumerate(results), pairs)
    ]
    title = f"Paired t-tests, adjusted for {p.size} tests by Benjamini and Hochberg's method"
    show(title, ["Table", "Method", "Against", *MEASURES], rows)


def spread(query: Query, record: Record) -> Vector:
    """Of one answer's options: how many, their diversity, their disagreement, their proximity."""
    x, schema = query.x, query.schema
    rows = schema.encode([query.instance | c["changes"] for c in record["counterfactuals"]])
    if len(rows) < 2:
        return np.array([len(rows), *[np.nan] * 4])
    pairs, scale = np.triu_indices(len(rows), 1), (schema.span, schema.categorical)
    return np.array(
        [
            len(rows),
            metrics.feature_diversity(metrics.changed_features(rows, x)),
            metrics.disagreement(rows, rows, x, *scale)[pairs].mean(),
            metrics.direction_disagreement(rows, rows, x, schema.categorical)[pairs].mean(),
            metrics.proximity(rows, x, *scale).mean(),
        ]
    )


def trade_off(queries: Sequence[Query]) -> Matrix:
    """The spread of the engine's options at each ``diversity``, (setting, row, measure)."""
    return np.array(
        [
            [spread(q, *records_for(q.problem, [q], diversity=diversity)) for q in queries]
            for diversity in DIVERSITIES
        ]
    )


def show_trade_off(spreads: Matrix) -> None:
    rows = [[str(d), *map(estimate, own.T)] for d, own in zip(DIVERSITIES, spreads, strict=True)]
    rows.append(["1 less 0", *(estimate(own, "+.3f") for own in (spreads[-1] - spreads[0]).T)])
    columns = ["Options", "Feature diversity", "Disagreement", "Over changed features", "Proximity"]
    title = f"Agreement against diversity among the options of {spreads.shape[1]} rows"
    show(title, ["diversity", *columns], rows)


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--model", choices=KINDS, default="boosting")
    options.add_argument("--trials", type=count, default=20, help="splits, each with its own model")
    options.add_argument("--rows", type=count, default=5, help="unseen rows in each trial")
    arguments = options.parse_args(argv)
    present = {path.stem for path in arguments.folder.glob("*.csv")}
    names = arguments.tables or (HEALTH_AND_FINANCE if present >= set(HEALTH_AND_FINANCE) else ())
    trials: dict[str, list[list[Matrix]]] = {}
    spreads = []
    for trial in range(arguments.trials):
        seed = arguments.seed * arguments.trials + trial
        for table in load_tables(arguments.folder, names, seed):
            queries = unseen(table, arguments.model, seed, arguments.rows)
            trials.setdefault(table.name, []).append([contest(query) for query in queries])
            if trial % 2 == 0:  # five whole answers a row are dear
                spreads.append(trade_off(queries[:1]))
    results = {name: np.array(scores) for name, scores in trials.items()}
    columns = ["Method", *MEASURES, "Coverage"]
    for name, scores in results.items():
        show(f"{name}: {len(scores)} trials of {scores.shape[1]} rows", columns, summary(scores))
    show("All tables", columns, summary(np.concatenate(list(results.values()), axis=1)))
    show_tests(results)
    show_trade_off(np.concatenate(spreads, axis=1))


if __name__ == "__main__":
    main()
