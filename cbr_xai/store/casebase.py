"""The case base: every explanation given, in a ledger that can be verified."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import insert

from cbr_xai.errors import CaseBaseError, InputError
from cbr_xai.records import Json, Record, ReferenceRow
from cbr_xai.store import erasure, ledger, losses, reading, tables, verification
from cbr_xai.store.database import Database, present, scan, table_pages
from cbr_xai.store.decisions import Decisions
from cbr_xai.store.entries import Erasure, IndexEntry, Loss, Retention, Snapshot, Verification
from cbr_xai.store.location import Location
from cbr_xai.store.writing import Writer

if TYPE_CHECKING:
    from numpy import ndarray

    from cbr_xai.store.index import Indexes

_NONE: Mapping[Any, Any] = MappingProxyType({})


class CaseBase(reading.Reader):
    """Use ``create`` or ``open``. Threads may share one; each process opens its own."""

    @staticmethod
    def ensure_absent(location: Location) -> None:
        """Refuse now what ``create`` would refuse after the expensive work."""
        with closing(Database(location)) as database:
            database.ensure_absent()

    @classmethod
    def create(
        cls,
        location: Location,
        spec: Json,
        references: Sequence[ReferenceRow],
        blobs: Mapping[str, bytes] = _NONE,
    ) -> Self:
        """Make a case base with its first problem, wholly or not at all."""
        with closing(Database(location)) as database, database.creating() as connection:
            Writer(ledger.Appender(connection, ledger.ORIGIN)).register(spec, references, blobs)
        return cls.open(location)

    @classmethod
    def open(cls, location: Location) -> Self:
        database = Database(location)
        try:
            database.check()
        except BaseException:
            database.close()
            raise
        return cls(database)

    def close(self) -> None:
        self.__dict__.pop("_indexes", None)
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def register(
        self, spec: Json, references: Sequence[ReferenceRow], blobs: Mapping[str, bytes] = _NONE
    ) -> int:
        """Add a problem, which becomes the current one. Returns its id."""
        with self._writer() as writer:
            return writer.register(spec, references, blobs)

    def succeed(
        self,
        since: Snapshot,
        spec: Json,
        references: Sequence[ReferenceRow],
        payload: Json,
        cases: Mapping[int, IndexEntry],
        blobs: Mapping[str, bytes] = _NONE,
    ) -> None:
        """Register the problem after ``since.problem`` with its cases, in one transaction.

        It is refused after another update, which it would undo, and after an erasure, whose rows
        it would bring back.
        """
        with self._writer() as writer:
            writer.check_unchanged(since)
            number = writer.register(spec, references, blobs)
            writer.log("update", payload, None, cases, (), number)

    def retain(self, items: Sequence[Retention]) -> list[Record]:
        """Keep all the records or none. For a question already answered, return that answer.

        Raises StaleError if something was erased after a new record's ``state``.
        """
        if not items:
            return []
        with self._writer() as writer:
            return writer.retain(items)

    def log(
        self,
        kind: str,
        payload: Json,
        record: int | None = None,
        add: Mapping[int, IndexEntry] = _NONE,
        remove: Sequence[int] = (),
        problem: int | None = None,
    ) -> int:
        """Append an event, and change the retrievable cases with it. Returns its position.

        Without ``problem``, a record joins its own problem's cases and leaves every problem's.
        """
        with self._writer() as writer:
            return writer.log(kind, payload, record, add, remove, problem)

    def log_unless_changed(self, since: Snapshot, kind: str, payload: Json, record: int) -> bool:
        """Append an event, unless feedback or an erasure has come after the snapshot."""
        with self._database.writing() as connection:
            appender = ledger.Appender(connection)
            if max(appender.head["last_feedback"], appender.head["last_erasure"]) > since.state:
                return False
            Writer(appender).log(kind, payload, record, _NONE, (), None)
        return True

    def nearest(
        self, problem: int, group: str, vectors: "ndarray", k: int, state: int, cached: bool = True
    ) -> list[list[int]]:
        """For each vector, the ids of the k nearest cases as of ``state``, with ties by id.

        With ``cached=False`` nothing that came from an index file is used.
        """
        return self._indexes.nearest(int(problem), group, vectors, k, state, cached)

    def verify(self, checkpoint: str | None = None) -> Verification:
        return verification.verify(self._database, checkpoint)

    def losses(self) -> list[Loss]:
        """What each erasure removed, as the ledger itself shows it."""
        with self._database.reading() as connection:
            return losses.losses(connection)

    def methods(self) -> dict[int, int]:
        """Each method that has written here, with the first record that can be no older."""
        with self._database.connect() as connection:
            if tables.methods not in present(connection):
                return {}
            return {row.method: row.first_record for row in scan(connection, tables.methods)}

    def erase(
        self, subject: str | None = None, before: datetime | None = None, record: int | None = None
    ) -> Erasure:
        """Erase one subject, all before a time, or one record, and clean the files of them."""
        if [subject, before, record].count(None) != 2:
            raise InputError("Say what to erase: one subject, one date or one record.")
        with self._database.writing() as connection:
            done = erasure.erase(connection, subject, before, record)
        self._scrub()  # even if nothing matched: that finishes an erasure that was cut short
        if done:
            return done
        if record is not None:
            with self._database.connect() as connection:
                raise reading.absent(connection, record)
        what = f"from before {before}" if before else f"about the subject {subject!r}"
        raise InputError(f"The case base holds nothing {what}. Nothing was erased.")

    def copy_to(self, location: Location) -> None:
        """Copy one consistent state, ledger and all, into a new case base of either kind.

        Others may go on writing meanwhile.
        """
        with (
            closing(Database(location)) as target,
            self._database.reading() as source,
            target.creating() as destination,
        ):
            for table in present(source):
                for page in table_pages(source, table):
                    destination.execute(insert(table), [row._asdict() for row in page])

    @contextmanager
    def _writer(self) -> Iterator[Writer]:
        with self._database.writing() as connection:
            yield Writer(ledger.Appender(connection))

    @property
    def _index_folder(self) -> Path | None:
        folder = self._database.backend.folder
        return folder and folder / "case-index"

    @cached_property
    def decisions(self) -> Decisions:
        """The records by person, and the saved index over them all."""
        return Decisions(self._database, self._index_folder)

    @cached_property
    def _indexes(self) -> "Indexes":
        from cbr_xai.store.index import Indexes

        return Indexes(self._database, self._index_folder)

    def _scrub(self) -> None:
        self.__dict__.pop("_indexes", None)
        try:
            with self._database.connect() as connection:
                if self._index_folder:
                    with suppress(FileNotFoundError):
                        shutil.rmtree(self._index_folder)
                self._database.backend.scrub(connection)
        except CaseBaseError as error:
            raise CaseBaseError(
                f"The rows are deleted, but traces may remain in the files. {error} "
                "Repeat the erasure to finish it."
            ) from error
