"""Does the case base earn its place? Selection, reuse and size, each taken away in turn."""

import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from joblib import Parallel, delayed

from benchmarks import scoring
from benchmarks.bench import Bench
from benchmarks.common import count, estimate, parser, show, solved
from benchmarks.tasks import KINDS, Table, fit, load_tables
from cbr_xai import Engine
from cbr_xai.arrays import Matrix
from cbr_xai.cases.workspace import View
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.cycle.retrieve import retrieve
from cbr_xai.methods.registry import EXPLAINERS, PACKAGED
from cbr_xai.records import Json, Question

_SIZES = (0, 10, 25, 50, 100, 200, 500, 1000)
_USUAL = 200
_FLOOR = 0.97  # of the faithfulness with all explainers, for the best fixed pair and the oracle
_LIGHT = [name for name in EXPLAINERS if name not in PACKAGED]
_MEASURES = ("disagreement", "faithfulness", "distance", "model rows", "widened")


def _scores(bench: Bench, view: View, asked: int, settings: Json, reuse: bool = True) -> Matrix:
    """One row of ``_MEASURES`` per question. Nothing is stored, so no variant teaches the next."""
    problem, questions = view.problem, bench.table.questions(asked).to_dict("records")
    rows, jobs = bench.encode(questions), []
    for row, x in zip(questions, rows, strict=True):
        wanted = problem.decision.desired(bench.desired(x))
        question: Question = {"desired": wanted, "full": False, "settings": settings}
        jobs.append(Job(problem.schema.parse(row), question))
    jobs = retrieve(view, [job for job in predicted(problem, jobs) if isinstance(job, Job)])
    if not reuse:
        jobs = [
            replace(j, cases=[replace(c, options=c.options[:0]) for c in j.cases]) for j in jobs
        ]
    records = solved(problem, jobs)
    values, found = scoring.answers(bench, records)
    return np.column_stack(
        [
            scoring.disagreements(rows, values, found),
            scoring.faithfulness(bench, rows, values),
            [next((c["distance"] for c in r["counterfactuals"]), np.nan) for r in records],
            [record["cost"]["model_rows"] for record in records],
            [bool(record["widened"]) for record in records],
        ]
    )


def _selections(bench: Bench, view: View, asked: int) -> dict[str, Matrix]:
    """The best fixed pair and the oracle are chosen with hindsight, on the rows scored."""

    def fixed(names: Sequence[str]) -> Matrix:
        return _scores(bench, view, asked, {"explainers": list(names), "selection": "all"})

    everyone = fixed(_LIGHT)
    pairs = np.array([fixed(pair) for pair in combinations(_LIGHT, 2)])
    means = np.nanmean(pairs, axis=1)
    faithful = means[:, 1] >= min(_FLOOR * everyone[:, 1].mean(), means[:, 1].max())
    floors = np.minimum(everyone[:, 1] - (1 - _FLOOR) * abs(everyone[:, 1]), pairs[..., 1].max(0))
    best = np.where(pairs[..., 1] >= floors, np.nan_to_num(pairs[..., 0]), np.inf).argmin(axis=0)
    return {
        "retrieval (the default)": _scores(bench, view, asked, {}),
        "all six light explainers": everyone,
        "a random pair (mean of all)": pairs.mean(axis=0),
        "the best fixed pair": pairs[np.where(faithful, means[:, 0], np.inf).argmin()],
        "the oracle (best pair per row)": pairs[best, np.arange(len(best))],
        "retrieval, no reused counterfactuals": _scores(bench, view, asked, {}, reuse=False),
    }


def _task(table: Table, kind: str, seed: int, asked: int, largest: int) -> tuple[Json, Json]:
    bench, curve, variants = Bench(table, fit(table, kind, seed), seed), {}, {}
    with (
        tempfile.TemporaryDirectory() as folder,
        Engine.create(folder, model=bench.model, data=table.train, target=table.target) as engine,
        warnings.catch_warnings(action="ignore"),
    ):
        for size in (size for size in _SIZES if size <= largest):
            if size:
                engine.populate(count=size)
            curve[f"{size} cases"] = _scores(bench, engine._workspace.view(), asked, {})
            if size == min(_USUAL, largest):
                variants = _selections(bench, engine._workspace.view(), asked)
    return variants, curve


def _show(title: str, tasks: Sequence[dict[str, Matrix]], base: str) -> None:
    """Faithfulness and distance are divided by the task's mean for ``base``; rows are pooled."""
    pooled = {}
    for name in tasks[0]:
        means = [np.nanmean(task[base], axis=0) for task in tasks]
        units = [np.array([1, mean[1], mean[2], 1, 1]) for mean in means]
        pooled[name] = np.vstack([t[name] / unit for t, unit in zip(tasks, units, strict=True)])
    lines = []
    for name, own in pooled.items():
        gaps = [estimate((own - pooled[base])[:, n], "+.3f") for n in range(3)]
        rest = f"{own[:, 3].mean():,.0f}", f"{own[:, 4].mean():.0%}"
        lines.append([name, estimate(own[:, 0]), *(["", "", ""] if name == base else gaps), *rest])
    headers = ["", "Disagreement", *(f"Δ {name}" for name in _MEASURES[:3]), *_MEASURES[3:]]
    show(title, headers, lines)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--models", nargs="+", choices=KINDS, default=KINDS)
    options.add_argument("--rows", type=count, default=40)
    options.add_argument("--cases", type=int, choices=_SIZES[1:], default=_USUAL)
    options.add_argument("--jobs", type=int, default=1, help="tasks to run side by side")
    given = options.parse_args()
    tables = load_tables(given.folder, given.tables, given.seed)
    results = Parallel(given.jobs, verbose=10)(
        delayed(_task)(table, kind, given.seed, given.rows, given.cases)
        for table in tables
        for kind in given.models
    )
    variants, curves = zip(*results, strict=True)
    _show("Selection and reuse", variants, "retrieval (the default)")
    _show("Learning curve", curves, f"{min(_USUAL, given.cases)} cases")


if __name__ == "__main__":
    main()
