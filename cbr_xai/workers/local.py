"""Solving chunks on this machine's cores.

A new process needs seconds for its imports. So the calling process works too and never waits: a
worker gets chunks only once it is warm, and the caller solves whatever nobody else has finished.
"""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from joblib import cpu_count
from joblib.externals.loky.backend.context import LokyContext
from joblib.externals.loky.backend.process import LokyProcess
from joblib.externals.loky.process_executor import ProcessPoolExecutor, ShutdownExecutorError
from threadpoolctl import threadpool_limits

from cbr_xai.problem.problem import Problem
from cbr_xai.workers.payload import Jobs, Payload, Solved, Work

AHEAD = 4  # chunks read ahead for each process
_QUEUED = 3  # chunks that a worker holds, to stay busy while the caller solves one of its own
_STOP_SECONDS = 2
_ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM")
}
_LOST = (BrokenExecutor, ShutdownExecutorError)
_held: list[Payload] = []  # in a worker, its problem


@dataclass
class _Slot:
    jobs: Jobs
    solved: Solved | None = None
    future: Future[Solved] | None = None

    def collect(self) -> None:
        """Take a worker's results; if the worker was lost, the chunk is free again."""
        if self.solved is None and self.future and self.future.done():
            future, self.future = self.future, None
            with suppress(*_LOST):
                self.solved = future.result()


def solve_in_processes(
    work: Work, problem: Problem, chunks: Iterator[Jobs], count: int
) -> Generator[Solved, None, None]:
    """Each chunk's results, in order, from this process and up to ``count`` - 1 others."""
    count = cpu_count() if count == -1 else count
    window, workers, payload = deque[_Slot](), list[_Worker](), None
    try:
        while True:
            while len(window) < AHEAD * count and (jobs := next(chunks, None)) is not None:
                window.append(_Slot(jobs, None if jobs else []))
            if not window:
                return
            for slot in window:
                slot.collect()
            unsolved = [slot for slot in window if slot.solved is None]
            while len(workers) < min(count, len(unsolved)) - 1:
                payload = payload or Payload(work, problem)
                workers.append(_Worker(payload, unsolved[0].jobs[:1]))
            free = deque(slot for slot in unsolved if slot.future is None)
            own = free.popleft() if free else None
            for worker in workers:
                worker.take(free)
            if window[0].solved is not None:
                yield window.popleft().solved or []
            else:
                own = own or unsolved[-1]  # the one that its worker would come to last
                with threadpool_limits(1):
                    own.solved = work(problem, own.jobs)
    finally:
        for worker in workers:
            worker.stop()


class _Process(LokyProcess):
    def kill(self) -> None:
        """Without psutil and pgrep, loky ends a process with this method, which its own lack."""
        with suppress(ProcessLookupError):
            if self.is_alive():
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))


class _Context(LokyContext):
    Process = _Process


class _Worker:
    """One process in a pool of its own, since a pool that loses a process kills the others."""

    def __init__(self, payload: Payload, rehearsal: Jobs) -> None:
        self._payload, self._rehearsal = payload, rehearsal
        self._start()

    def _start(self) -> None:
        warnings.filterwarnings("ignore", "Failed to kill subprocesses on this platform")
        self._pool = ProcessPoolExecutor(1, context=_Context(), env=_ONE_THREAD)
        self._queued: list[Future[Any]] = []
        self._warm = self._pool.submit(_warm_up, os.getpid(), self._payload, self._rehearsal)

    def take(self, free: deque[_Slot]) -> None:
        """Fill the queue. A lost process is replaced, unless it did not even survive its start."""
        if not self._warm.done() or isinstance(self._warm.exception(), BrokenExecutor):
            return
        self._warm.result()
        try:
            for future in [future for future in self._queued if future.done()]:
                self._queued.remove(future)
                future.result()
            while free and len(self._queued) < _QUEUED:
                self._queued.append(future := self._pool.submit(_solve, free[0].jobs))
                free.popleft().future = future
        except BrokenExecutor:
            self.stop()
            self._start()

    def stop(self) -> None:
        """loky does not wait for the thread that feeds its queue. If Python exits while that
        thread frees the queue's semaphores, the user is warned of a leak.
        """
        queue = self._pool._call_queue
        self._pool.shutdown(kill_workers=True)
        if queue and queue._thread:
            queue._thread.join(_STOP_SECONDS)


def _warm_up(caller: int, payload: Payload, rehearsal: Jobs) -> None:
    """Solving one job imports and builds all that the real ones need."""
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # shap's and DiCE's bars would leak a semaphore when killed
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller handles Ctrl-C
    if os.name == "posix":
        threading.Thread(target=_die_with, args=(caller,), daemon=True).start()
    payload.solve(rehearsal)
    _held.append(payload)


def _solve(jobs: Jobs) -> Solved:
    if not _held:  # loky silently replaces a process whose memory has grown a lot
        raise BrokenExecutor
    return _held[0].solve(jobs)


def _die_with(caller: int) -> None:
    """A caller that is killed outright cannot stop its workers."""
    while os.getppid() == caller:
        time.sleep(0.2)
    os._exit(1)
