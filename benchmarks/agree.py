"""AGREE's realism, infidelity and false alerts: python -m benchmarks.agree TABLES"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import get_args

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import KFold

from benchmarks import common
from benchmarks.common import estimate, problem_for, queries_for, show
from benchmarks.tasks import KINDS, Table, load_tables
from cbr_xai import metrics
from cbr_xai.arrays import Mask, Matrix
from cbr_xai.consensus.agree import Aggregation, aggregate
from cbr_xai.counterfactuals.semifactual import like_rows
from cbr_xai.metrics.faithfulness import NOISE
from cbr_xai.models.tasks import run
from cbr_xai.problem.query import Query
from cbr_xai.reasons.find import find_reasons
from cbr_xai.records import Record

PERTURBATIONS = 100
ARMS = ("MDN path", "Matched noise", f"Noise, σ = {NOISE}", f"Noise, σ = {NOISE / 10}")
REALISM = ("Wasserstein to the rows", "To the table", "Displacement", "Nearest real row", "Flipped")
SCREENED = "the engine's consensus"
MACHINES = "ai4i_maintenance"
SIGNALS = (
    "The model's own doubt",
    "Explainers' disagreement: top features and signs",
    "Explainers' disagreement: cosine",
    "Disagreement of reasons and advice",
    "Lack of robustness",
)
_MEASURED = slice(4, None, 10)  # the perturbations whose nearest real row is sought
_BACKGROUND = 16
_FOLDS = 5
_RESAMPLES = 2_000


def matched_noise(query: Query, line: Matrix) -> Matrix:
    """Rows as far from ``x`` as the path's, in numbers and in categories, but in any direction."""
    x, schema, rng = query.x, query.schema, query.rng("matched noise")
    gaps, numeric = schema.gaps(x, line), ~schema.categorical
    steps = metrics.normalise(rng.normal(size=line.shape) * numeric)
    rows = x + steps * schema.span * gaps[:, numeric].sum(axis=1, keepdims=True)
    columns = {j: own[~np.isnan(own)] for j, own in enumerate(schema.rows.T) if not numeric[j]}
    others = {j: own[own != x[j]] for j, own in columns.items() if (own != x[j]).any()}
    for row, switches in zip(rows, gaps[:, ~numeric].sum(axis=1), strict=True):
        for j in rng.permutation(list(others))[: int(switches)]:
            row[j] = rng.choice(others[j])
    return np.asarray(rows)


def perturbations(query: Query) -> tuple[Matrix, int] | None:
    """One row's perturbations, (arm, perturbation, feature), and where its MDN stands."""
    x, problem, schema = query.x, query.problem, query.schema
    like = like_rows(query, len(problem.rows))
    like = like[~np.isnan(problem.rows[like]).any(axis=1)]  # noise cannot match an emptied cell
    mdn = metrics.most_distant_neighbour(
        x, problem.rows[like], problem.deviation, schema.categorical
    )
    if mdn is None:
        return None
    anchor = int(like[mdn[0]])
    line = metrics.path(x, problem.rows[anchor], PERTURBATIONS + 1, schema.categorical)[1:]
    noise = query.rng("noise").normal(0, NOISE, line.shape) * schema.span * ~schema.categorical
    arms = np.array([line, matched_noise(query, line), x + noise, x + noise / 10])
    return schema.snap(arms), anchor


def realism(queries: Sequence[Query]) -> Matrix:
    """(arm, measure). The MDN is no "nearest real row", or the path would win by ending there."""
    problem, schema = queries[0].problem, queries[0].schema
    made = [(query, *found) for query in queries if (found := perturbations(query))]
    originals = np.array([query.x for query, _, _ in made])
    scale, scores = (schema.span, schema.categorical), []
    for arm in range(len(ARMS)):
        each = []
        for query, arms, anchor in made:
            some, real = arms[arm, _MEASURED], np.delete(problem.rows, anchor, axis=0)
            outcomes = problem.decision.outcomes(query.predict(np.vstack([query.x, some])))
            moved = metrics.proximity(arms[arm], query.x, *scale).mean()
            remote = metrics.remoteness(some, real, *scale, k=1).mean() / len(schema)
            each.append([moved, remote, np.mean(outcomes[1:] != outcomes[0])])
        rows = np.concatenate([arms[arm] for _, arms, _ in made])
        both = (originals, problem.rows[problem.sampled])
        scores.append(
            [*(metrics.realism(r, rows, schema.categorical) for r in both), *np.mean(each, 0)]
        )
    return np.array(scores)


def infidelities(query: Query) -> dict[str, float]:
    """Each explainer's and aggregation's infidelity, as a share of that of saying nothing."""
    problem = query.problem
    reasons, rng = (
        run(find_reasons(query, (), True), query.predict).reasons,
        query.rng("infidelity"),
    )
    values = {name: ran.estimate.values for name, ran in reasons.runs.items()}
    singles = list(values.values())
    weights = [reasons.panel.robustness[name] or 0.0 for name in values]
    values |= {how: aggregate(singles, weights, how) for how in get_args(Aggregation)}
    values[SCREENED] = reasons.values
    # Fresh rows, so that no explainer is judged on the background that it was fitted to.
    background = rng.choice(problem.rows[problem.sampled], _BACKGROUND)
    judged = [np.zeros(len(query.x)), *values.values()]
    silent, *errors = np.asarray(
        metrics.infidelity(
            lambda z: query.goal.score(query.predict(z)), query.x, judged, background, seed=rng
        )
    )
    return {n: e / silent if silent else np.nan for n, e in zip(values, errors, strict=True)}


def signals(record: Record, doubt: float) -> list[float]:
    """The values of ``SIGNALS``. Each is expected to be higher on a false alert."""
    explainers, agreement = record["attribution"]["explainers"], record["agreement"]
    values = [list(explainer["values"].values()) for explainer in explainers]
    cosines = [metrics.cosine(a, b) or 0.0 for a, b in combinations(values, 2)]
    steady = [explainer["robustness"] or 0.0 for explainer in explainers]
    agreed = (agreement["explainers"], np.mean(cosines), agreement["support"], np.mean(steady))
    return [doubt, *(1 - float(value or 0.0) for value in agreed)]


def alerts(table: Table, kind: str, seed: int) -> tuple[Matrix, Mask]:
    """The signals of every cross-validated prediction of the rarer class, and which are false."""
    frame = pd.concat([table.train, table.test])
    counts = frame[table.target].value_counts()
    if len(counts) != 2:
        raise SystemExit(f"Alerts need two classes, and {table.name} has {len(counts)}.")
    found, false, rare = [], [], counts.idxmin()
    for train, test in KFold(_FOLDS, shuffle=True, random_state=seed).split(frame):
        problem = problem_for(replace(table, train=frame.iloc[train]), kind, seed)
        held = frame.iloc[test]
        raised = held[problem.model.predict(held.drop(columns=table.target)) == rare]
        if len(raised):
            queries = queries_for(problem, raised)
            pairs = zip(queries, common.records_for(problem, queries), strict=True)
            found += [signals(record, 1 - query.output.max()) for query, record in pairs]
            false += (raised[table.target] != rare).tolist()
    return np.array(found), np.array(false, dtype=bool)


def areas(found: Matrix, false: Mask, seed: int) -> Matrix:
    """Each signal's AUC, (sample, signal): on the alerts themselves, then on bootstrap samples."""
    rng, groups = np.random.default_rng(seed), []
    for own in (found[false], found[~false]):
        groups.append(np.concatenate([own[None], rng.choice(own, (_RESAMPLES, len(own)))]))
    wins = stats.mannwhitneyu(*groups, axis=1, method="asymptotic").statistic
    return np.asarray(wins / (false.sum() * (~false).sum()))


def show_alerts(table: Table, kind: str, seed: int) -> None:
    found, false = alerts(table, kind, seed)
    title = f"False alerts on {table.name}: {false.sum()} of {len(false)}"
    if false.all() or not false.any():
        print(f"## {title}\n\nAn AUC needs both true and false alerts.\n")
        return

    def cell(values: Matrix, form: str) -> str:
        low, high = np.quantile(values[1:], [0.025, 0.975])
        return f"{values[0]:{form}} ({low:{form}} to {high:{form}})"

    auc = areas(found, false, seed).T
    rows = [
        [name, cell(auc[n], ".2f"), cell(auc[n] - auc[0], "+.2f") if n else ""]
        for n, name in enumerate(SIGNALS)
    ]
    show(title, ["Signal", "AUC", "Less that of the model's doubt"], rows)


def show_realism(results: dict[str, Matrix]) -> None:
    results = results | {"Mean": np.mean(list(results.values()), axis=0)}
    rows = [
        [name, arm, *map("{:.3f}".format, own)]
        for name, scores in results.items()
        for arm, own in zip(ARMS, scores, strict=True)
    ]
    show(f"Realism of {PERTURBATIONS} perturbations a row", ["Table", "Arm", *REALISM], rows)


def show_infidelity(results: dict[str, pd.DataFrame]) -> None:
    pooled = pd.concat(results.values())
    rows = [
        [name, estimate(own), estimate(own - pooled["weighted"], "+.4f") * (name != "weighted")]
        for name, own in pooled[pooled.mean().sort_values().index].items()
    ]
    show(f"Infidelity on all {len(pooled)} rows", ["Method", "Infidelity", "Less weighted"], rows)
    rows = [[n, *(estimate(own.get(n, [])) for own in results.values())] for n in pooled]
    show("Infidelity by table", ["Method", *results], rows)


def main(argv: Sequence[str] | None = None) -> None:
    options = common.parser(__doc__)
    options.add_argument("--model", choices=KINDS, default="boosting")
    options.add_argument("--rows", type=common.count, default=50, help="unseen rows of each table")
    options.add_argument(
        "--alerts", metavar="NAME", help=f"a two-class table (default: {MACHINES}, if it is used)"
    )
    arguments = options.parse_args(argv)
    kind, seed = arguments.model, arguments.seed
    tables = load_tables(arguments.folder, arguments.tables, seed)
    watched = [table for table in tables if table.name == MACHINES]
    if arguments.alerts:
        watched = load_tables(arguments.folder, [arguments.alerts], seed)
    asked = {table.name: common.unseen(table, kind, seed, arguments.rows) for table in tables}
    show_realism({name: realism(queries) for name, queries in asked.items()})
    show_infidelity({name: pd.DataFrame(map(infidelities, own)) for name, own in asked.items()})
    for table in watched:
        show_alerts(table, kind, seed)


if __name__ == "__main__":
    main()
