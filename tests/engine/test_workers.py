import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest

from cbr_xai import Engine
from cbr_xai.errors import ChangedModelError, ClusterError, InputError, ModelError
from cbr_xai.workers import cluster, local
from cbr_xai.workers.dispatch import Workers
from tests.engine.lending import applicants, create, lender, stored, until

ROOT = Path(__file__).parents[2]


class Watched:
    """The lender. Each worker leaves a note, and the caller dawdles until a worker is at work."""

    def __init__(self, folder, fault=None):
        self.folder, self.fault, self.caller = folder, fault, os.getpid()
        self.patient, self.calls = False, 0
        folder.mkdir()

    def __setstate__(self, state):
        vars(self).update(state)
        with (self.folder / f"arrived-{os.getpid()}").open("a") as note:
            note.write(os.environ.get("OPENBLAS_NUM_THREADS", "?"))

    def notes(self, kind):
        return {int(p.name.split("-")[1]): p.read_text() for p in self.folder.glob(f"{kind}-*")}

    def __call__(self, rows):
        if os.getpid() == self.caller:
            if self.patient and not self.notes("busy"):
                until(lambda: self.notes("arrived") or not our_workers())
                time.sleep(0.05)
            return lender(rows)
        if self.fault == "differs":
            return lender(rows) / 2
        self.calls += 1
        if self.calls == 60:  # well past the rehearsal
            first = not self.notes("busy")
            (self.folder / f"busy-{os.getpid()}").touch()
            if self.fault == "dies" and first:
                os.kill(os.getpid(), signal.SIGKILL)
        return lender(rows)


def batch():
    """With a bad row, an unseen category, and rows that come again under another name."""
    rows = applicants(70, seed=1).astype({"debt": object})
    rows.loc[3, "debt"], rows.loc[40, "job"], rows.loc[5, "income"] = "much", "pilot", 900_000
    return pd.concat([rows, rows[:8].assign(id=list("abcdefgh"))])


def work(location, model=lender, **where):
    with create(location, model) as engine:
        if isinstance(model, Watched):
            model.patient = True
        assert engine.populate(count=64, **where).added == 64
        answers = [a.to_dict() | {"created": ""} for a in engine.explain_many(batch(), **where)]
    return answers, stored(location)


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def our_workers():
    children = [child for child in psutil.Process().children() if alive(child.pid)]
    return [child for child in children if "--process-name" in child.cmdline()]


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return work(tmp_path_factory.mktemp("serial"))


def test_results_are_identical_for_any_number_of_jobs(tmp_path, serial):
    model = Watched(tmp_path / "notes")
    assert work(tmp_path / "cases", model, jobs=3) == serial
    assert model.notes("busy")
    assert set(model.notes("arrived").values()) == {"1"}  # sent once each, and to one thread
    assert "QueueFeederThread" not in {thread.name for thread in threading.enumerate()}
    assert not our_workers()


def test_a_lost_worker_loses_nothing(tmp_path, serial):
    model = Watched(tmp_path / "notes", "dies")
    assert work(tmp_path / "cases", model, jobs=2) == serial
    assert model.notes("busy")


def test_a_worker_checks_its_copy_of_the_model(tmp_path):
    with pytest.raises(ChangedModelError, match="a worker's copy"):
        work(tmp_path / "cases", Watched(tmp_path / "notes", "differs"), jobs=2)
    assert not our_workers()


def test_chunks_are_read_in_the_calling_thread_a_bounded_way_ahead(tmp_path):
    readers = []

    def endless():
        while True:
            readers.append(threading.current_thread())
            yield []

    with create(tmp_path) as engine:
        results = Workers(2).map(max, engine._workspace.view().problem, endless())
        assert not readers
        assert [next(results) for _ in range(20)] == [[]] * 20
    assert set(readers) == {threading.current_thread()}
    assert len(readers) <= 20 + 2 * local.AHEAD


def test_a_small_batch_starts_no_process_and_an_abandoned_one_leaves_none(tmp_path):
    with create(tmp_path) as engine:
        small = engine.stream(applicants(3, seed=1), jobs=-1)
        assert next(small).counterfactuals
        assert not our_workers()
        large = engine.stream(applicants(40, seed=2), jobs=2, full=True)
        next(large)
        assert len(our_workers()) == 1
        del large
        assert not our_workers()


@pytest.mark.parametrize(
    "where", [{"jobs": n} for n in (0, -2, 1.5, "2", None, True)] + [{"scheduler": ""}]
)
def test_bad_values_are_refused(where):
    with pytest.raises(InputError, match=next(iter(where))):
        Workers(**where)


def test_a_model_that_cannot_be_pickled_is_named(tmp_path):
    lock = threading.Lock()
    engine = create(tmp_path, lambda rows: lock and lender(rows))
    with engine, pytest.raises(ModelError, match="cannot be sent to workers"):
        engine.populate(count=12, jobs=2)


SCRIPT = """
import os, pathlib, sys, time
from tests.engine.lending import applicants, create

class Plugin:
    name = "own"
    def attribute(self, query):
        return query.x * 0 + 1

engine = create("cases", "locked.py:model", plugins=[Plugin()], explainers=["occlusion", "own"])
try:
    engine.populate(applicants(5000), count=5000, jobs=2)
except KeyboardInterrupt:
    sys.exit(130)
"""
LOCKED = """
import multiprocessing, os, pathlib, threading
from tests.engine.lending import lender

lock, calls = threading.Lock(), []

def model(rows):
    calls.append(lock)
    if len(calls) == 60 and multiprocessing.current_process().name != "MainProcess":
        pathlib.Path(f"busy-{os.getpid()}").touch()
    return lender(rows)
"""


@pytest.mark.parametrize("interrupt", [True, False], ids=["ctrl-c", "kill"])
def test_a_stopped_script_leaves_no_process_behind(tmp_path, interrupt):
    """The script has no main guard, its own plugin, and a model that must come from its file."""
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "locked.py").write_text(LOCKED)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "CBR_XAI_HOME": str(tmp_path / "home")}
    script = subprocess.Popen(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env=environment,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        until(lambda: list(tmp_path.glob("busy-*")) or script.poll() is not None)
        assert script.poll() is None, script.stderr.read()
        children = [child.pid for child in psutil.Process(script.pid).children()]
        if interrupt:
            os.killpg(script.pid, signal.SIGINT)
            assert (script.communicate(timeout=120)[1], script.returncode) == (b"", 130)
    finally:
        script.kill()
        script.communicate(timeout=120)
    until(lambda: not any(map(alive, children)))
    names = {e["name"] for r in stored(tmp_path / "cases") for e in r["attribution"]["explainers"]}
    assert names == {"occlusion", "own"}


def local_cluster(workers):
    distributed = pytest.importorskip("distributed")
    return distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def test_a_dask_cluster_gives_the_same_results_though_it_loses_a_worker(tmp_path, serial):
    model = Watched(tmp_path / "notes", "dies")
    with local_cluster(2) as running:
        address = running.scheduler_address
        assert work(tmp_path / "cases", model, scheduler=address) == serial
        assert len(model.notes("busy")) > 1
        until(lambda: not running.scheduler.tasks)
        with pytest.raises(ChangedModelError, match="a worker's copy"):
            work(tmp_path / "other", Watched(tmp_path / "more", "differs"), scheduler=address)


def test_a_cluster_without_workers_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0)
    with local_cluster(0) as running, pytest.raises(ClusterError, match="no workers"):
        work(tmp_path, scheduler=running.scheduler_address)


def test_a_cluster_that_goes_away_is_named_and_the_work_can_be_finished(tmp_path, serial):
    with local_cluster(1) as running, create(tmp_path) as engine:

        def stop(done, total):
            if done == 4:
                running.close()

        with pytest.raises(ClusterError, match="stopped working"):
            engine.populate(count=64, scheduler=running.scheduler_address, progress=stop)
    with Engine.open(tmp_path, model=lender) as engine:
        result = engine.populate(count=64)
    assert result.present >= 4
    assert result.cases == 64


def test_an_unreachable_scheduler_is_named(tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf, create(tmp_path) as engine:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://"):
            with pytest.raises(ClusterError, match="cannot reach a Dask scheduler"):
                engine.populate(count=4, scheduler=address)


def test_workers_are_stopped_without_psutil_or_pgrep(tmp_path):
    """As in a slim container. The process must end by itself, and say nothing."""
    script = (
        "import sys; sys.modules['psutil'] = None\n"
        "from tests.engine.lending import applicants, create, lender\n"
        f"with create({str(tmp_path / 'base')!r}, lender) as engine:\n"
        "    print(len(engine.explain_many(applicants(40, seed=1), jobs=2)))\n"
    )
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=ROOT,
        env=os.environ | {"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "40\n", "")
