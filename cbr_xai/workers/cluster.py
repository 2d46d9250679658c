"""Solving chunks on a Dask cluster. Its workers compute; only the caller reads and writes."""

import time
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from copy import copy
from itertools import islice
from typing import Any

from cbr_xai.errors import ClusterError, require
from cbr_xai.models.containment import quiet
from cbr_xai.problem.problem import Problem
from cbr_xai.workers.payload import Jobs, Payload, Solved, Work

CONNECT_SECONDS = 4
PATIENCE_SECONDS = 60  # for a cluster without workers, which may be starting them
_AHEAD = 4  # chunks read ahead for each of the cluster's threads


def solve_on_cluster(
    work: Work, problem: Problem, chunks: Iterator[Jobs], address: str
) -> Generator[Solved, None, None]:
    """Each chunk's results, in order. Dask itself gives a lost worker's chunks to another."""
    distributed = require("distributed", "dask", "A Dask cluster")
    payload = Payload(work, problem)
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"cannot reach a Dask scheduler at {address!r}. Check the address, such as "
            "tcp://host:8786, and that `dask scheduler` is running there."
        ) from error
    with closing(client):
        # A task's result, unlike scattered data, can be made again after every worker is lost.
        with quiet:  # that the task is large
            shared = client.submit(copy, payload, pure=False)
        window, threads = deque[Any](), 0
        lost = (distributed.KilledWorker, distributed.client.ClosedClientError, CancelledError)
        while True:
            fresh = list(islice(chunks, max(0, _AHEAD * max(1, threads) - len(window))))
            if not fresh and not window:
                return
            try:
                window += (client.submit(Payload.solve, shared, jobs, pure=False) for jobs in fresh)
                solved, threads = _wait(client, window.popleft())
            except (OSError, RuntimeError, *lost) as error:
                raise ClusterError(
                    f"the Dask cluster at {address!r} stopped working ({error}). "
                    "The answers so far are stored; run it again to carry on."
                ) from error
            yield solved


def _wait(client: Any, future: Any) -> tuple[Solved, int]:
    """A chunk's results, and how many threads the cluster has now."""
    staffed = time.monotonic()
    while True:
        if threads := sum(client.nthreads().values()):
            staffed = time.monotonic()
        with suppress(TimeoutError):
            return future.result(timeout=1), threads
        if time.monotonic() - staffed > PATIENCE_SECONDS and not threads:
            raise TimeoutError("it has no workers")
