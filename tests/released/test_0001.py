"""A case base that 0.1.0 wrote, with feedback, an update and an erasure."""

import gzip
import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from cbr_xai import Audit, Engine
from cbr_xai.records import METHOD
from cbr_xai.store import tables
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Retention
from tests.released.lender import MODELS, Scorecard, applicants

HERE = Path(__file__).parent
FACTS = json.loads(gzip.decompress((HERE / "casebase_0001.json.gz").read_bytes()))


@pytest.fixture
def old(tmp_path):
    with closing(sqlite3.connect(tmp_path / "cases.db")) as connection:
        connection.executescript(
            gzip.decompress((HERE / "casebase_0001.sql.gz").read_bytes()).decode()
        )
        connection.execute("PRAGMA journal_mode=WAL")
    return tmp_path


def layout(folder):
    with closing(sqlite3.connect(folder / "cases.db")) as connection:
        version = connection.execute("SELECT * FROM casebase_version").fetchone()[0]
        return version, connection.execute("SELECT sql FROM sqlite_master").fetchall()


def holds(now, then):
    """Whether all that was written is still there. Keys may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], then[key]) for key in then)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def check_whole(audit):
    assert holds(list(audit.records()), FACTS["records"])
    assert [audit.verify(checkpoint)["problem"] for checkpoint in FACTS["checkpoints"]] == [
        None
    ] * 3


def test_it_opens_whole_and_verifies_against_its_old_checkpoints(old):
    with Audit.open(old) as audit:
        check_whole(audit)
        runs = {record["run"] for record in audit.records()}
        assert {record["task"] for record in audit.records()} == {"classification"}
    assert {"quick", "full"} <= runs and layout(old)[0] == tables.REVISION


def test_every_record_passes_replay(old):
    with Audit.open(old, MODELS) as audit:
        result = audit.replay()
    assert result["ok"] and result["records"] == len(FACTS["records"])
    passed = result["reproduced" if METHOD == 1 else "rechecked"]
    assert passed + result["erased"] == result["records"] and passed > 20


def test_a_record_of_an_older_method_is_rechecked_and_a_wrong_model_fails(old, monkeypatch):
    monkeypatch.setattr("cbr_xai.audit.replay.METHOD", METHOD + 1)
    with Audit.open(old, MODELS) as audit:
        result = audit.replay()
    assert (result["ok"], result["rechecked"]) == (True, len(FACTS["records"]))
    with Audit.open(old, Scorecard(1.0)) as audit:
        assert not audit.replay()["ok"]


def test_it_takes_new_questions(old):
    with Engine.open(old, MODELS[1]) as engine:
        answers = engine.explain_many(applicants(6, 900))
        assert all(answer.counterfactuals for answer in answers)
        assert all(engine.audit.replay(answer.id)["reproduced"] for answer in answers)
        assert engine.audit.verify(FACTS["checkpoints"][-1])["ok"]


def test_a_failed_upgrade_changes_nothing(old, monkeypatch):
    from alembic import command

    before, upgrade = layout(old), command.upgrade

    def interrupted(*arguments):
        upgrade(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(command, "upgrade", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Audit.open(old)
    assert layout(old) == before and before[0] == "0001"


def test_several_may_upgrade_at_once(old):
    with ThreadPoolExecutor(4) as pool:
        for audit in pool.map(Audit.open, [old] * 4):
            with audit:
                check_whole(audit)


def test_a_read_only_copy_is_read_and_verified_as_it_is(old, monkeypatch):
    before = layout(old)
    monkeypatch.setattr("os.access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    with Audit.open(old, MODELS) as audit:
        check_whole(audit)
        assert audit.replay()["ok"]
    assert layout(old) == before


def test_after_the_first_new_answer_no_record_can_pass_as_an_old_one(old):
    with Engine.open(old, MODELS[1]) as engine, CaseBase.open(old) as store:
        earlier = FACTS["records"][-1]
        twin = engine.explain(earlier["instance"], full=True, subject="twin")
        (forged,) = store.retain([Retention(earlier | {"state": twin.record["state"]}, "forged")])
        assert store.methods() == {METHOD: twin.id}
        assert engine.audit.replay(twin.id)["reproduced"] == 1
        (finding,) = engine.audit.replay(forged["id"])["findings"]
    assert finding["fields"] == [{"field": "method", "recorded": 1, "replayed": METHOD}]
