"""Rows that go through the cycle together, sharing model calls and one transaction."""

from collections.abc import Sequence

from cbr_xai.cases.workspace import View
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.errors import ModelError, RowError
from cbr_xai.records import METHOD, Origin, Question, Record, digest
from cbr_xai.tables.rows import Row

Outcome = Record | RowError


def question_key(problem: int, row: Row, question: Question) -> str:
    return digest([problem, row.instance, question])


class Chunk:
    """Some rows, by position: those in error, those answered before, and those still open.

    An ``early`` chunk is read before the chunks ahead of it are stored.
    """

    def __init__(
        self, view: View, rows: list[Row], question: Question, origin: Origin, early: bool
    ) -> None:
        self.rows, self._view, self._early = rows, view, early
        self._errors: dict[int, Outcome] = {n: row.error for n, row in enumerate(rows) if row.error}
        problem, asked = view.problem, {}
        for n, row in enumerate(rows):
            if row.instance is not None:
                names = problem.schema.names
                own = view.feedback.applied(question, row.instance, row.subject, names)
                key = question_key(problem.id, row, own)
                asked[n] = Job(row.instance, own, row.subject, key, origin, row.picture)
        self._jobs: dict[int, Job] = {}
        for n, job in zip(asked, predicted(problem, list(asked.values())), strict=True):
            if isinstance(job, ModelError):
                self._fail(n, job)
            else:
                self._jobs[n] = job
        self._records = _recorded(view, self._jobs)
        for n, record in self._records.items():
            problem.confirm(record["prediction"], self._jobs[n].output)
        self.open = {n: job for n, job in self._jobs.items() if n not in self._records}

    def _fail(self, n: int, error: ModelError) -> None:
        self._errors[n] = RowError(f"{self.rows[n].place}: {error}")
        self._jobs.pop(n, None)

    def settle(self, revised: Sequence[Record | ModelError]) -> list[tuple[Job, Record]]:
        """Take the results for the open rows. Gives all that is to be retained, in order."""
        for n, result in zip(self.open, revised, strict=True):
            if isinstance(result, ModelError):
                self._fail(n, result)
            else:
                self._records[n] = result
        if self._early:  # see what it would have seen, had it been read in its turn
            self._records |= _recorded(self._view, self._jobs)
        return [(self._jobs[n], record) for n, record in sorted(self._records.items())]

    def outcomes(self, retained: Sequence[Record]) -> list[tuple[Row, Outcome]]:
        """Each row with its stored record or its error."""
        found = self._errors | dict(zip(sorted(self._records), retained, strict=True))
        return [(row, found[n]) for n, row in enumerate(self.rows)]


def _recorded(view: View, jobs: dict[int, Job]) -> dict[int, Record]:
    """Earlier answers to the same questions: the subject's own, or else another's to copy."""
    found = view.store.find([job.key for job in jobs.values()])
    ids = {}
    for n, job in jobs.items():
        if answers := found.get(job.key):
            ids[n] = next((a.id for a in answers if a.subject == job.subject), answers[-1].id)
    records = view.store.get_many(ids.values()) if ids else {}
    return {
        n: record
        for n, number in ids.items()
        if (record := records.get(number))
        and (record["subject"] == jobs[n].subject or _may_copy(record, view))
    }


def _may_copy(record: Record, view: View) -> bool:
    """A new record must not be older than the latest erasure, or than this method."""
    return record["state"] >= view.snapshot.erasures and record["method"] == METHOD
