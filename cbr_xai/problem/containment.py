"""A fence round packages that draw from the global random generators, and print."""

import io
import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import numpy as np

_LOCK = threading.RLock()


@contextmanager
def contained(rng: np.random.Generator) -> Iterator[None]:
    """Seed the global generators from ``rng``, then put them back; drop all output."""
    sink, seed = io.StringIO(), int(rng.integers(2**32))
    quiet = warnings.catch_warnings(action="ignore")
    with _LOCK, redirect_stdout(sink), redirect_stderr(sink), quiet:
        states = random.getstate(), np.random.get_state()  # noqa: NPY002
        try:
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
