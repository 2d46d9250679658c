"""Replay: compute answers again as of the ledger state they saw, and compare. Writes nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from cbr_xai.audit.dependence import Dependence, Lost, without_redacted
from cbr_xai.audit.excuses import accounted_for
from cbr_xai.audit.models import Models
from cbr_xai.audit.recheck import differences, noise_floor, recheck
from cbr_xai.cases.workspace import View
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.cycle.retrieve import retrieve
from cbr_xai.cycle.reuse import reuse
from cbr_xai.cycle.revise import revise
from cbr_xai.errors import CbrXaiError, ChangedModelError, ErasedError, InputError
from cbr_xai.models.wrapper import FastPathError
from cbr_xai.problem.problem import Problem
from cbr_xai.records import METHOD, VERSION, Json, Record
from cbr_xai.store.entries import Filter

_STATUSES = ("reproduced", "rechecked", "mismatch", "other_version", "erased", "not_replayable")
_FAILING = ("mismatch", "other_version", "not_replayable")
# Set on storing, and not computed.
_FILED = ("id", "subject", "created", "origin", "state", "learned", "version", "history")
_FAST_PATH = ("fast_path_dropped", "warnings", "cost")  # they tell how the model was reached
_SETTLED = ("task", "cutoff", "goal")  # the model's output for the row decides these
_MALFORMED = (InputError, AttributeError, LookupError, TypeError, ValueError)
_CHUNK = 8


def replay(models: Models, number: int | None, where: Filter) -> Json:
    """Counts by status, and a finding for each record that was not reproduced or rechecked."""
    store, counts, findings = models.store, Counter[str](), []
    if number is not None and number in store.erased():
        results = iter([_finding(number, "erased", "The record was erased.")])
    else:
        records = store.records(where) if number is None else iter([store.get(number)])
        results = _Replayer(models).run(records)
    for result in results:
        counts[result["status"]] += 1
        if result["status"] not in ("reproduced", "rechecked"):
            findings.append(result)
    if not counts:
        raise InputError("There is no record to replay. `cbr-xai audit list` shows the records.")
    return {
        "ok": not any(counts[status] for status in _FAILING),
        "records": counts.total(),
        **{status: counts[status] for status in _STATUSES},
        "findings": findings,
    }


def recompute(problem: Problem, jobs: Sequence[Job]) -> list[Record | CbrXaiError]:
    """Answers that are not stored. The jobs have their outputs and their cases."""
    try:
        return list(revise(problem, reuse(problem, jobs)))
    except FastPathError:
        problem.drop_fast_path()
        return recompute(problem, jobs)
    except ErasedError as error:
        return [error] if len(jobs) == 1 else [recompute(problem, [job])[0] for job in jobs]


def _finding(number: int, status: str, reason: str, fields: Sequence[Json] = ()) -> Json:
    return {"id": number, "status": status, "reason": reason, "fields": list(fields)}


class _Replayer:
    def __init__(self, models: Models) -> None:
        self._models, self._store = models, models.store
        self._dependence, self._methods = Dependence(self._store), self._store.methods()
        self._last: View | None = None

    def run(self, records: Iterator[Record]) -> Iterator[Json]:
        for (number, dropped), own in groupby(records, _route):
            problem = self._models.problem(number, fast=not dropped)
            while chunk := list(islice(own, _CHUNK)):
                if isinstance(problem, ErasedError):
                    yield from map(self._without_references, chunk)
                elif isinstance(problem, CbrXaiError):
                    yield from (self._unanswered(record, problem) for record in chunk)
                else:
                    yield from self._guarded(problem, chunk)

    def _guarded(self, problem: Problem, records: list[Record]) -> list[Json]:
        """A record that no engine could have made fails alone."""
        try:
            return self._chunk(problem, records)
        except _MALFORMED as error:
            if len(records) > 1:
                return [self._guarded(problem, [record])[0] for record in records]
            return [_finding(records[0]["id"], "mismatch", f"It cannot be computed: {error}")]

    def _chunk(self, problem: Problem, records: list[Record]) -> list[Json]:
        """The model checks every record first, so that nothing later can excuse it from that."""
        results, jobs = {}, {}
        for record, job in zip(records, predicted(problem, list(map(_job, records))), strict=True):
            number = record["id"]
            if finding := self._contradicted(problem, record):
                results[number] = finding
            elif not isinstance(job, Job):
                results[number] = _finding(number, "mismatch", _sentence(job))
            elif record["method"] < METHOD:
                results[number] = _finding(number, "rechecked", "")
            elif record["method"] > METHOD:
                reason = "A newer method made it. Update the cbr-xai package to replay it."
                results[number] = _finding(number, "other_version", reason)
            else:
                (jobs[number],) = retrieve(self._view(problem, record["state"]), [job])
        answers = dict(zip(jobs, recompute(problem, list(jobs.values())), strict=True))
        return [
            results.get(r["id"]) or self._compare(problem, r, answers[r["id"]]) for r in records
        ]

    def _contradicted(self, problem: Problem, record: Record) -> Json | None:
        """By the model, or by what the ledger says of the method."""
        number = record["id"]
        if fields := recheck(problem, record):
            return _finding(number, "mismatch", "The model does not confirm it.", fields)
        due = max((method for method, first in self._methods.items() if first <= number), default=1)
        if record["method"] < due:
            reason = f"It claims method {record['method']}, but was written under method {due}."
            fields = [{"field": "method", "recorded": record["method"], "replayed": due}]
            return _finding(number, "mismatch", reason, fields)
        return None

    def _view(self, problem: Problem, state: int) -> View:
        self._last = self._models.workspace.as_of(problem, state, self._last)
        return self._last

    def _compare(self, problem: Problem, record: Record, answer: Record | CbrXaiError) -> Json:
        number, lost = record["id"], self._dependence.lost(record)
        if isinstance(answer, ErasedError) and lost.references:
            return _erased(number, "reference rows that were erased")
        if isinstance(answer, CbrXaiError):
            return _finding(number, "mismatch", _sentence(answer))
        unasked = self._unasked(problem, record)
        if unasked and not lost.feedback:
            return _finding(number, "mismatch", "No feedback asked for these limits.", unasked)
        if lost.part:
            answer = without_redacted(answer, record)
        skipped = (*_FILED, *(_FAST_PATH if _route(record)[1] or _route(answer)[1] else ()))
        before, after = ({k: v for k, v in r.items() if k not in skipped} for r in (record, answer))
        fields = list(differences(before, after, noise_floor(problem)))
        if fields and not _excused(problem, record, answer, lost, fields):
            if (made_by := record.get("version", VERSION)) == VERSION:
                return _finding(number, "mismatch", "It was computed differently.", fields)
            reason = f"It was made by cbr-xai {made_by}, not {VERSION}. Replay it with that one."
            return _finding(number, "other_version", reason, fields)
        if lost.part:
            return _erased(number, "a value of an erased person, and that part of it was removed")
        if unasked:
            return _erased(number, "feedback that was erased")
        if fields:
            what = "a past case that was" if lost.case else "reference rows that were"
            return _erased(number, f"{what} erased")
        return _finding(number, "reproduced", "")

    def _unasked(self, problem: Problem, record: Record) -> list[Json]:
        """The limits in its question that the feedback of the time does not account for."""
        question, state = record["question"], record["state"]
        plain: Any = {k: v for k, v in question.items() if k not in ("frozen", "rejected")}
        if plain == question:
            return []
        # A record may be a copy of the answer to another subject's same question.
        key, feedback = self._store.key(record["id"]), self._view(problem, state).feedback
        subjects = [a.subject for a in self._store.find([key]).get(key, []) if a.id <= record["id"]]
        asked = [
            feedback.applied(plain, record["instance"], subject, problem.schema.names)
            for subject in subjects
        ]
        return [] if question in asked else list(differences(question, asked[-1], 0, "question"))

    def _without_references(self, record: Record) -> Json:
        """No model can be recognised, so one of those at hand must confirm the record itself."""
        if not self._dependence.lost(record).references:
            reason = "It was computed when its problem had no reference rows."
            return _finding(record["id"], "mismatch", reason)
        try:
            problems = self._models.unrecognised(record)
            findings = [self._contradicted(problem, record) for problem in problems]
        except (CbrXaiError, *_MALFORMED) as error:
            return self._unanswered(record, error)
        if all(findings) and findings[0]:
            return findings[0]
        return _erased(record["id"], "reference rows that were erased")

    def _unanswered(self, record: Record, error: Exception) -> Json:
        if isinstance(error, ChangedModelError):
            return _finding(record["id"], "mismatch", _sentence(error))
        finding = _finding(record["id"], "not_replayable", _sentence(error))
        return finding | {"needs": self._models.described(record["problem"])}


def _excused(
    problem: Problem, record: Record, answer: Record, lost: Lost, fields: list[Json]
) -> bool:
    """Whether erased data can account for the differences."""
    if not (lost.case or lost.references) or any(f["field"].startswith(_SETTLED) for f in fields):
        return False
    return accounted_for(problem, record, answer, lost)


def _route(record: Record) -> tuple[int, bool]:
    """Its problem, and whether it was computed without the fast path."""
    return record["problem"], bool(record.get("fast_path_dropped"))


def _job(record: Record) -> Job:
    """Populating retrieves no case, and a query may be handed a copy of such an answer."""
    alone = record["question"]["full"] and not record["neighbours"]
    return Job(record["instance"], record["question"], origin="populate" if alone else "query")


def _erased(number: int, what: str) -> Json:
    reason = f"It depended on {what}. The model confirms its prediction and its options."
    return _finding(number, "erased", reason)


def _sentence(error: Exception) -> str:
    return str(error)[:1].upper() + str(error)[1:]
