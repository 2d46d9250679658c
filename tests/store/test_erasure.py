import sqlite3
from datetime import datetime

import pytest

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Erasure
from tests.sample_records import (
    SPEC,
    make_counterfactual,
    make_instance,
    make_reference,
    make_retention,
    make_vector,
)
from tests.store import support

PERSON = make_instance(1) | {"amount": 987654.0, "purpose": "zeppelin", "housing": "own"}
TRACES = [b"Q-private", b"987654", b"zeppelin", b"portrait", b"grumble", b"key-1"]
TRACES.append(make_vector(1).tobytes())


def populate(base):
    """Record 1 is the person's. Record 2 borrowed their values, and record 3 only a common one."""
    base.register(
        SPEC, [make_reference(0, subject="Q-private", instance=PERSON), make_reference(1)]
    )
    common = make_counterfactual({"housing": "own"})
    own = {"subject": "Q-private", "instance": PERSON, "blobs": {"a": b"portrait", "b": b"shared"}}
    borrowed = {
        "counterfactuals": [make_counterfactual({"amount": 987654, "housing": "own"}), common],
        "semifactual": make_counterfactual({"purpose": "zeppelin"}),
        "front": [make_counterfactual({"purpose": "zeppelin"})],
        "blobs": {"b": b"shared"},
    }
    harmless = {"counterfactuals": [common], "instance": make_instance(3) | {"housing": "own"}}
    parts = enumerate([own, borrowed, harmless], 1)
    records = base.retain([make_retention(seed, problem=2, **part) for seed, part in parts])
    base.log("feedback", {"note": "grumble"}, record=1)
    base.register(SPEC, [make_reference(0, subject=None, instance=PERSON | {"amount": 987654})])
    return records


def traces(folder):
    return {
        trace for trace in TRACES for data in support.files_of(folder).values() if trace in data
    }


def test_erasing_a_subject(base):
    _, second, third = populate(base)
    checkpoint = base.checkpoint()
    assert base.erase("Q-private") == Erasure(records=1, references=2, redacted=1)

    kept = {"counterfactuals": second["counterfactuals"][1:], "semifactual": None, "front": []}
    assert list(base.records()) == [second | kept | {"redacted": True}, third]
    assert [line["options"] for line in base.headlines()] == [1, 1]
    assert [len(base.references(problem)) for problem in (1, 2, 3)] == [3, 1, 0]
    assert (base.erased(), base.members(2), base.find(["key-1"])) == ({1}, [2, 3], {})
    assert base.blob("b") == b"shared"
    with pytest.raises(InputError, match="erased"):
        base.blob("a")
    (event,) = base.events()
    counts = {"records": 1, "references": 2, "redacted": 1}
    assert (event.kind, event.payload) == ("erase", counts | {"problems": [2, 3]})
    verdict = base.verify(checkpoint)
    assert (verdict.ok, verdict.records, verdict.erasures) == (True, 2, 1)

    assert base.erase(record=2) == Erasure(records=1, references=0, redacted=0)
    assert (base.verify(checkpoint).ok, base.erased()) == (True, {1, 2})


def test_erased_values_are_in_no_file(folder, monkeypatch):
    monkeypatch.setattr("cbr_xai.store.index.WORTH_SAVING", 1)
    with CaseBase.create(folder, SPEC, []) as base, CaseBase.open(folder) as other:
        populate(base)
        base.retain([make_retention(seed, problem=3) for seed in range(200, 300)])
        assert other.nearest(2, "bad", make_vector(1)[None], 1, 99) == [[1]]
        assert traces(folder) == set(TRACES) and list(folder.glob("case-index/*"))
        base.erase("Q-private")
        assert traces(folder) == set()
        assert other.nearest(2, "bad", make_vector(1)[None], 9, 99)[0] in ([2, 3], [3, 2])
        assert traces(folder) == set()


def test_an_erasure_held_up_by_a_reader_says_so_and_can_be_finished(folder, monkeypatch):
    monkeypatch.setattr("cbr_xai.store.backends.PATIENCE", 0.01)
    with CaseBase.create(folder, SPEC, []) as base:
        populate(base)
        reader = sqlite3.connect(folder / "cases.db")
        reader.executescript("BEGIN; SELECT * FROM instances")
        with pytest.raises(CaseBaseError, match="Repeat the erasure"):
            base.erase("Q-private")
        reader.close()
        assert traces(folder)
        with pytest.raises(InputError, match="holds nothing"):
            base.erase("Q-private")
        assert traces(folder) == set()


def test_erasing_all_before_a_time(base):
    base.retain([make_retention(0), make_retention(1)])
    base.register(SPEC, [make_reference(0, seed=0), make_reference(1)])
    base.retain([make_retention(2, problem=2)])
    moment = datetime.fromisoformat(base.problems()[1].created)
    assert base.erase(before=moment) == Erasure(records=2, references=4, redacted=0)
    assert (base.references(1), base.references(2)) == ([], [make_reference(1)])
    assert (base.erased(), base.verify().ok) == ({1, 2}, True)


def test_a_subject_who_is_only_a_reference_row_and_their_image(base):
    rows = [make_reference(n, instance={"image": f"key-{n}"}) for n in range(2)]
    base.register(SPEC, rows, {"key-0": b"first", "key-1": b"second"})
    assert base.erase(rows[0]["subject"]) == Erasure(records=0, references=2, redacted=0)
    assert base.blob("key-1") == b"second"
    with pytest.raises(InputError):
        base.blob("key-0")


def test_equal_values_join_rows_only_where_a_subject_is_missing(base):
    base.register(SPEC, [make_reference(0, seed=0, subject="twin"), make_reference(1, seed=1)])
    base.retain([make_retention(0, problem=2), make_retention(1, problem=2, subject=None)])
    assert [base.erase(record=number).references for number in (1, 2)] == [0, 1]
    assert [row["subject"] for row in base.references(2)] == ["twin"]


def test_nothing_to_erase_is_bad_input(full):
    checkpoint = full.checkpoint()
    for choice in [
        {},
        {"subject": "nobody"},
        {"subject": "A-0", "record": 1},
        {"record": 2},
        {"record": 99},
        {"before": datetime(2000, 1, 1)},
    ]:
        with pytest.raises(InputError):
            full.erase(**choice)
    assert full.checkpoint() == checkpoint


def test_the_notices_of_a_redacted_record_go_too(folder):
    with CaseBase.create(folder, SPEC, []) as base:
        populate(base)
        for number, text in enumerate(["Yours.", "Borrow 987,654.", "Buy a house."], 1):
            base.log("notice", {"text": text}, number)
        base.erase("Q-private")
        assert [event.record for event in base.events("notice")] == [3]
        assert not any(b"987,654" in data for data in support.files_of(folder).values())
        assert base.verify().problem is None
