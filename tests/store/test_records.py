import json
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.store import tables
from cbr_xai.store.entries import Answer, Filter, IndexEntry, Snapshot, StaleError
from tests.sample_records import SPEC, make_record, make_reference, make_retention, make_vector
from tests.store.support import sql

AWKWARD = {
    "z": "Søren 🙂 \0 \ud800 '; DROP TABLE ledger; --",
    "a": -0.0,
    "big": 10**30,
    "float": 1e20,
    "tiny": 5e-324,
    "flag": True,
    "none": None,
}


def test_a_record_comes_back_exactly(base):
    odd = make_record(1, subject="Søren 🙂 %s", instance=AWKWARD, semifactual=None, front=[])
    odd["prediction"] = {"extra": [1], "score": -0.0, "outcome": 1}
    odd["agreement"]["support"] = None
    odd["counterfactuals"][0]["note"] = {"b": 1, "a": 2}
    odd = dict(reversed((odd | {"unknown": AWKWARD}).items()))
    items = [make_retention(0), replace(make_retention(1), record=odd)]
    for number, (item, kept) in enumerate(zip(items, base.retain(items), strict=True), 1):
        expected = json.dumps(item.record | {"id": number, "created": kept["created"]})
        assert json.dumps(kept) == json.dumps(base.get(number)) == expected
        assert datetime.fromisoformat(kept["created"]).utcoffset() == timedelta(0)
    assert base.verify().ok


def test_numpy_numbers_become_plain_ones(base):
    prediction = {"outcome": np.int64(1), "score": np.float32(0.5)}
    base.retain([make_retention(prediction=prediction, problem=np.int64(1), subject=np.str_("a"))])
    base.log("feedback", {}, np.int64(1), remove=np.array([1]))
    assert json.dumps(base.get(np.int64(1))["prediction"]) == '{"outcome": 1, "score": 0.5}'
    assert base.verify().ok


def test_what_cannot_come_back_is_refused_with_its_whole_batch(base):
    good = make_retention(9)
    for bad in [
        make_retention(instance={"x": float("nan")}),
        make_retention(prediction={"outcome": "bad", "score": float("inf")}),
        make_retention(extra=object()),
        make_retention(subject="a\0b"),
        make_retention(subject="\ud800"),
        make_retention(problem=7),
        replace(make_retention(), case=IndexEntry("bad", np.full(8, np.nan))),
        replace(make_retention(), case=IndexEntry("bad", np.zeros(9))),
    ]:
        with pytest.raises(InputError):
            base.retain([good, bad])
    assert base.snapshot().state == 1


def test_a_question_asked_again_gets_the_recorded_answer(base):
    first, again = base.retain([make_retention(0), make_retention(0, goal="other")])
    quiet = replace(make_retention(0, goal="other"), log_repeat=False)
    later, twin = base.retain([quiet, make_retention(0, subject=None)])
    assert first == again == later
    assert base.retain([make_retention(0, subject=None)]) == [twin]
    assert [(e.record, e.position) for e in base.events("repeat")] == [(1, 3), (2, 5)]
    assert base.find(["key-0", "key-9"]) == {"key-0": [Answer(1, "A-0"), Answer(2, None)]}
    assert base.key(2) == "key-0"


def test_an_answer_for_an_earlier_problem_is_refused(base):
    assert base.register({"b": 1, "a": 2}, [make_reference(5)]) == 2
    with pytest.raises(CaseBaseError, match="new model or policy"):
        base.retain([make_retention()])
    assert base.retain([make_retention(problem=2)])[0]["id"] == 1
    assert [(entry.id, entry.spec) for entry in base.problems()] == [
        (1, SPEC),
        (2, base.problem(2)),
    ]
    assert list(base.problem(2)) == ["b", "a"]
    assert base.references(2) == [make_reference(5)]


def test_an_answer_computed_before_an_erasure_is_refused(base):
    base.retain([make_retention(0)])
    state = base.snapshot().state
    base.erase(record=1)
    with pytest.raises(StaleError):
        base.retain([make_retention(1, state=state)])
    assert base.retain([make_retention(1, state=state + 1)])


def test_ids_never_recur(base):
    base.retain([make_retention(0), make_retention(1)])
    base.erase(record=2)
    assert base.retain([make_retention(1, state=4)])[0]["id"] == 3
    assert list(base.get_many([3, 2, 99, 1])) == [3, 1]
    for read in (base.get, base.key, lambda number: base.log("feedback", {}, number)):
        with pytest.raises(InputError, match="Record 2 was erased"):
            read(2)
        for number in (0, 4, 10**30):
            with pytest.raises(InputError, match="no record"):
                read(number)


def test_rows_are_immutable(full, location):
    updates = [f"UPDATE {t.name} SET {t.c[1].name} = {t.c[1].name}" for t in tables.LISTED]
    for statement in [*updates, "UPDATE ledger SET kind = kind", "DELETE FROM ledger"]:
        with pytest.raises(CaseBaseError, match="immutable"):
            sql(location, statement)


def test_snapshots_and_events_as_of_any_length(full):
    assert full.snapshot() == Snapshot(state=9, problem=2, erasures=8, feedback=6)
    assert full.snapshot(7) == Snapshot(state=7, problem=1, erasures=0, feedback=6)
    assert full.snapshot(1) == Snapshot(state=1, problem=1, erasures=0, feedback=0)
    with pytest.raises(InputError, match="9 entries"):
        full.snapshot(10)
    assert [event.kind for event in full.events()] == ["feedback", "prune", "erase"]
    assert [event.kind for event in full.events(state=7)] == ["feedback", "prune"]
    assert [(event.id, event.payload) for event in full.events(record=1)] == [(6, {"useful": True})]


def test_membership_follows_the_events(full):
    assert [full.members(1, state) for state in (1, 6, 7)] == [[], [1, 3, 4], [1, 4]]
    case = IndexEntry("good", make_vector())
    joined = full.log("update", {}, add={1: case, 3: case}, problem=2)
    full.log("prune", {}, remove=[3, 4], problem=2)
    assert (full.members(1), full.members(2), full.members(2, joined)) == ([1, 4], [1], [1, 3])
    full.log("prune", {}, remove=[1])
    assert (full.members(1), full.members(2)) == ([4], [])


def test_an_image_is_stored_once(base, location):
    base.retain([make_retention(n, blobs={"image": b"\0pixels"}) for n in range(2)])
    base.register(SPEC, [], {"image": b"\0pixels"})
    assert (base.blob("image"), len(sql(location, "SELECT id FROM blobs"))) == (b"\0pixels", 1)
    with pytest.raises(InputError, match="another image"):
        base.register(SPEC, [], {"image": b"other"})


def test_filters(base):
    low = make_record()["agreement"] | {"low": True}
    base.retain([make_retention(0, origin="populate"), make_retention(1, agreement=low)])
    base.register(SPEC, [])
    later = [
        make_retention(seed, problem=2, prediction={"outcome": outcome, "score": 1.0})
        for seed, outcome in [(2, 1), (3, True), (4, "bad")]
    ]
    moment = datetime.fromisoformat(base.retain(later)[0]["created"])
    for where, expected in [
        (Filter(), [1, 2, 3, 4, 5]),
        (Filter(subject="A-1"), [2]),
        (Filter(origin="populate"), [1]),
        (Filter(problem=2), [3, 4, 5]),
        (Filter(low_agreement=True), [2]),
        (Filter(outcome=1), [3]),
        (Filter(outcome="1"), [3]),
        (Filter(outcome="True"), [4]),
        (Filter(since=moment.astimezone(timezone(timedelta(hours=9)))), [3, 4, 5]),
        (Filter(until=moment.replace(tzinfo=None)), [1, 2]),
        (Filter(outcome="bad", last=2), [2, 5]),
        (Filter(last=0), []),
        (Filter(last=10**30), [1, 2, 3, 4, 5]),
    ]:
        assert [record["id"] for record in base.records(where)] == expected
        assert [line["id"] for line in base.headlines(where)] == expected
        assert base.count(where) == len(expected)
    (line,) = base.headlines(Filter(subject="A-1"))
    record = base.get(2)
    shared = {key: record[key] for key in ("id", "subject", "created", "origin", "problem")}
    rest = {"support": 1.0, "low": True, "learned": True, "options": 2}
    assert line == shared | record["prediction"] | rest


def test_streams_cross_pages_and_end_where_they_began(base):
    base.retain([make_retention(n) for n in range(520)])
    stream = base.records()
    assert next(stream)["id"] == 1
    base.retain([make_retention(999)])
    assert [record["id"] for record in stream] == list(range(2, 521))
    assert len(base.find(f"key-{n}" for n in range(1000))) == base.verify().records == 521
