"""Retain: every answer goes into the ledger; those that teach something become cases."""

from collections.abc import Sequence

from cbr_xai.cases.vectors import index_entry
from cbr_xai.cases.workspace import View
from cbr_xai.cycle.job import Job
from cbr_xai.memory.history import histories, turns
from cbr_xai.records import VERSION, Record
from cbr_xai.store.entries import Retention


def retain(view: View, answers: Sequence[tuple[Job, Record]]) -> list[Record]:
    """Keep the records in one transaction, or one for each turn of a subject who comes twice."""
    kept = []
    for turn in turns([job.subject for job, _ in answers]):
        own = answers[turn]
        rows = [(job.subject if job.origin == "query" else None, job.instance) for job, _ in own]
        pairs = zip(own, histories(view.store, rows), strict=True)
        kept += view.store.retain([_retention(view, j, r | {"history": h}) for (j, r), h in pairs])
    return kept


def _retention(view: View, job: Job, record: Record) -> Retention:
    problem, asked = view.problem, job.origin == "query"
    record = record | {"subject": job.subject, "origin": job.origin}
    blobs = {job.picture.key: job.picture.blob} if job.picture else {}
    if record["id"]:  # an earlier answer to the same question
        return Retention(record | {"learned": False}, job.key, None, blobs, log_repeat=asked)
    redundant = any(case["distance"] == 0 for case in record["neighbours"])
    record["learned"] = not asked or (record["learned"] and not redundant)
    record["state"], record["version"] = view.state, VERSION
    place = index_entry(problem, record) if record["learned"] else None
    return Retention(record, job.key, place, blobs, log_repeat=asked)
