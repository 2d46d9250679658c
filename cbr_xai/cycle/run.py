"""The cycle: retrieve, reuse, revise, retain."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import tee

from cbr_xai.cases.workspace import View
from cbr_xai.cycle.chunk import Chunk, Outcome
from cbr_xai.cycle.retain import retain
from cbr_xai.cycle.retrieve import retrieve
from cbr_xai.cycle.reuse import reuse
from cbr_xai.cycle.revise import revise
from cbr_xai.tables.rows import Row
from cbr_xai.workers.dispatch import Workers


def run_cycle(
    view: View, chunks: Iterator[Chunk], workers: Workers
) -> Generator[list[tuple[Row, Outcome]], None, None]:
    """Each chunk's rows and their records. The middle phases need no store, so run in workers."""
    ahead, behind = tee(chunks)
    retrieved = (retrieve(view, list(chunk.open.values())) for chunk in ahead)
    revised = workers.map(lambda p, jobs: revise(p, reuse(p, jobs)), view.problem, retrieved)
    with closing(revised):
        for records, chunk in zip(revised, behind, strict=True):
            yield chunk.outcomes(retain(view, chunk.settle(records)))
