import copy
import math
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest

from cbr_xai.kernels import Passed, kernel, machine
from cbr_xai.models.fast.kernels import exponentials


@dataclass(frozen=True)
class Rates:
    words: str = "which no kernel could read"
    steps: tuple = (1.0, 2.0)


RATES = Rates()


class Line(Passed):
    slopes: np.ndarray
    intercept: float

    def __init__(self):
        self.slopes, self.intercept, self.name = np.array([1.0, 10.0]), 0.5, "not annotated"


def term(line, rows, r, c):
    return line.slopes[c] * rows[r, c] * RATES.steps[c]


@kernel
def total(line: Line, rows: np.ndarray, times: int) -> float:
    found = line.intercept
    for r in range(len(rows)):
        for c in range(rows.shape[1]):
            found += times * term(line, rows, r, c)
    return found


def test_a_kernel_gives_what_its_function_does_however_its_arrays_are_laid_out():
    rows = np.arange(12.0).reshape(3, 4)
    frozen = rows[:, :2].copy()
    frozen.flags.writeable = False
    for own in (rows[:, ::2], rows.T[:, :2], frozen, frozen[:0], frozen.astype(np.int32)):
        assert total(Line(), own, 3) == total.function(Line(), own, 3)
    assert total(Line(), np.array([[1.0, 2.0]]), np.int64(2)) == 82.5


def test_an_index_out_of_range_is_an_error_and_not_a_crash():
    with pytest.raises(IndexError, match="total"):
        total(Line(), np.ones((1, 3)), 1)


def test_a_copy_reads_its_own_arrays():
    line, rows = Line(), np.ones((1, 2))
    assert total(line, rows, 1) == 21.5
    for other in (copy.deepcopy(line), pickle.loads(pickle.dumps(line))):
        other.slopes[:] = math.pi, 0
        assert (total(other, rows, 1), total(line, rows, 1)) == (math.pi + 0.5, 21.5)


def test_saved_code_is_not_used_once_a_helpers_constant_has_changed(monkeypatch):
    def digest():
        machine._sources.cache_clear()
        return machine._sources(total.function)

    before = digest()
    assert digest() == before
    monkeypatch.setitem(globals(), "RATES", replace(RATES, steps=(1.0, 3.0)))
    assert digest() != before


def test_machine_code_is_saved_wherever_it_can_be_and_checked(tmp_path, monkeypatch):
    (tmp_path / "install").touch()  # nothing can be written below it
    folders = [tmp_path / "install" / "cache", tmp_path / "user"]
    monkeypatch.setattr(machine, "cache_folders", lambda: folders)
    assert machine._cached("kernel", lambda: b"first") == b"first"
    assert machine._cached("kernel", lambda: b"second") == b"first"
    (folders[1] / "kernel").write_bytes((folders[1] / "kernel").read_bytes()[:-1])
    assert machine._cached("kernel", lambda: b"third") == b"third"


def test_a_saved_kernel_runs_without_numba():
    kernel = exponentials.bound(np.ones(2))
    kernel(0)
    program = (
        "import pickle, sys; kernel = pickle.load(sys.stdin.buffer); kernel(1);"
        "print(*kernel._fixed[0].round(3), 'numba' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(kernel), capture_output=True, check=True
    )
    assert done.stdout.split() == [b"2.718", b"1.0", b"False"]


def test_swapped_bytes_are_read_rightly():
    assert total(Line(), np.array([[1.0, 2.0]], dtype=">f8"), 2) == 82.5


def test_it_compiles_what_was_imported_even_with_numba_switched_off(tmp_path):
    """The file is replaced under the first process, as by an upgrade."""
    source = "from cbr_xai.kernels import kernel\n@kernel\ndef f(a: float) -> float: return a + 1\n"
    (tmp_path / "own.py").write_text(source)
    program = (
        "import own, pathlib; from cbr_xai.kernels import machine;"
        "machine.cache_folders = lambda: [pathlib.Path('cache')];"
        f"pathlib.Path('own.py').write_text({source.replace('+ 1', '+ 100')!r}); print(own.f(1.0))"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = [
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
        for _ in range(2)
    ]
    assert list(map(float, printed)) == [2, 101]
