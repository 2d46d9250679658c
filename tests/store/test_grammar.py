"""Anyone who can write can append entries with right hashes. None may change an old record."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from sqlalchemy import delete

from cbr_xai.errors import CaseBaseError
from cbr_xai.store import codec, ledger, tables
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.database import Database
from cbr_xai.store.entries import SHAPING, IndexEntry
from tests.sample_records import (
    SPEC,
    make_counterfactual,
    make_instance,
    make_reference,
    make_retention,
    make_vector,
)

BY_NAME = tables.metadata.tables
TIED = ["feedback", "notice", "repeat"]
UNTIED = ["prune", "importance", "update", "retraining"]


def rows_of(location):
    with closing(sqlite3.connect(location / "cases.db")) as connection:
        connection.row_factory = sqlite3.Row
        names = (table.name for table in tables.LISTED)
        found = [(n, dict(row)) for n in names for row in connection.execute(f"SELECT * FROM {n}")]
    return sorted(found, key=lambda pair: pair[1]["id"])


def append(location, kind, add=(), remove=(), records=(), **head):
    """One entry with a right hash and right counters. Its rows are dated now, unless they say."""
    named = {"rows": ledger.runs(row["id"] for _, row in remove), "records": ledger.runs(records)}
    with closing(Database(location)) as database, database.writing() as connection:
        for name, row in remove:
            connection.execute(delete(BY_NAME[name]).where(BY_NAME[name].c.id == row["id"]))
        for name in ("instances", "predictions", "attributions", "details"):
            connection.exec_driver_sql(f"DROP INDEX IF EXISTS ix_{name}_record")
        pen = ledger.Appender(connection)
        with pen.entry(kind, named if kind == "erasure" else None) as position:
            if kind == "erasure":
                pen.head["last_erasure"] = position
            elif kind != "event":
                pen.count(f"last_{kind}")
            pen.head |= head
            for name, row in add:
                pen.add(BY_NAME[name], **{"position": position, "created": pen.created} | row)
        pen.flush()


def event(kind, record=None, **payload):
    return "events", {"kind": kind, "record": record, "payload": json.dumps(payload)}


def erasure(location, remove, add=(), **lies):
    """An erasure of any rows, with the account that fits them best."""
    whole = {row["record"] for name, row in remove if name == "instances"}
    parts = {row["record"] for name, row in remove if name == "counterfactuals"}
    references = [row["problem"] for name, row in remove if name == "reference_rows"]
    account = {"records": len(whole), "references": len(references), "redacted": len(parts - whole)}
    told = event("erase", **account | {"problems": sorted(set(references))} | lies)
    append(location, "erasure", [told, *add], remove, whole)


def undated(row):
    return {key: value for key, value in row.items() if key not in ("position", "created")}


@cache
def template():
    folder = tempfile.TemporaryDirectory()
    with CaseBase.create(folder.name, SPEC, [make_reference(n, seed=n) for n in range(3)]) as base:
        base.retain([make_retention(n, blobs={f"image-{n}": bytes([n])}) for n in range(3)])
        base.log("notice", {"text": "Declined."}, 1)
    return folder


class Ledger(RuleBasedStateMachine):
    """A forgery that `verify` catches is undone, so that later ones meet a sound case base."""

    def __init__(self):
        super().__init__()
        self.folder = Path(shutil.copytree(template().name, Path(tempfile.mkdtemp()) / "cases"))
        self.base, self.seen, self.made = CaseBase.open(self.folder), {}, 3
        self.records, self.events, self.newest = {}, [], 0
        self.accept()

    @initialize(data=st.data())
    def begin(self, data):
        self.forged(erasure, data.draw(st.sampled_from([self.rows[-1:], self.own(1)[:4]])))

    def teardown(self):
        self.base.close()
        shutil.rmtree(self.folder.parent)

    def accept(self):
        """The ledger verifies, so each record is as it was, or visibly redacted or erased."""
        now = {record["id"]: record for record in self.base.records()}
        erased, events = self.base.erased(), list(self.base.events())
        assert not erased & now.keys()
        assert len(now) == len(list(self.base.headlines()))
        assert all(e.record in now for e in events if e.record)
        for number, then in self.records.items():
            if number in erased:
                continue
            record = now[number]
            parts = ("counterfactuals", "front", "semifactual", "redacted")
            assert record | dict.fromkeys(parts) == then | dict.fromkeys(parts)
            if record.get("redacted"):
                assert all(c in then[key] for key in parts[:2] for c in record[key])
                assert record["semifactual"] in (None, then["semifactual"])
            else:
                assert record == then
                assert all(e in events for e in self.events if e.record == number)
            assert number > 3 or self.base.blob(f"image-{number - 1}") == bytes([number - 1])
        assert all(e in events for e in self.events if e.record is None)
        assert all(number in self.records or number > self.newest for number in now)
        self.records, self.events = now, events
        self.newest, self.checkpoint = max([*now, *erased]), self.base.checkpoint()
        self.rows = rows_of(self.folder)
        assert all(len(self.own(n)) >= 4 for n in now)
        assert all(row["record"] in now for _, row in self.rows if row.get("record"))
        self.seen |= {row["id"]: (name, row) for name, row in self.rows}

    def honest(self):
        assert self.base.verify(self.checkpoint).problem is None
        self.accept()

    def forged(self, forgery, *arguments, **options):
        with (
            closing(sqlite3.connect(":memory:")) as saved,
            closing(sqlite3.connect(self.folder / "cases.db")) as live,
        ):
            live.backup(saved)
            try:
                forgery(self.folder, *arguments, **options)
                sound = self.base.verify(self.checkpoint).ok
            except CaseBaseError:  # the database's own constraints refused it
                sound = False
            if sound:
                self.accept()
            else:
                saved.backup(live)

    def some(self, data, choices, most):
        return data.draw(st.lists(st.sampled_from(choices), max_size=most, unique_by=repr))

    def own(self, number):
        return [(name, row) for name, row in self.rows if row.get("record") == number]

    @rule(lender=st.integers(0, 5))
    def answer(self, lender):
        now, self.made = self.base.snapshot(), self.made + 1
        borrowed = make_counterfactual({"amount": make_instance(lender)["amount"]})
        options = [borrowed, make_counterfactual({"duration_months": 1})]
        asked = {"state": now.state, "problem": now.problem, "counterfactuals": options}
        self.base.retain([make_retention(self.made, **asked)])
        self.honest()

    @precondition(lambda self: self.records)
    @rule(kind=st.sampled_from(TIED + UNTIED), joins=st.booleans(), data=st.data())
    def log(self, kind, joins, data):
        number = data.draw(st.sampled_from(sorted(self.records)))
        add, remove = ({number: IndexEntry("bad", make_vector())}, []) if joins else ({}, [number])
        position = self.base.log(kind, {}, number if kind in TIED else None, add, remove)
        assert (self.base.snapshot().feedback == position) == (kind in SHAPING)
        self.honest()

    @rule()
    def register(self):
        self.base.register(SPEC, [make_reference(0, seed=self.made), make_reference(1)])
        self.honest()

    @precondition(lambda self: self.records)
    @rule(data=st.data())
    def erase(self, data):
        self.base.erase(record=data.draw(st.sampled_from(sorted(self.records))))
        self.honest()

    @rule(kind=st.sampled_from(["record", "event", "problem", "erasure"]), data=st.data())
    def forge_any_rows(self, kind, data):
        """Rows that ever stood anywhere, under any record, after a fitting event or none."""
        number = data.draw(st.integers(1, self.newest + 1))
        rows = self.some(data, list(self.seen.values()), 2)
        add = [(name, undated(row) | {"record": number}) for name, row in rows]
        if kind == "erasure":
            self.forged(erasure, [], add)
        else:
            self.forged(append, kind, [event("repeat", number)] * data.draw(st.booleans()) + add)

    @rule(data=st.data())
    def forge_a_deletion_in_every_table(self, data):
        for table in tables.LISTED:
            if rows := [pair for pair in self.rows if pair[0] == table.name]:
                self.forged(erasure, [data.draw(st.sampled_from(rows))])

    @rule(data=st.data(), whole=st.booleans(), swap=st.booleans())
    def forge_an_erasure(self, data, whole, swap):
        """A whole record, or all but a row of it, or none; some other rows; and a comeback."""
        number = data.draw(st.integers(1, self.newest))
        own = self.own(number) * whole
        spared = self.some(data, own, 1) if own else []
        others = [pair for pair in self.some(data, self.rows, 2) if pair not in own]
        remove = [pair for pair in own if pair not in spared] + others
        self.forged(erasure, remove, [(name, undated(row)) for name, row in own] * swap)

    @rule(data=st.data())
    def forge_a_record(self, data):
        """A new record's rows, each filed under the next id or under an old one."""
        now, old = self.base.snapshot(), data.draw(st.integers(1, self.newest))
        item = make_retention(99, state=now.state, problem=now.problem)
        add = [(t.name, undated(row)) for t, row in codec.split(item, self.newest + 1, "")]
        astray = self.some(data, range(len(add)), 2) or range(len(add) * data.draw(st.booleans()))
        numbers = (old if place in astray else self.newest + 1 for place in range(len(add)))
        add = [(name, row | {"record": n}) for (name, row), n in zip(add, numbers, strict=True)]
        if data.draw(st.booleans()):
            add[0][1]["body"] = json.dumps(json.loads(add[0][1]["body"]) | {"id": old})
        self.forged(append, "record", add)


TestLedger = Ledger.TestCase
TestLedger.settings = settings(
    max_examples=7, stateful_step_count=25, deadline=None, derandomize=True, database=None
)


def of(location, table, record=None):
    rows = rows_of(location)
    return [(n, r) for n, r in rows if table in (n, None) and record in (None, r.get("record"))]


def refile(location, number, **changes):
    """A well-formed record, whose rows say that they belong to record ``number``."""
    item = make_retention(9, **{"state": 6} | changes)
    rows = [(t.name, undated(row) | {"record": number}) for t, row in codec.split(item, 4, "")]
    append(location, "record", rows)


def swap(location):
    own, other = (of(location, None, number) for number in (1, 2))
    erasure(location, own, [(name, row | {"record": 1}) for name, row in other])


def come_back(location):
    erasure(location, of(location, None, 1))
    refile(location, 1, state=9)


def answer_from_before(location):
    erasure(location, of(location, None, 1))
    refile(location, 4, state=2)


FORGERIES = {
    "may add": lambda at: append(at, "event", of(at, "counterfactuals", 1)[:1]),
    "only in part": lambda at: erasure(at, of(at, "attributions", 1)),
    "other things than it says": lambda at: erasure(at, of(at, "counterfactuals", 1), redacted=0),
    "without its record": lambda at: erasure(at, of(at, "events", 1) + of(at, None, 2)),
    "no erasure may take": lambda at: erasure(at, of(at, "problems")),
    "record's image": lambda at: erasure(at, of(at, "blobs")[:1]),
    "did not happen": lambda at: append(at, "event", [event("erase", records=0)]),
    "not there": lambda at: append(at, "event", [event("notice", 4)]),
    "misdates its event": lambda at: append(
        at, "event", [("events", event("notice", 1)[1] | {"created": "2020-01-01"})]
    ),
    "last feedback": lambda at: append(at, "event", [event("retraining")]),
    "older method": lambda at: append(at, "event", [*of(at, "methods"), event("prune")]),
    "record counts": lambda at: refile(at, 4, redacted=True),
    "kind 'erasure' may add": swap,
    "adds to record 1": come_back,
    "before an erasure": answer_from_before,
}


@pytest.mark.parametrize("fault", FORGERIES)
def test_an_appended_entry_cannot_change_an_old_record(tmp_path, fault):
    folder = shutil.copytree(template().name, tmp_path / "cases")
    with CaseBase.open(folder) as base:
        checkpoint = base.checkpoint()
        FORGERIES[fault](folder)
        assert fault in base.verify(checkpoint).problem


def test_the_same_means_make_sound_entries(tmp_path):
    folder = shutil.copytree(template().name, tmp_path / "cases")
    refile(folder, 4)
    erasure(folder, of(folder, None, 1) + of(folder, "counterfactuals", 2)[:1])
    with CaseBase.open(folder) as base:
        assert base.verify().problem is None
        (loss,) = base.losses()
        assert (loss.records, loss.redacted, base.get(2)["redacted"]) == ({1}, {2}, True)
