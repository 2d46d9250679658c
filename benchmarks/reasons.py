"""Are the principal reasons the same whatever the seed, the history or the explainers that ran?

python -m benchmarks.reasons FOLDER [--tables NAME...] [--kinds KIND...] [--cache FOLDER]

The advice is left out, since it has no say in the reasons: a case here is the whole panel's
attribution of a training row, and a question's neighbours are retrieved as the engine would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import count, parser, queries_for, show
from benchmarks.tasks import CASES, KINDS, ROWS, TUNING, Task, load_tables, load_tasks
from cbr_xai import metrics
from cbr_xai.arrays import Matrix, Vector
from cbr_xai.cases.case import Case, case_from
from cbr_xai.cases.vectors import index_entries
from cbr_xai.maintenance.register import new_problem
from cbr_xai.models.tasks import gather, metered, run
from cbr_xai.problem.define import Choices
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.ensemble import Reasons
from cbr_xai.reasons.find import find_reasons
from cbr_xai.reasons.labels import principal
from cbr_xai.reasons.record import attribution_of
from cbr_xai.reasons.selection import wanted_explainers
from cbr_xai.store.entries import StoredCase

SIZES = (0, 25, 200, 1_000)
MEASURES = ("Rebuilt", "Whole panel", "Twins", "Faithfulness ÷ SHAP", "Rows ÷ every light one")
_REBUILT_CASES = 120
_TWIN_SCORE = 0.002
_DELETION_ROWS = 50
_SHAP_ROWS = 100
_AS_GOOD = 0.95  # the share of rows on which a fixed subset must match the whole panel


def alike(first: Vector, second: Vector) -> bool:
    return set(principal(first).tolist()) == set(principal(second).tolist())


def same(first: Sequence[Reasons], second: Sequence[Reasons]) -> float:
    pairs = list(zip(first, second, strict=True))
    return float(np.mean([alike(a.values, b.values) for a, b in pairs] or np.nan))


@dataclass
class CaseBase:
    """A problem and its cases, in memory."""

    task: Task
    problem: Problem
    cases: list[Case]
    vectors: Matrix
    groups: Vector

    @classmethod
    def build(cls, task: Task, size: int, seed: int) -> "CaseBase":
        table = task.table.train.sample(frac=1, random_state=seed)
        choices = Choices(target=task.table.target, policy=task.policy(), seed=seed)
        problem = new_problem(task.model, table, choices, plugins=())
        rows = _balanced(task, table.drop(columns=task.table.target), size)
        empty = cls(task, problem, [], np.empty(0), np.empty(0))
        found = empty.explain(rows, full=True, light=True)
        nothing = np.empty((0, len(problem.schema)), dtype=bool)
        stored = [
            StoredCase(n, own.query.instance, attribution_of(own, nothing), [])
            for n, own in enumerate(found)
        ]
        cases = [case_from(problem, case) for case in stored]
        return cls(task, problem, cases, *empty.place([own.query for own in found]))

    def place(self, queries: Sequence[Query]) -> tuple[Matrix, Vector]:
        predictions = [self.problem.decision.prediction(query.output) for query in queries]
        entries = index_entries(self.problem, np.array([q.x for q in queries]), predictions)
        return np.array([e.vector for e in entries]), np.array([e.group for e in entries])

    def explain(
        self, rows: pd.DataFrame, full: bool = False, size: int = CASES, light: bool = False
    ) -> list[Reasons]:
        """With the first ``size`` cases. ``light`` leaves out shap, which no case needs."""
        problem, tasks = self.problem, []
        names = [name for name in problem.spec.panel["explainers"] if name != "shap"]
        settings = problem.settings.changed({"explainers": names} if light else {})
        queries = [
            Query(problem, q.instance, q.output, None if light else self.task.desired, settings)
            for q in queries_for(problem, rows)
        ]
        for query, vector, group in zip(queries, *self.place(queries), strict=True):
            near = []
            if not full:
                like = np.flatnonzero(self.groups[:size] == group)
                order = np.linalg.norm(self.vectors[like] - vector, axis=1).argsort()
                near = [self.cases[n] for n in like[order[: settings.neighbours]]]
            tasks.append(metered(find_reasons(query, near, full), query.cost))
        return [
            found.reasons
            for start in range(0, len(tasks), 20)
            for found in run(gather(tasks[start : start + 20]), problem.wrapper)
        ]


def _balanced(task: Task, rows: pd.DataFrame, size: int) -> pd.DataFrame:
    """Rows of the adverse outcome and of the others in turns, as long as both last."""
    wanted = pd.Series(task.wanted(rows))
    return rows.iloc[wanted.groupby(wanted).cumcount().argsort(kind="stable")[:size]]


def twins(base: CaseBase, rows: pd.DataFrame, told: Sequence[Reasons]) -> tuple[float, int]:
    """Each row with one unit more of its least important number, if the score stays."""
    schema, moved = base.problem.schema, rows.reset_index(drop=True)
    numbers = np.flatnonzero(~schema.categorical)
    for place, own in enumerate(told):
        moved.loc[place, schema.names[numbers[np.abs(own.values[numbers]).argmin()]]] += 1
    pairs = [
        (own, twin)
        for own, twin in zip(told, base.explain(moved), strict=True)
        if abs(own.query.score - own.query.goal.score(twin.query.output))
        < _TWIN_SCORE * base.problem.decision.spread
    ]
    return same([own for own, _ in pairs], [twin for _, twin in pairs]), len(pairs)


def faithfulness(base: CaseBase, told: Sequence[Reasons]) -> float:
    """Ours over that of shap's `Explainer`, with 100 background rows."""
    import shap

    problem, rng = base.problem, np.random.default_rng(1)
    pool = problem.rows[problem.sampled & ~np.isnan(problem.rows).any(axis=1)]
    background, donors = (rng.choice(pool, size) for size in (_SHAP_ROWS, _DELETION_ROWS))
    rows = np.array([own.query.x for own in told])

    def explain() -> pd.DataFrame:
        found = shap.Explainer(problem.wrapper, background, seed=0)(rows, silent=True).values
        found = found.reshape(*rows.shape, -1)
        values = [own.query.goal.score(each) for own, each in zip(told, found, strict=True)]
        return pd.DataFrame(values, columns=problem.schema.names)

    def fall(query: Query, values: Vector) -> float:
        return metrics.deletion(
            lambda z: query.goal.score(query.predict(z)), query.x, values, donors
        )

    theirs = base.task.cached(f"shap-values-{len(told)}", explain).to_numpy()
    ours = np.mean([fall(own.query, own.values) for own in told])
    return float(ours / np.mean([fall(own.query, v) for own, v in zip(told, theirs, strict=True)]))


def model_rows(told: Sequence[Reasons]) -> float:
    return float(np.mean([own.query.cost["model_rows"] for own in told]))


def best_fixed_subset(whole: Sequence[Reasons]) -> tuple[str, float]:
    """The cheapest subset that nearly always gives the whole panel's reasons, found in hindsight.

    Its rows are those of the explainers alone, over those of every light explainer.
    """
    names = [n for n in wanted_explainers(whole[0].panel) if all(n in own.runs for own in whole)]
    rows = {name: np.mean([own.runs[name].model_rows for own in whole]) for name in names}

    def matches(subset: Sequence[str], own: Reasons) -> bool:
        weights = own.weights * np.isin(list(own.runs), subset)
        return alike(weights @ own.shares, own.values)

    subsets = [subset for n in range(1, len(names)) for subset in combinations(names, n)]
    good = [s for s in subsets if np.mean([matches(s, own) for own in whole]) >= _AS_GOOD]
    best = min(good, key=lambda subset: sum(rows[n] for n in subset), default=tuple(names))
    return " + ".join(best), float(sum(rows[n] for n in best) / sum(rows.values()))


def measure(task: Task, rows: int, sizes: Sequence[int]) -> tuple[list[float], list[str]]:
    """A task's values of ``MEASURES``, and its row of the table of savings."""
    asked, base = task.questions(rows), CaseBase.build(task, max(*sizes, CASES), seed=0)
    told, whole = base.explain(asked), base.explain(asked, full=True)
    every = model_rows(base.explain(asked, full=True, light=True))
    rebuilt = CaseBase.build(task, _REBUILT_CASES, seed=1).explain(asked)
    saving = model_rows(told) / every
    scores = [same(told, rebuilt), same(told, whole), twins(base, asked, told)[0]]
    savings = [f"{model_rows(base.explain(asked, size=size)) / every:.2f}" for size in sizes]
    subset, part = best_fixed_subset(whole)
    row = [task.name, f"{every:,.0f}", *savings, f"{part:.2f}", subset]
    return [*scores, faithfulness(base, told), saving], row


def main(arguments: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    options.add_argument("--rows", type=count, default=ROWS)
    options.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="numbers of cases")
    options.add_argument("--cache", type=Path, help="a folder for fitted models and SHAP values")
    given = options.parse_args(arguments)
    tables = load_tables(given.folder, given.tables, given.seed)
    parts = {"tuning tables": True, "other tables": False}
    for title, tuning in parts.items():
        own = [table for table in tables if (table.name in TUNING) == tuning]
        results = {
            task.name: measure(task, given.rows, given.sizes)
            for task in load_tasks(own, given.kinds, given.seed, given.cache)
            if len(task.questions(1))
        }
        if results:
            _report(title, results, given.sizes)


def _report(
    title: str, results: dict[str, tuple[list[float], list[str]]], sizes: Sequence[int]
) -> None:
    frame = pd.DataFrame({name: scores for name, (scores, _) in results.items()}).T
    means = [*frame.iloc[:, :3].mean(), *np.exp(np.log(frame.iloc[:, 3:]).mean())]
    worst = [*frame.iloc[:, :4].min(), frame.iloc[:, 4].max()]
    frame.loc["Mean"], frame.loc["Worst"] = means, worst
    lines = ([name, *(f"{value:.3f}" for value in row)] for name, row in frame.iterrows())
    show(f"The same principal reasons: {title}", ["Task", *MEASURES], lines)
    cases = [f"{size:,} cases" for size in sizes]
    headers = ["Task", "Every light explainer", *cases, "Best fixed subset", "Which is"]
    show(f"Model rows: {title}", headers, (row for _, row in results.values()))


if __name__ == "__main__":
    main()
