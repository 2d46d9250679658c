"""Runs that can be stopped and resumed, with one JSON file a task, and their summaries."""

import argparse
import json
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import count, parser, show
from benchmarks.tasks import CASES, TUNING, Table, Task, load_tables
from cbr_xai import Engine
from cbr_xai.records import Json


def run_parser(description: str | None, kinds: Sequence[str], rows: int) -> argparse.ArgumentParser:
    made = parser(description)
    made.add_argument("--out", type=Path, required=True, help="a new folder, or one to resume")
    made.add_argument("--cache", type=Path, help="keep models and the peers' answers here")
    made.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    made.add_argument("--rows", type=count, default=rows)
    made.add_argument("--cases", type=count, default=CASES)
    made.add_argument(
        "--tuning", nargs="*", default=TUNING, metavar="NAME", help="constants were chosen on these"
    )
    made.add_argument("--report", action="store_true", help="only print the results in --out")
    return made


def chosen_tables(given: argparse.Namespace) -> list[Table]:
    """The tables that the arguments name, with those that constants were chosen on first."""
    tables = load_tables(given.folder, given.tables, given.seed)
    return sorted(tables, key=lambda table: table.name not in given.tuning)


def run(tasks: Iterable[Task], folder: Path, measure: Callable[[Task], Json]) -> None:
    """Measure, on one thread, each task that has no result in the folder yet."""
    folder.mkdir(parents=True, exist_ok=True)
    for task in tasks:
        path, start = folder / f"{task.name}.json", time.process_time()
        if path.exists():
            continue
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            if task.questions().empty:
                print(f"{task.name}: no unseen row has the adverse outcome", file=sys.stderr)
                continue
            result = {"table": task.table.name, "kind": task.kind} | measure(task)
        path.with_suffix(".part").write_text(json.dumps(result, indent=1, default=float))
        path.with_suffix(".part").replace(path)
        print(f"{task.name}: {time.process_time() - start:.0f} s", file=sys.stderr, flush=True)


def results_in(folder: Path) -> dict[str, Json]:
    return {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}


def populated(task: Task, out: Path, cases: int) -> tuple[Path, float]:
    """A case base that the runs in ``out`` share, and the milliseconds that a case took.

    The time includes the work that `populate` does once, such as refitting the model.
    """
    folder = out / "casebases" / f"{task.name}-{task.seed}-{cases}"
    done = folder / "populate.json"
    if not done.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with task.engine(folder / "casebase") as engine:
            start = time.perf_counter()
            added = engine.populate(count=cases).added
            done.write_text(json.dumps(1000 * (time.perf_counter() - start) / added))
    return folder / "casebase", json.loads(done.read_text())


@contextmanager
def opened_copy(task: Task, casebase: Path) -> Iterator[Engine]:
    """An engine on a copy, so that no run finds the questions of another."""
    with tempfile.TemporaryDirectory(dir=casebase.parent) as folder:
        copy = shutil.copytree(casebase, Path(folder, "casebase"))
        with Engine.open(copy, model=task.model) as engine:
            yield engine


@dataclass(frozen=True)
class Measure:
    """A line of a summary. With ``against`` it is a ratio, and otherwise a share or an error."""

    name: str
    target: str
    worst: Literal["lowest", "highest"]
    value: Callable[[Json], float]
    against: Callable[[Json], float] | None = None
    of_means: bool = False  # the ratio of the means over tasks, in place of the geometric mean

    def _parts(self, result: Json) -> tuple[float, float]:
        return self.value(result), self.against(result) if self.against else 1.0

    def cell(self, result: Json) -> str:
        own, other = self._parts(result)
        if np.isnan(own + other):
            return "n/a"
        return f"{own:.2f} / {other:.2f}" if self.of_means else f"{np.divide(own, other):.2f}"

    def over(self, results: dict[str, Json]) -> list[str]:
        """The result over the tasks that have one, and the worst of them."""
        parts = {name: self._parts(result) for name, result in results.items()}
        parts = {name: pair for name, pair in parts.items() if not np.isnan(sum(pair))}
        if not parts:
            return ["n/a", ""]
        own, other = np.array(list(parts.values())).T
        if self.against and not self.of_means:
            each = own / other
            mean = np.exp(np.log(each).mean())
        else:
            each, mean = own - other, own.mean() / other.mean()
        worst = list(parts)[each.argmin() if self.worst == "lowest" else each.argmax()]
        some = f" ({len(parts)} tasks)" if len(parts) < len(results) else ""
        return [f"{mean:.3f}{some}", f"{self.cell(results[worst])} ({worst})"]


def groups(results: dict[str, Json], tuning: Collection[str]) -> dict[str, dict[str, Json]]:
    """The results for the tables that constants were chosen on, and for the others."""
    split = {
        title: {name: r for name, r in results.items() if (r["table"] in tuning) == tuned}
        for title, tuned in (("tuning tables", True), ("other tables", False))
    }
    return {title: own for title, own in split.items() if own}


def summarise(
    title: str, measures: Sequence[Measure], results: dict[str, Json], tuning: Collection[str]
) -> None:
    for group, own in groups(results, tuning).items():
        lines = [[measure.name, measure.target, *measure.over(own)] for measure in measures]
        show(f"{title}, {group} ({len(own)} tasks)", ["", "Target", "Result", "Worst task"], lines)
    lines = [[name, r["rows"], *(m.cell(r) for m in measures)] for name, r in results.items()]
    show(f"{title}, by task", ["Task", "rows", *(measure.name for measure in measures)], lines)


def least(values: Iterable[float]) -> float:
    """The smallest value that is known, or NaN."""
    return min((value for value in values if not np.isnan(value)), default=np.nan)
