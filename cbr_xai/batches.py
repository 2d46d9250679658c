"""A stream of rows, taken through the cycle in chunks."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice

from cbr_xai.cases.workspace import View
from cbr_xai.cycle.chunk import Chunk, Outcome
from cbr_xai.cycle.run import run_cycle
from cbr_xai.models.wrapper import FastPathError
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.width import rows_together
from cbr_xai.records import Origin, Question, digest
from cbr_xai.store.entries import StaleError
from cbr_xai.tables.rows import Row
from cbr_xai.workers.dispatch import Workers

_CHUNK = 32  # rows that share model calls and one transaction
_FULL_CHUNK = 4  # the same for the whole panel, where little should be lost to Ctrl-C


def answer(
    view: View, rows: Iterable[Row], question: Question, workers: Workers, origin: Origin = "query"
) -> Iterator[tuple[Row, Outcome]]:
    """Each row with its stored record or its error, in order.

    After an erasure, the rows that are not stored yet are answered again, from a renewed view.
    They are also answered again if a fast path proves wrong, without it.
    """
    source, waiting = iter(rows), deque[Row]()
    while True:
        try:
            chunks = _chunks(view, source, waiting, question, origin)
            with closing(run_cycle(view, chunks, workers)) as retained:
                for outcomes in retained:
                    for _ in outcomes:
                        waiting.popleft()
                    yield from outcomes
            return
        except (StaleError, FastPathError) as error:
            source = chain(waiting.copy(), source)
            waiting.clear()
            if isinstance(error, FastPathError):
                view.problem.drop_fast_path()
                continue
            before = view.problem
            view.renew()
            if origin == "populate":
                source = _without_erased(source, before, view.problem)


def _without_erased(rows: Iterator[Row], before: Problem, after: Problem) -> Iterator[Row]:
    """Nobody asked about these rows, so a reference row that was erased must not come back."""
    kept = set(after.ids.tolist())
    gone = {digest(row["instance"]) for row in before.references if row["id"] not in kept}
    return (row for row in rows if digest(row.instance) not in gone)


def _chunks(
    view: View, source: Iterator[Row], waiting: deque[Row], question: Question, origin: Origin
) -> Iterator[Chunk]:
    """``waiting`` holds the rows that are read and not yet stored."""
    size = rows_together(len(view.problem.schema), _FULL_CHUNK if question["full"] else _CHUNK)
    while rows := list(islice(source, size)):
        waiting.extend(rows)
        yield Chunk(view, rows, question, origin, early=len(waiting) > len(rows))
