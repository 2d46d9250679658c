"""What an auditor calls. Checks that need numpy or the model are imported when they are run."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

from cbr_xai.audit import RECENT, SAMPLE, erasure, export
from cbr_xai.audit.filters import Moment, record_filter
from cbr_xai.audit.summary import summary
from cbr_xai.errors import InputError
from cbr_xai.explanation import Explanation
from cbr_xai.records import Json, Record
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.location import Location

if TYPE_CHECKING:
    from pandas import DataFrame

    from cbr_xai.audit.models import Models


class Audit:
    """A case base under audit. Results are plain JSON data; docs/audit.md describes them.

    ``filters`` are ``subject``, ``since``, ``until``, ``outcome``, ``low_agreement``, ``origin``
    and ``last``.
    """

    def __init__(self, store: CaseBase, model: Any = None, plugins: Sequence[Any] = ()) -> None:
        self._store, self._plugins = store, plugins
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
        return summary(self._store)

    def list(self, **filters: Any) -> Iterator[Json]:
        """One headline for each record, oldest first."""
        return self._store.headlines(record_filter(self._store, **filters))

    def records(self, **filters: Any) -> Iterator[Record]:
        """Whole records, oldest first."""
        return self._store.records(record_filter(self._store, **filters))

    def show(self, id: int) -> Json:
        """A record as it was given, with its ``repeats`` and ``feedback`` if it has any."""
        shown: Json = dict(self._store.get(id))
        for event in self._store.events(record=id):
            if event.kind == "repeat":
                shown.setdefault("repeats", []).append(event.created)
            elif event.kind == "feedback":
                said = {key: event.payload[key] for key in ("verdict", "infeasible", "note")}
                shown.setdefault("feedback", []).append({"created": event.created} | said)
        return shown

    def explanation(self, id: int) -> Explanation:
        """A record in the form that can print itself, and write its page and its notice."""
        record = self._store.get(id)
        if self._store.spec(record["problem"]).images:
            problem = self._models().workspace.problem(record["problem"])
            return Explanation(record, None, problem.scene(record))
        references = self._store.references(record["problem"])
        return Explanation(record, {row["id"]: row["instance"] for row in references})

    def verify(self, checkpoint: str | None = None) -> Json:
        """Check the ledger and every row. Unless ``ok``, ``problem`` names the first fault."""
        return asdict(self._store.verify(checkpoint))

    def replay(self, id: int | None = None, **filters: Any) -> Json:
        """Compute one record again, or all that match, and compare every field."""
        from cbr_xai.audit.replay import replay

        return replay(self._models(), id, record_filter(self._store, **filters))

    def cherry_pick(self, sample: int = SAMPLE, seed: int = 0) -> Json:
        """Run the whole default panel on a sample, and find what the answers left out."""
        from cbr_xai.audit.cherry_pick import cherry_pick

        return cherry_pick(self._models(), sample, seed)

    def recourse(self, by: str, groups: Any = None, **filters: Any) -> Json:
        """Coverage, cost and agreement by a feature, or by a column of the table ``groups``."""
        from cbr_xai.audit.recourse import recourse

        return recourse(self._store, by, groups, record_filter(self._store, **filters))

    def reconcile(
        self, decisions: Any, id_column: str | None = None, outcome_column: str | None = None
    ) -> Json:
        """Which decisions in a table were never explained, or explained with another outcome."""
        from cbr_xai.audit.reconcile import reconcile

        return reconcile(self._store, decisions, id_column, outcome_column)

    def drift(self, last: int = RECENT) -> Json:
        """Whether the latest queries are unlike the reference rows, or far from the cases."""
        from cbr_xai.audit.drift import drift

        return drift(self._store, last)

    def report(
        self, by: Sequence[str] = (), sample: int = SAMPLE, checkpoint: str | None = None
    ) -> Json:
        """All checks at once. ``cbr_xai.reports.audit_page.audit_page`` makes a page of it."""
        from cbr_xai.audit.report import report

        return report(self._models(), [by] if isinstance(by, str) else by, sample, checkpoint)

    def export(self, format: str = "jsonl", **filters: Any) -> Iterator[str]:
        """The lines of a "jsonl" or "csv" file, with their line ends."""
        return export.lines(self._store, format, record_filter(self._store, **filters))

    def to_frame(self, **filters: Any) -> "DataFrame":
        """One row for each record, with the columns of the CSV export."""
        return export.frame(self._store, record_filter(self._store, **filters))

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
