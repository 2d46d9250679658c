"""What the cases add to the durability of advice: an ablation, and a curve over their number."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import runs, scoring
from benchmarks.bench import Bench
from benchmarks.common import count, show, solved
from benchmarks.tasks import KINDS, ROWS, Task, load_tasks
from cbr_xai import Engine
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.cycle.retrieve import retrieve
from cbr_xai.records import Json, Question
from cbr_xai.search.parameters import SEARCH

_SHIFTS = (1.0, 0.0, -1.0)  # added to the log-odds of durability, to trade it against effort
_BASE, _ALL = "One learnt margin", "+ the MCF term (the default)"


def _without_advice(job: Job) -> Job:
    cases = [replace(case, advice=case.advice[:0], options=0) for case in job.cases]
    return replace(job, cases=cases)


def _law(job: Job, **changes: Any) -> Job:
    return replace(job, retraining=job.retraining and replace(job.retraining, **changes))


# The reasons keep their cases throughout, so that only the advice differs.
VARIANTS: dict[str, Callable[[Job], Job]] = {
    "No cases: the score's variation": lambda job: _without_advice(replace(job, retraining=None)),
    _BASE: lambda job: _without_advice(_law(job, moves={}, cases={})),
    "+ the moves that held": lambda job: _without_advice(_law(job, cases={})),
    "+ the neighbours' margin": _without_advice,
    "+ reused advice": lambda job: job,
    _ALL: lambda job: job,
}


def _scored(task: Task, engine: Engine, rows: int) -> Callable[[Callable[[Job], Job]], list[float]]:
    """Gives a function from a variant to its mean durability and effort. Nothing is stored."""
    view, bench = engine._workspace.view(), Bench(task.table, task.model, task.seed)
    problem, asked = view.problem, task.questions(rows).to_dict("records")
    wanted = problem.decision.desired(task.desired)
    question: Question = {
        "desired": wanted,
        "full": False,
        "settings": {"generators": ["reused", "search", "guided"]},
    }
    ready = predicted(problem, [Job(problem.schema.parse(row), question) for row in asked])
    jobs = retrieve(view, [job for job in ready if isinstance(job, Job)])
    retrained, coded = task.retrained(rows), bench.encode(asked)

    def score(variant: Callable[[Job], Job]) -> list[float]:
        found = scoring.answers(bench, solved(problem, list(map(variant, jobs))))[1]
        means = scoring.advice_measures(bench, task, retrained, coded, found).mean()
        return [means["durability"], means["effort"]]

    return score


def _one_margin(job: Job, shift: float) -> Job:
    return VARIANTS[_BASE](_law(job, shift=shift + (job.retraining.shift if job.retraining else 0)))


def ablation(task: Task, rows: int, out: Path, cases: int) -> Json:
    with runs.opened_copy(task, runs.populated(task, out, cases)[0]) as engine:
        score = _scored(task, engine, rows)
        with patch("cbr_xai.search.objective.SEARCH", replace(SEARCH, disagreement=0.0)):
            result = {name: score(variant) for name, variant in VARIANTS.items() if name != _ALL}
            margins = [score(partial(_one_margin, shift=shift)) for shift in _SHIFTS]
        return {"variants": result | {_ALL: score(VARIANTS[_ALL])}, "margins": margins}


def curve(task: Task, rows: int, sizes: list[int]) -> Json:
    with tempfile.TemporaryDirectory() as folder, task.engine(Path(folder, "cases")) as engine:
        points = {}
        for size in sorted(sizes):
            if size:
                engine.populate(count=size)
            points[str(size)] = _scored(task, engine, rows)(lambda job: job)
    return {"variants": points}


def _means(pairs: list[list[float]]) -> tuple[float, float]:
    """Over tasks: the mean share of broken advice, and the geometric mean of the effort."""
    durability, effort = np.transpose(pairs)
    return float(1 - durability.mean()), float(np.exp(np.log(effort).mean()))


def report(out: Path) -> None:
    for kind in (*KINDS, None):
        results = runs.results_in(out / "ablation").values()
        if own := [result for result in results if kind in (None, result["kind"])]:
            broken, efforts = np.transpose(
                [_means([r["margins"][n] for r in own]) for n in range(len(_SHIFTS))]
            )
            lines = []
            for name in VARIANTS:
                share, effort = _means([result["variants"][name] for result in own])
                equal = np.interp(effort, efforts, broken, left=np.nan, right=np.nan)
                lines.append([name, f"{share:.3f}", f"{effort:.3f}", f"{share / equal:.2f}"])
            headers = ["", "Broken", "Effort", "Broken ÷ one margin at that effort"]
            show(f"Ablation, {kind or 'all models'}, {len(own)} tasks", headers, lines)
    if own := list(runs.results_in(out / "curve").values()):
        means = {size: _means([r["variants"][size] for r in own]) for size in own[0]["variants"]}
        lines = [[size, f"{share:.3f}", f"{effort:.3f}"] for size, (share, effort) in means.items()]
        show(f"By the number of cases, {len(own)} tasks", ["Cases", "Broken", "Effort"], lines)


def main() -> None:
    options = runs.run_parser(__doc__, KINDS, ROWS)
    options.add_argument("--curve", nargs="+", type=count, metavar="N", help="numbers of cases")
    given = options.parse_args()
    tasks = load_tasks(runs.chosen_tables(given), given.kinds, given.seed, given.cache)
    if given.curve and not given.report:
        runs.run(tasks, given.out / "curve", lambda t: curve(t, given.rows, [0, *given.curve]))
    elif not given.report:
        runs.run(
            tasks, given.out / "ablation", lambda t: ablation(t, given.rows, given.out, given.cases)
        )
    report(given.out)


if __name__ == "__main__":
    main()
