"""What is appended for a problem, a record and an event. The caller holds the write lock."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Row, bindparam, func, select

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.records import METHOD, Json, Record, ReferenceRow
from cbr_xai.store import codec, reading, tables
from cbr_xai.store.entries import SHAPING, IndexEntry, Retention, Snapshot, StaleError, UpdatedError
from cbr_xai.store.ledger import Appender
from cbr_xai.store.tables import memberships

_VECTOR_BYTES = (
    select(func.length(memberships.c.vector))
    .where(memberships.c.problem == bindparam("problem"))
    .where(memberships.c.case_group == bindparam("group"), memberships.c.vector.is_not(None))
    .limit(1)
)
_HISTORY = (
    select(memberships)
    .where(memberships.c.record == bindparam("record"))
    .order_by(memberships.c.id)
)
_BLOB = select(tables.blobs.c.content).where(tables.blobs.c.blob_key == bindparam("key"))


class Writer:
    """One transaction's worth of additions."""

    def __init__(self, appender: Appender) -> None:
        self._ledger = appender
        self._connection = appender.connection
        self._blobs: dict[str, bytes] = {}
        self._vector_bytes: dict[tuple[int, str], int] = {}

    def register(
        self, spec: Json, references: Sequence[ReferenceRow], blobs: Mapping[str, bytes]
    ) -> int:
        with self._ledger.entry("problem"):
            problem, created = self._ledger.count("last_problem"), self._ledger.created
            self._ledger.add(
                tables.problems, problem=problem, created=created, spec=codec.dumps(spec)
            )
            for row in references:
                self._ledger.add(tables.reference_rows, problem=problem, body=codec.dumps(row))
            self._add_blobs(blobs)
        self._ledger.flush()
        return problem

    def retain(self, items: Sequence[Retention]) -> list[Record]:
        found = reading.find(self._connection, (codec.storable(item.key) for item in items))
        known = {(key, a.subject): a.id for key, answers in found.items() for a in answers}
        records: dict[int, Record] = {}
        ids = []
        for item in items:
            question = item.key, item.record["subject"]
            if question not in known:
                self._check_fresh(item.record)
                record = self._add_record(item)
                known[question] = record["id"]
                records[record["id"]] = record
            elif item.log_repeat:
                with self._ledger.entry("event"):
                    self.add_event("repeat", {}, known[question])
            ids.append(known[question])
        self._ledger.flush()
        records |= reading.load(self._connection, set(ids) - records.keys())
        return [records[number] for number in ids]

    def log(
        self,
        kind: str,
        payload: Json,
        record: int | None,
        add: Mapping[int, IndexEntry],
        remove: Sequence[int],
        problem: int | None,
    ) -> int:
        if record is not None:
            record = reading.instance_row(self._connection, record).record
        if problem is not None:
            self._check_problem(problem)
        with self._ledger.entry("event") as position:
            self.add_event(kind, payload, record)
            if kind in SHAPING:
                self._ledger.head["last_feedback"] = position
            for number in dict.fromkeys(remove):
                self._leave(int(number), problem)
            for number, case in add.items():
                row = reading.instance_row(self._connection, number)
                target = int(problem or row.problem)
                self._leave(row.record, target)
                self._join(row.record, target, case)
        self._ledger.flush()
        return position

    def add_event(self, kind: str, payload: Json, record: int | None) -> None:
        self._ledger.add(
            tables.events,
            position=self._ledger.head["position"],
            created=self._ledger.created,
            kind=codec.storable(kind),
            record=record,
            payload=codec.dumps(payload),
        )

    def check_unchanged(self, since: Snapshot) -> None:
        if since.problem != self._ledger.head["last_problem"]:
            raise UpdatedError
        if since.state < self._ledger.head["last_erasure"]:
            raise StaleError("Data was erased during the update. Nothing was changed; repeat it.")

    def _check_problem(self, problem: int) -> None:
        if not 0 < problem <= self._ledger.head["last_problem"]:
            raise InputError(f"There is no problem {problem} in this case base.")

    def _check_fresh(self, record: Record) -> None:
        self._check_problem(record["problem"])
        if record["problem"] != self._ledger.head["last_problem"]:
            raise UpdatedError
        if self._ledger.method > METHOD:
            raise CaseBaseError(
                "A newer cbr-xai has written to this case base, so this one adds no answers to it. "
                "Update the cbr-xai package."
            )
        if record["state"] < self._ledger.head["last_erasure"]:
            raise StaleError("Data was erased while this answer was computed. Ask again.")

    def _add_record(self, item: Retention) -> Record:
        with self._ledger.entry("record"):
            number = self._ledger.count("last_record")
            rows = list(codec.split(item, number, self._ledger.created))
            for table, values in rows:
                self._ledger.add(table, record=number, **values)
            if item.case is not None:
                self._join(number, int(item.record["problem"]), item.case)
            self._add_blobs(item.blobs)
        instance, prediction, attribution, details, *parts = (values for _, values in rows)
        own = (instance[name] for name in ("subject", "created", "instance", "body"))
        stored = codec.Stored._make((number, *own, prediction["body"], attribution["body"]))
        return codec.join(stored, details["content"], ((p["role"], p["body"]) for p in parts))

    def _join(self, record: int, problem: int, case: IndexEntry) -> None:
        """A bad vector is refused here, since once stored it would break every later search."""
        group, vector = codec.storable(case.group), case.vector.astype("<f4")
        if vector.ndim != 1 or not vector.size or not all(map(math.isfinite, vector.tolist())):
            raise InputError("A case's vector must be one row of finite numbers.")
        if (problem, group) not in self._vector_bytes:
            stored = self._connection.scalar(_VECTOR_BYTES, {"problem": problem, "group": group})
            self._vector_bytes[problem, group] = stored or vector.nbytes
        if (size := self._vector_bytes[problem, group] // 4) != vector.size:
            raise InputError(f"The vectors of {group!r} have {size} numbers, not {vector.size}.")
        self._add_membership(record, problem, group, vector.tobytes())

    def _leave(self, record: int, problem: int | None) -> None:
        history = self._connection.execute(_HISTORY, {"record": record})
        latest: dict[int, Row[Any]] = {row.problem: row for row in history}
        for row in latest.values():
            if row.vector is not None and problem in (None, row.problem):
                self._add_membership(record, row.problem, row.case_group, None)

    def _add_membership(self, record: int, problem: int, group: str, vector: bytes | None) -> None:
        self._ledger.add(
            memberships,
            position=self._ledger.head["position"],
            record=record,
            problem=problem,
            case_group=group,
            vector=vector,
        )

    def _add_blobs(self, blobs: Mapping[str, bytes]) -> None:
        for key, content in blobs.items():
            stored = self._blobs.get(codec.storable(key))
            if stored is None:
                stored = self._connection.scalar(_BLOB, {"key": key})
            if stored is None:
                self._blobs[key] = bytes(content)
                self._ledger.add(tables.blobs, blob_key=str(key), content=self._blobs[key])
            elif stored != content:
                raise InputError(f"The key {key} already names another image.")
