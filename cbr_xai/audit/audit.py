"""What an auditor calls. Checks that need numpy or the model are imported when they are run."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

from cbr_xai import browsing
from cbr_xai.audit import RECENT, SAMPLE, erasure
from cbr_xai.audit.filters import Moment, Selection, record_filter
from cbr_xai.audit.summary import summary
from cbr_xai.errors import InputError
from cbr_xai.explanation import Explanation
from cbr_xai.memory.recall import Memory
from cbr_xai.records import Json, Record
from cbr_xai.reports.notebook import Listing, Result
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.location import Location
from cbr_xai.tables.options import reads_tables

if TYPE_CHECKING:
    from pandas import DataFrame

    from cbr_xai.audit.export import Export
    from cbr_xai.audit.models import Models

_WHOLE = "explanations"


class Shown(Result):
    """A record with its ``repeats``, ``feedback`` and ``notices``, if it has any.

    Without them it equals the record itself, as documented since 0.1.0. An absent one reads as [].
    """

    def __missing__(self, key: str) -> Sequence[Json]:
        if key not in ("repeats", "feedback", "notices"):
            raise KeyError(key)
        return []


class Audit:
    """A case base under audit. Results are plain JSON data; docs/audit.md describes them.

    ``filters`` are ``subject``, ``since``, ``until``, ``outcome``, ``low_agreement``, ``origin``
    and ``last``. Listing and exporting also take ``reason``, ``values``, ``review``, ``issued``
    and ``broken``, and exporting a ``wording`` for the codes of reasons that were not issued.
    """

    def __init__(
        self,
        store: CaseBase,
        model: Any = None,
        plugins: Sequence[Any] = (),
        memory: Memory | None = None,
    ) -> None:
        self._store, self._plugins, self._memory = store, plugins, memory or Memory(store)
        self.location = str(store.location)
        several = model if isinstance(model, list | tuple) else [model]
        self._given = [each for each in several if each is not None]

    @classmethod
    def open(
        cls, casebase: Location = None, model: Any = None, *, plugins: Sequence[Any] = ()
    ) -> Self:
        """``model`` is an object, a file or a list of them. Only checks that need it load it."""
        return cls(CaseBase.open(casebase), model, plugins)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def summary(self) -> Json:
        """What the case base holds, in counts and means."""
        return Result(summary(self._store))

    def list(self, **filters: Any) -> Iterator[Json]:
        """One headline for each record, oldest first."""
        return Listing(Selection(self._memory, **filters).headlines())

    def browse(
        self, search: str = "", *, queue: bool = False, before: int | None = None, **filters: Any
    ) -> Iterator[Json]:
        """Headlines newest first, each with its ``record`` and ``concerns``.

        ``search`` is part of a subject, or an id. ``queue`` keeps those that wait for a review.
        """
        return browsing.browse(
            self._store, lambda last: self.list(last=last, **filters), search, queue, before
        )

    def importance(self) -> Json | None:
        """What ``Engine.importance`` last found for the current model, if it was run."""
        return browsing.stored_importance(self._store)

    def records(self, **filters: Any) -> Iterator[Record]:
        """Whole records, oldest first."""
        return Selection(self._memory, **filters).records()

    def show(self, id: int) -> Json:
        """A record as it was given, with its ``repeats``, ``feedback`` and ``notices``."""
        record, since = self._store.get(id), self._memory.aftermath(id)
        return Shown({**record, **{key: found for key, found in since.items() if found}})

    def explanation(self, id: int) -> Explanation:
        """A record in the form that can print itself, and write its page and its notice."""
        record = self._store.get(id)
        if self._store.spec(record["problem"]).images:
            problem = self._models().workspace.problem(record["problem"])
            return Explanation(record, None, problem.scene(record), self._memory)
        references = {
            row["id"]: row["instance"] for row in self._store.references(record["problem"])
        }
        return Explanation(record, references, None, self._memory)

    def verify(self, checkpoint: str | None = None) -> Json:
        """Check the ledger and every row. Unless ``ok``, ``problem`` names the first fault."""
        return Result(asdict(self._store.verify(checkpoint)))

    def replay(self, id: int | None = None, **filters: Any) -> Json:
        """Compute one record again, or all that match, and compare every field."""
        from cbr_xai.audit.replay import replay

        return Result(replay(self._models(), id, record_filter(self._store, **filters)))

    def advice(self, model: Any = None) -> Json:
        """Whose latest advice a candidate model would break, or the current one does."""
        from cbr_xai.audit.advice import advice

        return Result(advice(self._models(), model))

    def cherry_pick(self, sample: int = SAMPLE, seed: int = 0) -> Json:
        """Run the whole default panel on a sample, and find what the answers left out."""
        from cbr_xai.audit.cherry_pick import cherry_pick

        return Result(cherry_pick(self._models(), sample, seed))

    def consistency(self, sample: int = SAMPLE, seed: int = 0) -> Json:
        """Whether twins, the whole panel and nearly identical people get the same reasons."""
        from cbr_xai.audit.consistency import consistency

        return Result(consistency(self._models(), sample, seed))

    @reads_tables
    def recourse(self, by: str, groups: Any = None, **filters: Any) -> Json:
        """Coverage, cost and agreement by a feature, or by a column of the table ``groups``."""
        from cbr_xai.audit.recourse import recourse

        return Result(recourse(self._store, by, groups, record_filter(self._store, **filters)))

    @reads_tables
    def reconcile(
        self,
        decisions: Any,
        id_column: str | None = None,
        outcome_column: str | None = None,
        *,
        notices: bool = False,
    ) -> Json:
        """Which decisions in a table were never explained, or explained with another outcome.

        Those that never got a notice are listed too. With ``notices``, they fail the check.
        """
        from cbr_xai.audit.reconcile import reconcile

        return Result(reconcile(self._memory, decisions, id_column, outcome_column, notices))

    def drift(self, last: int = RECENT) -> Json:
        """Whether the latest queries are unlike the reference rows, or far from the cases."""
        from cbr_xai.audit.drift import drift

        return Result(drift(self._store, last))

    def report(
        self,
        by: Sequence[str] = (),
        sample: int = SAMPLE,
        checkpoint: str | None = None,
        *,
        since: Moment = None,
        until: Moment = None,
    ) -> Json:
        """All checks at once. ``cbr_xai.reports.audit_page.audit_page`` makes a page of it."""
        from cbr_xai.audit.report import report

        features = [by] if isinstance(by, str) else by
        period = record_filter(self._store, since=since, until=until)
        return Result(report(self._models(), features, sample, checkpoint, period))

    def export(self, format: str = "jsonl", table: str = _WHOLE, **filters: Any) -> Iterator[str]:
        """The lines of a "jsonl" or "csv" file, with their line ends."""
        return self._export(table, **filters).lines(format)

    def to_frame(self, table: str = _WHOLE, **filters: Any) -> "DataFrame":
        """The "explanations", "reasons" or "options", with the columns of the CSV export."""
        return self._export(table, **filters).frame()

    def save(
        self,
        path: str | os.PathLike[str],
        table: str = _WHOLE,
        format: str | None = None,
        **filters: Any,
    ) -> str:
        """Export to a .jsonl, .csv or .parquet file. Returns the format."""
        return self._export(table, **filters).save(path, format)

    def _export(self, table: str, wording: Any = None, **filters: Any) -> "Export":
        from cbr_xai.audit.export import Export

        return Export(self._memory, self.records(**filters), table, wording)

    def backup(self, destination: str | os.PathLike[str]) -> Json:
        """Copy one consistent state into a new case base, and verify the copy."""
        if not os.fspath(destination):
            raise InputError("The destination is empty. Name a folder.")
        self._store.copy_to(destination)
        with self.open(destination) as copy:
            return copy.verify() | {"location": copy.location}

    def erase(
        self, *, subject: str | None = None, before: Moment = None, id: int | None = None
    ) -> Json:
        """Erase one subject, all before a time, or one record. It cannot be undone."""
        return erasure.erase(self._store, subject, before, id)

    def _models(self) -> "Models":
        from cbr_xai.audit.models import Models

        return Models(self._store, self._given, self._plugins)
