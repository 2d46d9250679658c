import json
import os
import pickle
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cbr_xai import Audit, Engine
from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.memory import index
from cbr_xai.store.decisions import Decisions
from cbr_xai.store.entries import Retention
from tests.engine.lending import applicants, create, lender
from tests.images.planted import LABELS, REGIONS, by_mouth, faces
from tests.memory.people import APPROVED, DECLINED
from tests.released.test_0001 import old  # noqa: F401
from tests.store.support import run as run_apart
from tests.store.support import sql


def crowd(count, seed):
    """Rows with gaps, numbers beyond the reference range and categories that it lacks."""
    rng = np.random.default_rng(seed)
    return [
        {
            "income": None if rng.random() < 0.05 else int(rng.integers(0, 120_000)),
            "debt": round(float(rng.uniform(0, 0.8)), 3),
            "job": [None, "clerk", "driver", "manager", *"abcdef"][rng.integers(10)],
        }
        for _ in range(count)
    ]


def fill(engine, rows):
    """Record these rows, in turn as declined and as approved. Gives every record."""
    answers = [engine.explain(row).record for row in (DECLINED, APPROVED)]
    copies = [answers[n % 2] | {"instance": row, "subject": f"P{n}"} for n, row in enumerate(rows)]
    store = engine._workspace.store
    return answers + store.retain([Retention(r, r["subject"]) for r in copies])


def distance(a, b, spans):
    return sum(
        abs(a[n] - b[n]) / spans[n] if n in spans and None not in (a[n], b[n]) else a[n] != b[n]
        for n in a
    )


def test_the_nearest_are_those_that_measuring_every_record_finds(engine):
    records, table = fill(engine, crowd(900, 0)), applicants()
    spans = {name: np.ptp(table[name]) for name in ("income", "debt")}
    for row in crowd(25, 1):
        measured = sorted((distance(row, r["instance"], spans), -r["id"]) for r in records)
        found = engine.similar(row, 7)
        assert [p["distance"] for p in found] == pytest.approx(
            [d for d, _ in measured[:7]], abs=1e-5
        )
        own = found[0]["prediction"]["outcome"]
        other = next(d for d, n in measured if records[-n - 1]["prediction"]["outcome"] != own)
        assert found.other_outcome["distance"] == pytest.approx(other, abs=1e-5)
        assert found.other_outcome["prediction"]["outcome"] != own


def test_a_twin_comes_first_though_the_model_ignores_what_sets_the_others_apart(location):
    table = applicants().assign(shoe=np.arange(120) % 12 + 36)
    with create(location, data=table) as engine:
        twin = engine.explain(DECLINED | {"income": 31_000, "shoe": 36}, subject="twin")
        engine.explain(DECLINED | {"shoe": 47}, subject="same to the model")
        engine.feedback(twin, "accept", reviewer="R")
        first, second = engine.similar(DECLINED | {"shoe": 36})
        assert (first["id"], first["subject"], first["review"]) == (twin.id, "twin", "accepted")
        assert first["differences"] == {"income": {"this": 30_000, "precedent": 31_000}}
        assert (first["reasons"], first["counterfactuals"]) == (twin.reasons, twin.counterfactuals)
        assert [p["id"] for p in engine.similar(twin.id)] == [second["id"]]


def test_records_of_older_problems_are_found_without_a_model(engine, tmp_path):
    earlier = engine.explain(DECLINED, subject="old")
    engine.update(data=applicants().assign(age=np.arange(120) % 50))
    engine.populate(count=1)
    with Engine.open(tmp_path / "cases") as reader:
        found = {p["id"]: p for p in reader.similar(DECLINED | {"age": 30})}
    assert found[earlier.id]["differences"] == {"age": {"this": 30, "precedent": None}}
    assert [p["given"] for _, p in sorted(found.items())] == [True, False]


def test_the_index_file_is_a_cache_and_erasure_reaches_it(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "MEMORY", replace(index.MEMORY, worth_saving=10))
    rows = crowd(30, 2)
    fill(engine, rows)
    expected = engine.similar(rows[4])
    (file,) = (tmp_path / "cases").rglob("*decisions*")
    read, original = [], Decisions.rows
    monkeypatch.setattr(
        Decisions, "rows", lambda d, after: read.append(after) or original(d, after)
    )
    for _ in range(2):
        with Engine.open(tmp_path / "cases") as other:
            assert other.similar(rows[4]) == expected
        file.write_bytes(file.read_bytes()[:-4] + b"oops")
    assert read == [32, 0]
    with Audit.open(tmp_path / "cases") as audit:
        audit.erase(subject="P4")
    assert not file.exists()
    assert expected[0]["subject"] == "P4"
    assert "P4" not in [p["subject"] for p in engine.similar(rows[4], 100)]


def test_on_a_server_a_new_process_reads_only_the_newer_records(new_postgres, monkeypatch):
    monkeypatch.setattr(index, "MEMORY", replace(index.MEMORY, worth_saving=10))
    location, rows, read, original = new_postgres(), crowd(30, 2), [], Decisions.rows
    with create(location) as engine:
        fill(engine, rows)
        expected = engine.similar(rows[4])
    monkeypatch.setattr(
        Decisions, "rows", lambda d, after: read.append(after) or original(d, after)
    )
    with Engine.open(location, lender) as other:
        assert other.similar(rows[4]) == expected
        assert "Precedents" in str(other.explain(rows[4] | {"job": "clerk", "income": 9}))
        assert read == [32, 32] and other.audit.verify()["ok"]
        other.audit.erase(subject="P4")
        assert sql(location, "SELECT name FROM saved_index") == []
        assert "P4" not in [p["subject"] for p in other.similar(rows[4], 100)]


def similar_without_privilege(location, expected):
    with Engine.open(location) as engine:  # the code may be out of reach afterwards
        str(engine.audit.explanation(1))
    if os.getuid() == 0:
        os.setuid(65534)
    index.MEMORY = replace(index.MEMORY, worth_saving=1)
    with Engine.open(location) as engine:
        assert engine.similar(DECLINED) == expected
        assert "Precedents" in str(engine.audit.explanation(3))
        with pytest.raises(CaseBaseError, match="read-only"):
            engine.feedback(1, "accept")


def test_a_reader_who_may_not_write_finds_the_same_precedents():
    with tempfile.TemporaryDirectory() as place:
        with create(place) as engine:
            fill(engine, crowd(5, 3))
            expected = list(engine.similar(DECLINED))
        Path(place, "cases.db").chmod(0o444)
        Path(place).chmod(0o555)
        assert run_apart(similar_without_privilege, place, expected) == 0
        assert not Path(place, "case-index").exists()


def test_an_explanation_shows_precedents_that_its_record_and_notice_do_not_hold(engine):
    engine.explain(DECLINED | {"income": 31_337}, subject="<b>neighbour")
    mine = engine.explain(DECLINED, subject="me")
    engine.explain(DECLINED | {"income": 30_001}, subject="later")
    assert "#1 for <b>neighbour: no, with income 31337 (here 30000)" in str(mine)
    assert "&lt;b&gt;neighbour" in mine.to_html() and "later" not in str(mine)
    for text in (
        json.dumps(mine.record),
        engine.issue(mine),
        str(pickle.loads(pickle.dumps(mine))),
    ):
        assert "31337" not in text and "<b>" not in text
    engine.audit.erase(subject="<b>neighbour")
    assert "31337" not in str(mine) + mine.to_html()


def test_the_command_and_its_refusals(engine, run, tmp_path):
    assert engine.similar(DECLINED) == [] and engine.similar(DECLINED).other_outcome is None
    engine.explain_many(pd.DataFrame([DECLINED, DECLINED | {"debt": 0.6}, APPROVED]))
    pd.DataFrame([DECLINED]).to_csv(tmp_path / "row.csv", index=False)
    lines = run("similar", "row.csv", "--count", 1, "--json").stdout.splitlines()
    assert [(p["id"], p["other_outcome"]) for p in map(json.loads, lines)] == [
        (1, False),
        (3, True),
    ]
    shown = run("similar", "--id", 1, "--count", 1).stdout
    assert "debt 0.6 (here 0.5)" in shown and "Nearest with another outcome: #3: yes" in shown
    assert "There is no record 9" in run("similar", "--id", 9, code=2).stderr
    assert "not both" in run("similar", "row.csv", "--id", 1, code=2).stderr
    for asked, count, message in [
        (applicants(2), 5, "one row"),
        (DECLINED | {"debt": "high"}, 5, "'debt'"),
        (DECLINED, 0, "count"),
    ]:
        with pytest.raises(InputError, match=message):
            engine.similar(asked, count)
    assert engine.audit.summary()["records"] == 3


def test_a_predicted_number_has_its_other_outcome_across_the_median(tmp_path):
    with create(tmp_path, model=lambda rows: 100 * lender(rows), labels=None) as engine:
        low, near, high = map(engine.explain, (DECLINED, DECLINED | {"debt": 0.6}, APPROVED))
        found = engine.similar(low, 1)
    assert (found[0]["id"], found.other_outcome["id"]) == (near.id, high.id)


def test_images_have_precedents_too(tmp_path):
    pictures = faces(3, seed=1)
    twin = pictures[1].copy()
    twin[0, 0] //= 2
    given = {"model": by_mouth, "data": faces(40), "regions": REGIONS, "labels": LABELS}
    with Engine.create(tmp_path, **given) as engine:
        answers = engine.explain_many(pictures)
        nearest = engine.similar(twin)[0]
        assert (nearest["id"], nearest["differences"]) == (answers[1].id, {})
        assert "#1" in str(answers[1]) and "image:" not in engine.similar(twin)._repr_html_()
        assert engine.audit.advice(by_mouth)["ok"]


def test_records_of_the_first_release_are_precedents(old):  # noqa: F811
    with Engine.open(old) as engine:
        records = list(engine.audit.records())
        assert {p["id"] for p in engine.similar(records[0]["id"], 1000)} == {
            record["id"] for record in records[1:]
        }
        assert engine.similar(records[0]["instance"])[0]["distance"] == 0
        assert "Precedents" in str(engine.audit.explanation(records[-1]["id"]))
        assert all(record["history"] == [] for record in records)


def test_an_explanation_outlives_its_case_base(engine, tmp_path):
    told = engine.explain(DECLINED)
    engine.close()
    shutil.rmtree(tmp_path / "cases")
    assert "Main reasons" in str(told) and "Low" in told.notice({"income": {"text": "Low"}})
    assert not (tmp_path / "cases").exists()
