"""Isolating packages that draw from the global random generators, and print."""

import io
import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

import numpy as np

_LOCK = threading.RLock()


class _Quiet:
    """Ignores warnings from the first thread that enters until the last one leaves.

    Overlapping uses of ``catch_warnings`` would leave the user's warnings off for good.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._stack = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._stack.enter_context(warnings.catch_warnings(action="ignore"))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._stack.close()


quiet = _Quiet()


@contextmanager
def contained(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators from ``rng``, then put them back; drop all output."""
    sink, seed = io.StringIO(), int(rng.integers(2**32))
    with _LOCK, redirect_stdout(sink), redirect_stderr(sink), quiet:
        states = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
