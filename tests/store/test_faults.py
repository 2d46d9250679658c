import itertools
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import Engine, event
from sqlalchemy.exc import OperationalError

from cbr_xai.errors import CaseBaseError
from cbr_xai.store.casebase import CaseBase
from tests.sample_records import make_retention, make_vector
from tests.store import support
from tests.store.support import PROCESSES, contents, perform, prepare, run

OPERATIONS = ["create", "retain", "log", "register", "erase"]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each operation, the contents before and after it when nothing goes wrong."""
    found = {}
    for operation in OPERATIONS:
        place = tmp_path_factory.mktemp(operation)
        prepare(place, operation)
        old = contents(place)
        perform(place, operation)
        found[operation] = old, contents(place)
        assert old != found[operation][1]
    return found


def advance(attempt, location, old, new):
    """Try with n = 1, 2, ... until the change is there. Until then, nothing may have changed."""
    for number in itertools.count(1):
        succeeded = attempt(number)
        found = contents(location)
        if found == new:
            return number
        assert found == old
        assert not succeeded


@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_kill_at_any_write_leaves_the_old_or_the_new_state(location, operation, outcomes):
    def attempt(boundary):
        code = run(support.perform_until_killed, location, operation, boundary)
        assert code in (0, -signal.SIGKILL)
        return code == 0

    prepare(location, operation)
    assert advance(attempt, location, *outcomes[operation]) > 4


def test_an_acknowledged_record_survives_a_kill(location):
    prepare(location, "retain")
    assert run(support.retain_then_die, location) == -signal.SIGKILL
    assert contents(location)[1][-1]["subject"] == "A-7"


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_a_failure_of_any_write_damages_nothing(location, operation, persistent, outcomes):
    def attempt(failing):
        def fail(number):
            if number == failing or (persistent and number > failing):
                raise OperationalError("", None, OSError("no more writes"))

        try:
            with support.before_each_write(fail):
                perform(location, operation)
        except CaseBaseError as error:
            assert "no more writes" in str(error)
            return False
        return True

    prepare(location, operation)
    assert advance(attempt, location, *outcomes[operation]) > 4


@pytest.mark.parametrize("fatal", [False, True])
@pytest.mark.parametrize("operation", ["create", "retain"])
def test_a_commit_cut_off_by_the_system_damages_nothing(folder, operation, fatal, outcomes):
    def attempt(step):
        code = run(support.perform_with_little_room, folder, operation, step * 14_000, fatal)
        assert code in (0, -signal.SIGXFSZ if fatal else 2)
        return code == 0

    prepare(folder, operation)
    assert advance(attempt, folder, *outcomes[operation]) > 4


def test_a_full_disk_is_named_and_writing_resumes_once_there_is_room(folder):
    def fill_disk(connection, _):
        connection.execute("PRAGMA max_page_count=1")  # it settles at the present size

    prepare(folder, "retain")
    old, batch = contents(folder), [make_retention(n) for n in range(2, 22)]
    event.listen(Engine, "connect", fill_disk)
    try:
        with CaseBase.open(folder) as base, pytest.raises(CaseBaseError, match="full disk"):
            base.retain(batch)
    finally:
        event.remove(Engine, "connect", fill_disk)
    assert contents(folder) == old
    with CaseBase.open(folder) as base:
        assert [record["id"] for record in base.retain(batch)] == list(range(3, 23))


def test_an_interrupted_write_frees_the_lock_and_keeps_nothing(base):
    def interrupt(number):
        if number == 4:
            raise KeyboardInterrupt

    with support.before_each_write(interrupt), pytest.raises(KeyboardInterrupt):
        base.retain([make_retention(0)])
    assert base.retain([make_retention(1)])[0]["id"] == 1
    assert base.verify().ok


def test_a_writer_that_never_finishes_is_reported(folder, monkeypatch):
    monkeypatch.setattr("cbr_xai.store.backends.PATIENCE", 0.01)
    prepare(folder, "retain")
    other = sqlite3.connect(folder / "cases.db")
    other.execute("BEGIN IMMEDIATE")
    with CaseBase.open(folder) as base, pytest.raises(CaseBaseError, match="is busy"):
        assert base.verify().ok
        base.log("feedback", {})
    other.close()


def together(target, arguments):
    barrier = PROCESSES.Barrier(len(arguments))
    children = [PROCESSES.Process(target=target, args=(*each, barrier)) for each in arguments]
    for child in children:
        child.start()
    return children, barrier


def exit_codes(children):
    for child in children:
        child.join()
    return sorted(child.exitcode for child in children)


def test_eight_concurrent_writers_lose_nothing(base, location):
    children, _barrier = together(support.write_many, [(location, n) for n in range(1, 9)])
    assert exit_codes(children) == [0] * 8
    assert [line["id"] for line in base.headlines()] == list(range(1, 91))
    assert len({line["subject"] for line in base.headlines()}) == 90
    assert len(list(base.events("repeat"))) == 70
    verdict = base.verify()
    assert (verdict.ok, verdict.entries) == (True, 161)


def test_one_of_several_concurrent_creators_wins(location, outcomes):
    children, _barrier = together(support.create_at_once, [(location,)] * 4)
    assert exit_codes(children) == [0, 2, 2, 2]
    assert contents(location) == outcomes["create"][1]


def test_threads_share_one_case_base(base):
    def ask(seed):
        (record,) = base.retain([make_retention(seed)])
        found = base.nearest(1, "bad", make_vector(seed)[None], 1, base.snapshot().state)
        return found == [[record["id"]]]

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(ask, range(36)))
    assert (base.verify().ok, base.count()) == (True, 36)


def test_a_backup_is_one_state_while_others_write(full, tmp_path):
    checkpoint, busy = full.checkpoint(), []

    def write_meanwhile(connection, cursor, words, *rest):
        if words.startswith("INSERT INTO instances") and not busy:
            busy.append(True)
            full.retain([make_retention(50, problem=2, state=99)])

    event.listen(Engine, "before_cursor_execute", write_meanwhile)
    try:
        full.copy_to(tmp_path / "backup")
    finally:
        event.remove(Engine, "before_cursor_execute", write_meanwhile)
    with CaseBase.open(tmp_path / "backup") as copy:
        assert copy.verify().ok
        assert copy.checkpoint() == checkpoint != full.checkpoint()
