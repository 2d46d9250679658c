"""What the benchmark commands share: arguments, tables in Markdown, intervals and problems."""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from benchmarks.tasks import Table, fit
from cbr_xai.cycle.job import Job
from cbr_xai.cycle.reuse import reuse
from cbr_xai.cycle.revise import revise
from cbr_xai.errors import ModelError
from cbr_xai.maintenance.register import new_problem
from cbr_xai.problem.define import Choices
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.records import Record
from cbr_xai.tables.schema import instances


def parser(description: str | None) -> argparse.ArgumentParser:
    """The arguments `folder`, `tables` and `seed`, as `load_tables` takes them."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("folder", type=Path, help="a folder of CSV files")
    made.add_argument("--tables", nargs="+", default=[], metavar="NAME", help="use only these")
    made.add_argument("--seed", type=int, default=0)
    return made


def markdown(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = (headers, ["---"] * len(headers), *rows)
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def show(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"## {title}\n\n{markdown(headers, rows)}\n", flush=True)


def interval(values: ArrayLike) -> tuple[float, float]:
    """The mean and the half width of its 95% t interval. NaN values are left out."""
    from scipy.stats import t

    known = np.asarray(values, dtype=float)
    known = known[~np.isnan(known)]
    if len(known) < 2:
        return float(known[0]) if len(known) else np.nan, np.nan
    error = known.std(ddof=1) / np.sqrt(len(known))
    return float(known.mean()), float(t.ppf(0.975, len(known) - 1) * error)


def estimate(values: ArrayLike, form: str = ".3f") -> str:
    """A mean and its interval as the text of one cell."""
    mean, half_width = interval(values)
    if np.isnan(half_width):
        return "n/a" if np.isnan(mean) else f"{mean:{form}}"
    return f"{mean:{form}} ± {half_width:{form.lstrip('+')}}"


def count(text: str) -> int:
    """The type of an argument that counts rows or trials."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def problem_for(table: Table, kind: str, seed: int) -> Problem:
    """A freshly trained model as the engine would register it, with no case base and no policy."""
    choices = Choices(target=table.target, seed=seed)
    return new_problem(fit(table, kind, seed), table.train, choices, plugins=())


def queries_for(problem: Problem, rows: pd.DataFrame) -> list[Query]:
    asked = instances(rows[problem.schema.names], problem.schema.columns)
    outputs = problem.wrapper(problem.schema.encode(asked))
    return [Query(problem, *each) for each in zip(asked, outputs, strict=True)]


def unseen(table: Table, kind: str, seed: int, rows: int) -> list[Query]:
    """Complete test rows, as queries to a freshly trained model."""
    asked = table.questions(rows)
    if len(asked) < rows:
        raise SystemExit(f"{table.name} has only {len(asked)} complete test rows. Lower --rows.")
    return queries_for(problem_for(table, kind, seed), asked)


def job_for(query: Query, **settings: Any) -> Job:
    """The question that `explain(row, full=True, **settings)` asks."""
    question: Any = {"desired": None, "full": True, "settings": settings}
    return Job(query.instance, question, output=query.output)


def records_for(problem: Problem, queries: Sequence[Query], **settings: Any) -> list[Record]:
    """The whole panel's answers, which are not stored."""
    return solved(problem, [job_for(query, **settings) for query in queries])


def solved(problem: Problem, jobs: Sequence[Job]) -> list[Record]:
    """The jobs' records. A failure of the model ends the benchmark."""
    records = []
    for answer in revise(problem, reuse(problem, jobs)):
        if isinstance(answer, ModelError):
            raise answer
        records.append(answer)
    return records
