"""Replay: compute answers again as of the ledger state they saw, and compare. Writes nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from cbr_xai.audit.models import Models
from cbr_xai.audit.recheck import differences, noise_floor, recheck
from cbr_xai.cases.workspace import View
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.cycle.retrieve import retrieve
from cbr_xai.cycle.reuse import reuse
from cbr_xai.cycle.revise import revise
from cbr_xai.errors import CbrXaiError, ChangedModelError, ErasedError, InputError
from cbr_xai.problem.problem import Problem
from cbr_xai.records import METHOD, VERSION, Json, Record
from cbr_xai.store.entries import Filter

_STATUSES = ("reproduced", "rechecked", "mismatch", "other_version", "erased", "not_replayable")
# Set on storing, and not computed.
_FILED = ("id", "subject", "created", "origin", "state", "learned", "version", "history")
_CHUNK = 8


def replay(models: Models, number: int | None, where: Filter) -> Json:
    """Counts by status, and a finding for each record that did not pass."""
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
    blind = counts["not_replayable"] and not counts["reproduced"] + counts["rechecked"]
    return {
        "ok": not (counts["mismatch"] or counts["other_version"] or blind),
        "records": counts.total(),
        **{status: counts[status] for status in _STATUSES},
        "findings": findings,
    }


def recompute(problem: Problem, jobs: Sequence[Job]) -> list[Record | CbrXaiError]:
    """Answers that are not stored. The jobs have their outputs and their cases."""
    try:
        return list(revise(problem, reuse(problem, jobs)))
    except ErasedError as error:
        return [error] if len(jobs) == 1 else [recompute(problem, [job])[0] for job in jobs]


def _finding(number: int, status: str, reason: str, fields: Sequence[Json] = ()) -> Json:
    return {"id": number, "status": status, "reason": reason, "fields": list(fields)}


class _Replayer:
    def __init__(self, models: Models) -> None:
        self._models, self._store = models, models.store
        self._erased, self._erasures = self._store.erased(), list(self._store.events("erase"))
        self._last: View | None = None

    def run(self, records: Iterator[Record]) -> Iterator[Json]:
        for number, own in groupby(records, lambda record: record["problem"]):
            problem = self._models.problem(number)
            while chunk := list(islice(own, _CHUNK)):
                if isinstance(problem, CbrXaiError):
                    yield from (_unanswered(record, problem) for record in chunk)
                else:
                    yield from self._chunk(problem, chunk)

    def _chunk(self, problem: Problem, records: list[Record]) -> Iterator[Json]:
        found = predicted(problem, list(map(_job, records)))
        jobs = {}
        for record, job in zip(records, found, strict=True):
            if isinstance(job, Job) and record["method"] == METHOD:
                (jobs[record["id"]],) = retrieve(self._view(problem, record["state"]), [job])
        answers = dict(zip(jobs, recompute(problem, list(jobs.values())), strict=True))
        for record, job in zip(records, found, strict=True):
            answer = answers.get(record["id"], job)
            if isinstance(answer, CbrXaiError):
                yield _unanswered(record, answer, "mismatch")
            elif isinstance(answer, Job):
                yield _rechecked(problem, record)
            else:
                yield self._compare(problem, record, answer)

    def _view(self, problem: Problem, state: int) -> View:
        self._last = self._models.workspace.as_of(problem, state, self._last)
        return self._last

    def _compare(self, problem: Problem, record: Record, answer: Record) -> Json:
        before, after = ({k: v for k, v in r.items() if k not in _FILED} for r in (record, answer))
        fields = list(differences(before, after, noise_floor(problem)))
        # No erasure or upgrade can change what the model says about the row itself.
        excusable = not any(each["field"].startswith("prediction") for each in fields)
        if excusable and (lost := self._lost(problem, record, bool(fields))):
            return _finding(record["id"], "erased", f"It depended on {lost}.")
        if fields and excusable and (made_by := record.get("version", VERSION)) != VERSION:
            reason = f"It was made by cbr-xai {made_by}, not {VERSION}. Replay it with that one."
            return _finding(record["id"], "other_version", reason, fields)
        if fields:
            return _finding(record["id"], "mismatch", "It was computed differently.", fields)
        return _finding(record["id"], "reproduced", "")

    def _lost(self, problem: Problem, record: Record, differs: bool) -> str | None:
        """What the answer used that has been erased since."""
        since = [event.payload for event in self._erasures if event.position > record["state"]]
        if not since:
            return None
        question, near = record["question"], [each["id"] for each in record["neighbours"]]
        if record.get("redacted"):
            return "a value of an erased person, and that part of it was removed"
        if "frozen" in question or "rejected" in question:
            plain: Any = {k: v for k, v in question.items() if k not in ("frozen", "rejected")}
            feedback = self._view(problem, record["state"]).feedback
            names = problem.schema.names
            if feedback.applied(plain, record["instance"], record["subject"], names) != question:
                return "feedback that was erased"
        if not self._erased.isdisjoint(near):
            return "a past case that was erased"
        if differs and any(problem.id in erasure.get("problems", []) for erasure in since):
            return "reference rows that were erased"
        cut = differs and any(erasure["redacted"] for erasure in since)
        if cut and any(case.get("redacted") for case in self._store.get_many(near).values()):
            return "a past case from which an erased person's value was removed"
        return None


def _job(record: Record) -> Job:
    """Populating retrieves no case, and a query may be handed a copy of such an answer."""
    alone = record["question"]["full"] and not record["neighbours"]
    return Job(record["instance"], record["question"], origin="populate" if alone else "query")


def _rechecked(problem: Problem, record: Record) -> Json:
    """Another method made it, so only the model's part can be computed again."""
    if fields := recheck(problem, record):
        return _finding(record["id"], "mismatch", "The model does not confirm it.", fields)
    return _finding(record["id"], "rechecked", "")


def _unanswered(record: Record, error: CbrXaiError, otherwise: str = "not_replayable") -> Json:
    if isinstance(error, ErasedError):
        return _finding(record["id"], "erased", "It depended on reference rows that were erased.")
    status = "mismatch" if isinstance(error, ChangedModelError) else otherwise
    return _finding(record["id"], status, str(error)[:1].upper() + str(error)[1:])
