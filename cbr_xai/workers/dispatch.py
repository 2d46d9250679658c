"""Where chunks of jobs are solved: here, in local processes as well, or on a Dask cluster."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from numbers import Integral

from cbr_xai.errors import InputError
from cbr_xai.problem.problem import Problem
from cbr_xai.workers.payload import Jobs, Solved, Work


@dataclass(frozen=True)
class Workers:
    """``jobs`` counts the calling process; -1 is one for each core. A cluster has its own size."""

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        jobs, address = self.jobs, self.scheduler
        if isinstance(jobs, bool) or not isinstance(jobs, Integral) or jobs == 0 or jobs < -1:
            raise InputError(
                f"jobs must be a whole number from 1 up, or -1 for all cores, not {jobs!r}."
            )
        if address is not None and not (isinstance(address, str) and address.strip()):
            raise InputError(
                f"scheduler must be an address such as tcp://host:8786, not {address!r}."
            )

    def map(
        self, work: Work, problem: Problem, chunks: Iterator[Jobs]
    ) -> Generator[Solved, None, None]:
        """Each chunk's results, in order. Close it to stop the workers early.

        ``chunks`` is read in the calling thread only, and at most a few for each worker ahead.
        """
        if self.scheduler is not None:
            from cbr_xai.workers.cluster import solve_on_cluster

            return solve_on_cluster(work, problem, chunks, self.scheduler)
        if self.jobs != 1:
            from cbr_xai.workers.local import solve_in_processes

            return solve_in_processes(work, problem, chunks, int(self.jobs))
        return (work(problem, chunk) for chunk in chunks)
