"""Where chunks of jobs are solved."""

from collections.abc import Iterator
from dataclasses import dataclass

from cbr_xai.cycle.draft import Job
from cbr_xai.cycle.solve import solve
from cbr_xai.errors import ModelError
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Record


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    scheduler: str | None = None

    def solve(
        self, problem: Problem, chunks: Iterator[list[Job]]
    ) -> Iterator[list[Record | ModelError]]:
        """Each chunk's results, in order."""
        return (solve(problem, chunk) for chunk in chunks)
