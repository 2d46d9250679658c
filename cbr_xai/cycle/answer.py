"""The cycle: retrieve, reuse, revise, retain, for a stream of questions."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

import numpy as np

from cbr_xai.cycle.draft import Job
from cbr_xai.cycle.retain import retain
from cbr_xai.cycle.retrieve import retrieve
from cbr_xai.cycle.workers import Workers
from cbr_xai.cycle.workspace import View
from cbr_xai.errors import ChangedModelError, ModelError, RowError
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.tables.rows import Row
from cbr_xai.records import Origin, Question, Record, digest
from cbr_xai.store.entries import StaleError

Outcome = Record | RowError
_CHUNK = 32  # rows that share model calls and one transaction
_WHOLE_CHUNK = 4  # the same for the whole panel, where little should be lost to Ctrl-C
_CHUNK_CELLS = 60_000  # a row's memory grows as its width squared, so wide rows come in fewer


def question_key(problem: int, row: Row, question: Question) -> str:
    return digest([problem, row.instance, question])


def answer(
    view: View, rows: Iterable[Row], question: Question, workers: Workers, populating: bool = False
) -> Iterator[tuple[Row, Outcome]]:
    """Each row with its stored record or its error, in order. Reuse and revise run in workers.

    After an erasure, the rows that are not stored yet are answered again, from a renewed view.
    """
    source, waiting = iter(rows), deque[_Chunk]()
    while True:
        try:
            yield from _cycle(view, source, waiting, question, workers, populating)
            return
        except StaleError:
            source = chain([row for chunk in waiting for row in chunk.rows], source)
            waiting.clear()
            before = view.problem
            view.renew()
            if populating:
                source = _without_erased(source, before, view.problem)


def _without_erased(rows: Iterator[Row], before: Problem, after: Problem) -> Iterator[Row]:
    """Nobody asked about these rows, so a reference row that was erased must not come back."""
    kept = set(after.ids.tolist())
    gone = {digest(row["instance"]) for row in before.references if row["id"] not in kept}
    return (row for row in rows if digest(row.instance) not in gone)


def _cycle(
    view: View,
    source: Iterator[Row],
    waiting: deque["_Chunk"],
    question: Question,
    workers: Workers,
    populating: bool,
) -> Iterator[tuple[Row, Outcome]]:
    """``waiting`` holds the chunks that are read and not yet stored."""
    size = min(
        _WHOLE_CHUNK if question["full"] else _CHUNK,
        max(1, _CHUNK_CELLS // len(view.problem.schema) ** 2),
    )

    def retrieved() -> Iterator[list[Job]]:
        while batch := list(islice(source, size)):
            waiting.append(chunk := _Chunk(view, batch, question, populating))
            chunk.early = len(waiting) > 1
            if not populating:
                retrieve(view, list(chunk.open.values()))
            yield list(chunk.open.values())

    with closing(workers.solve(view.problem, retrieved())) as results:
        for solved in results:
            chunk = waiting[0]
            chunk.settle(solved)
            if chunk.early:  # see what it would have seen, had it been read in its turn
                chunk.records |= _recorded(view, chunk.jobs)
            answers = sorted(chunk.records.items())
            kept = retain(view, [(chunk.jobs[n], record) for n, record in answers])
            waiting.popleft()
            outcomes = chunk.errors | dict(zip(sorted(chunk.records), kept, strict=True))
            yield from ((row, outcomes[n]) for n, row in enumerate(chunk.rows))


class _Chunk:
    """Some rows, by position: those in error, those answered before, and those still open."""

    def __init__(self, view: View, rows: list[Row], question: Question, populating: bool) -> None:
        problem, self.rows = view.problem, rows
        self.early = False  # whether it was read before the chunks ahead of it were stored
        self.errors: dict[int, Outcome] = {n: row.error for n, row in enumerate(rows) if row.error}
        self.jobs: dict[int, Job] = {}
        for n, row in enumerate(rows):
            if row.instance is not None:
                own = view.feedback.applied(
                    question, row.instance, row.subject, problem.schema.names
                )
                origin: Origin = "populate" if populating else "query"
                key = question_key(problem.id, row, own)
                self.jobs[n] = Job(row.instance, own, row.subject, key, origin, row.picture)
        for n, error in zip(
            list(self.jobs), predict(problem, list(self.jobs.values())), strict=True
        ):
            if error:
                self._fail(n, error)
        self.records = _recorded(view, self.jobs)
        for n, record in self.records.items():
            problem.confirm(record["prediction"], self.jobs[n].output)
        self.open = {n: job for n, job in self.jobs.items() if n not in self.records}

    def _fail(self, n: int, error: ModelError) -> None:
        self.errors[n] = RowError(f"{self.rows[n].place}: {error}")
        del self.jobs[n]

    def settle(self, solved: Sequence[Record | ModelError]) -> None:
        for n, result in zip(self.open, solved, strict=True):
            if isinstance(result, ModelError):
                self._fail(n, result)
            else:
                self.records[n] = result


def predict(problem: Problem, jobs: Sequence[Job]) -> list[ModelError | None]:
    """Set each job's output. Where the model fails, halve the jobs until the cause is alone."""
    for job in jobs:
        job.picture = problem.picture(job.instance, job.picture)
    try:
        outputs = problem.outputs_for(problem.schema.encode([job.instance for job in jobs]))
    except ModelError as error:
        if isinstance(error, ChangedModelError) or not jobs:
            raise
        if len(jobs) == 1:
            problem.outputs_for(np.empty((0, len(problem.schema))))  # the row's fault, or not?
            return [_with_suspects(problem, jobs[0], error)]
        return predict(problem, jobs[: len(jobs) // 2]) + predict(problem, jobs[len(jobs) // 2 :])
    for job, output in zip(jobs, outputs, strict=True):
        job.output = output
    return [None] * len(jobs)


def _with_suspects(problem: Problem, job: Job, error: ModelError) -> ModelError:
    """A model's own message names its inner columns, if any. This names the user's."""
    suspects = []
    for feature in () if problem.images else problem.schema.features:
        value = job.instance[feature.name]
        if value is None and not feature.has_missing:
            suspects.append(f"column {feature.name!r} is empty")
        elif feature.kind == "category" and feature.code(value) >= feature.known:
            suspects.append(f"column {feature.name!r} holds {value!r}")
    if not suspects:
        return error
    return ModelError(f"{' and '.join(suspects[:3])}, unlike any reference row, and {error}")


def _recorded(view: View, jobs: dict[int, Job]) -> dict[int, Record]:
    """Earlier answers to the same questions: the subject's own, or else another's to copy."""
    found = view.store.find([job.key for job in jobs.values()])
    ids = {}
    for n, job in jobs.items():
        if answers := found.get(job.key):
            ids[n] = next((a.id for a in answers if a.subject == job.subject), answers[-1].id)
    records = view.store.get_many(ids.values()) if ids else {}
    return {
        n: record
        for n, number in ids.items()
        if (record := records.get(number))
        and (record["subject"] == jobs[n].subject or record["state"] >= view.snapshot.erasures)
    }
