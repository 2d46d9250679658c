import itertools
import os
import random
import resource
import shutil
import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from cbr_xai import Engine
from cbr_xai.errors import CaseBaseError, ChangedModelError
from cbr_xai.store import index
from cbr_xai.store.casebase import CaseBase
from tests.engine.lending import applicants, check_advice, create, lender, stored, two_classes
from tests.store.conftest import new_postgres  # noqa: F401
from tests.store.support import PROCESSES, before_each_write, die, files_of, run

ASKED = applicants(40, seed=1)


@pytest.fixture(scope="module")
def populated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("populated")
    with create(folder) as engine:
        engine.populate(count=16)
    return folder


@pytest.fixture
def cases(populated, tmp_path):
    return shutil.copytree(populated, tmp_path / "cases")


def content(record):
    return {key: value for key, value in record.items() if key not in ("id", "created", "state")}


def in_child(work, *arguments):
    """Run in a fork of a process that has loaded the engine and started no thread."""
    child = os.fork()
    if not child:
        try:
            work(*arguments)
            os._exit(0)
        finally:
            os._exit(1)
    return child


def work_and_tell(location, pipe):
    with Engine.open(location, model=lender) as engine:
        engine.populate(count=24, progress=lambda done, _: os.write(pipe, b"p%d " % done))
        for _, row in ASKED[:6].iterrows():
            os.write(pipe, b"e%d " % engine.explain(row).id)


def kill_again_and_again(location):
    rng = random.Random(0)
    for attempt in itertools.count():
        reader, writer = os.pipe()
        child = in_child(work_and_tell, location, writer)
        os.close(writer)
        with os.fdopen(reader, "rb", buffering=0) as pipe:
            told = pipe.read(1)
            time.sleep(rng.uniform(0, 0.01 * 1.3**attempt))
            os.kill(child, signal.SIGKILL)
            told += pipe.read()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        assert len(stored(location)) >= max(int(word[1:]) for word in told.split())
        if code == 0:
            assert attempt
            return


def test_kills_at_random_moments_lose_nothing_and_the_work_resumes(cases, populated, tmp_path):
    assert run(kill_again_and_again, cases) == 0
    calm = shutil.copytree(populated, tmp_path / "calm")
    with open(os.devnull, "wb") as sink:  # noqa: PTH123
        work_and_tell(calm, sink.fileno())
    assert list(map(content, stored(cases))) == list(map(content, stored(calm)))


def kill_at_each_write_of_an_update(location):
    def update(boundary):
        with before_each_write(lambda number: number == boundary and die()):
            Engine.open(location, model=lender).update(options=2)

    for boundary in itertools.count(1):
        os.waitpid(in_child(update, boundary), 0)
        with CaseBase.open(location) as base:
            problem = base.snapshot().problem
            assert len(base.members(problem)) == 16
            if problem == 2:
                assert boundary > 4
                return


def test_a_killed_update_keeps_the_cases(cases):
    assert run(kill_at_each_write_of_an_update, cases) == 0
    assert len(stored(cases)) == 16


def fill_the_disk(location):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    room = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Engine.open(location, model=lender) as engine:
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, room[1]))
        done = []
        with pytest.raises(CaseBaseError, match="free space"):
            engine.populate(count=60, progress=lambda count, _: done.append(count))
        with pytest.raises(CaseBaseError, match="free space"):
            engine.explain_many(ASKED)
        resource.setrlimit(resource.RLIMIT_FSIZE, room)
        assert len(stored(location)) == done[-1] > 16
        assert engine.populate(count=done[-1] + 4).added == 4


def test_a_full_disk_is_named_and_the_same_engine_carries_on(cases):
    assert run(fill_the_disk, cases) == 0


def write_at_once(location):
    barrier = PROCESSES.Barrier(8)

    def write(writer):
        with Engine.open(location, model=lender) as engine:
            barrier.wait()
            engine.populate(count=20)
            for _, row in applicants(3, seed=10 + writer).iterrows():
                engine.explain(row)
            engine.explain(ASKED[:1])

    for child in [in_child(write, writer) for writer in range(8)]:
        assert os.waitpid(child, 0)[1] == 0


def test_eight_concurrent_engines_lose_and_double_nothing(cases):
    assert run(write_at_once, cases) == 0
    subjects = [record["subject"] for record in stored(cases)]
    assert len(subjects) == len(set(subjects)) == 20 + 8 * 3 + 1


def test_threads_share_one_engine(cases):
    rows = ASKED[:24].assign(job=[f"trade {n}" if n % 2 else "clerk" for n in range(24)])
    filters = list(warnings.filters)
    with Engine.open(cases, model=lender) as engine, ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(engine.explain, rows.to_dict("records") * 2))
    assert [a.instance["job"] for a in answers] == list(rows.job) * 2
    assert [a.id for a in answers[:24]] == [a.id for a in answers[24:]]
    for answer in answers[:24]:
        check_advice(answer, two_classes(lender), rows)
    assert len(stored(cases)) == 16 + 24
    assert warnings.filters == filters


@pytest.mark.parametrize("damage", ["missing", "stale", "zeroed", "cut"])
def test_a_bad_index_changes_no_answer(cases, tmp_path, monkeypatch, damage):
    monkeypatch.setattr(index, "WORTH_SAVING", 1)
    with Engine.open(cases, model=lender) as engine:
        engine.explain_many(ASKED[:6])
        old = files_of(cases / "case-index")
        engine.populate(count=24)
        engine.explain_many(ASKED[6:12])
    assert old and old != files_of(cases / "case-index")
    sound = shutil.copytree(cases, tmp_path / "sound")
    for file, now in files_of(cases / "case-index").items():
        file.unlink()
        if damage != "missing":
            zeroed = now[:200] + bytes(len(now) - 200)
            file.write_bytes({"stale": old[file], "zeroed": zeroed, "cut": now[:99]}[damage])
    for folder in (cases, sound):
        with Engine.open(folder, model=lender) as engine:
            assert all(answer.neighbours for answer in engine.explain_many(ASKED[12:18]))
    assert stored(cases) == stored(sound)


def erase(location, subject):
    with CaseBase.open(location) as base:
        base.erase(subject)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_batch_carries_on_after_an_erasure(cases, jobs):
    gone, rows = stored(cases)[0], applicants(100, seed=3)
    with Engine.open(cases, model=lender) as engine:
        stream = engine.stream(rows, jobs=jobs)
        first = list(itertools.islice(stream, 32))
        erase(cases, gone["subject"])
        rest = list(stream)
    assert [answer.subject for answer in first + rest] == list(rows.id)
    assert gone["id"] in {near["id"] for answer in first for near in answer.neighbours}
    assert gone["id"] not in {near["id"] for answer in rest for near in answer.neighbours}
    assert len(stored(cases)) == 15 + 100


def test_populate_carries_on_and_does_not_bring_an_erased_person_back(populated, tmp_path):
    subject = stored(populated)[-1]["subject"]
    with create(tmp_path) as engine:
        result = engine.populate(
            count=16, progress=lambda done, _: done == 4 and erase(tmp_path, subject)
        )
    assert (result.added, result.errors) == (15, [])
    assert subject not in [record["subject"] for record in stored(tmp_path)]


class Meddling:
    """The lender, which has something else happen during its next long call."""

    meanwhile = None

    def __call__(self, rows):
        if self.meanwhile and len(rows) > 10:
            action, self.meanwhile = self.meanwhile, None
            action()
        return lender(rows)


def test_one_question_survives_an_erasure_and_an_update_does_not_undo_one(cases):
    model, (first, second, *_) = Meddling(), stored(cases)
    with Engine.open(cases, model=model) as engine:
        model.meanwhile = lambda: erase(cases, first["subject"])
        check_advice(engine.explain(ASKED[:1]), two_classes(lender), ASKED)
        assert model.meanwhile is None
        model.meanwhile = lambda: erase(cases, second["subject"])
        with pytest.raises(CaseBaseError, match="erased during the update"):
            engine.update(options=2)
        assert engine.update(options=2).problem == 2
    with CaseBase.open(cases) as base:
        assert second["subject"] not in [row["subject"] for row in base.references(2)]


def test_an_update_from_elsewhere_stops_a_batch_and_another_update(cases):
    model = Meddling()
    with Engine.open(cases, model=model) as engine, Engine.open(cases, model=lender) as other:
        stream = engine.stream(ASKED)
        next(stream)
        other.update(policy={"immutable": ["job"]})
        with pytest.raises(CaseBaseError, match="new model or policy"):
            list(stream)
        model.meanwhile = lambda: other.update(policy={"immutable": ["debt", "job"]})
        with pytest.raises(CaseBaseError, match="new model or policy"):
            engine.update(options=2)
        answers = engine.explain_many(ASKED[:8])
        assert {name for a in answers for c in a.counterfactuals for name in c["changes"]} == {
            "income"
        }
        other.update(model=stricter)
        with pytest.raises(ChangedModelError, match="not the model"):
            engine.explain(ASKED[:1])


def stricter(rows):
    return lender(rows) ** 3


def test_an_engine_whose_model_came_from_a_file_picks_up_the_new_one(tmp_path, monkeypatch):
    monkeypatch.setenv("CBR_XAI_HOME", str(tmp_path / "home"))
    cases, row = tmp_path / "cases", ASKED[:1]
    with create(cases, "tests.engine.lending:lender") as made, Engine.open(cases) as opened:
        made.populate(count=8)
        opened.explain(row)
        with Engine.open(cases) as other:
            other.update(model=f"{__file__}:stricter")
        for engine in (made, opened):
            answer = engine.explain(row)
            chance = stricter(row)[0]
            assert answer.prediction["score"] == pytest.approx(max(chance, 1 - chance))
            check_advice(answer, two_classes(stricter), row)


def test_the_whole_cycle_on_postgres_equals_that_on_sqlite(new_postgres, tmp_path):  # noqa: F811
    locations = new_postgres(), tmp_path
    for location in locations:
        with create(location) as engine:
            engine.populate(count=12)
        with Engine.open(location, model=lender) as engine:
            first, *_ = engine.explain_many(ASKED[:6])
            engine.feedback(first, "accept")
            erase(location, ASKED.id[1])
            assert engine.update(policy={"immutable": ["job"]}).kept
            engine.prune()
            check_advice(engine.explain(ASKED[6:7]), two_classes(lender), ASKED)
    assert stored(locations[0]) == stored(locations[1])
