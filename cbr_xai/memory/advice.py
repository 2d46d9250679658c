"""Whether the advice that people hold still works under a problem's model and cut-off."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from cbr_xai.errors import InputError, ModelError
from cbr_xai.memory.history import is_advice, reaches_goal
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Instance, Json, Prediction, Record, Value
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.decisions import Given

_FREQUENT = 100  # records of one subject


def adverse(problem: Problem, record: Record) -> bool | None:
    """What the record says, or else what the case base has declared since it was made."""
    if record["adverse"] is not None or not _same_outcomes(problem, record):
        return record["adverse"]
    return adverse_outcome(problem, record["prediction"]["outcome"])


def adverse_outcome(problem: Problem, outcome: Value) -> bool | None:
    """Whether a label, or a predicted number, is the unwelcome one."""
    decision = problem.decision
    if decision.labels is None:
        return problem.adverse(np.array([outcome], dtype=float))
    return problem.adverse(np.eye(len(decision.labels))[decision.index(outcome)])


def check_advice(store: CaseBase, problem: Problem) -> Json:
    """Put everybody's latest first option to the model, a page at a time. Nothing is written."""
    checked, unchecked, broken = 0, list[int](), list[Json]()
    for page in _latest(store):
        rows = {}
        for record in page:
            if is_advice(record, adverse(problem, record)):
                if row := _row(problem, record, record["counterfactuals"][0]["changes"]):
                    rows[record["id"]] = row
                else:
                    unchecked.append(record["id"])
        checked += len(rows)
        now = dict(zip(rows, _predictions(problem, list(rows.values())), strict=True))
        failed = [r for r in page if r["id"] in now and not _works(r, now[r["id"]])]
        broken += _findings(store, problem, failed, now)
    ok = not broken and (checked > 0 or not unchecked)
    return {"ok": ok, "checked": checked, "broken": broken, "unchecked": unchecked}


def _latest(store: CaseBase) -> Iterator[list[Record]]:
    """The record that each subject was last given. One without a subject stands for itself."""
    withheld = set[int | None]()  # rejected, and never issued
    for event in store.events("feedback"):
        if said := event.payload["verdict"]:
            (withheld.add if said == "reject" else withheld.discard)(event.record)
    if withheld:
        withheld.difference_update(event.record for event in store.events("notice"))

    def last(own: Sequence[Given]) -> int:
        return max(((g.when, g.id) for g in own if g.id not in withheld), default=("", 0))[1]

    frequent: dict[str | None, int] = {}  # so that a long history is not read for every page
    for page in store.decisions.given():
        given = store.decisions.given_to(g.subject for g in page if g.subject not in frequent)
        frequent |= {subject: last(own) for subject, own in given.items() if len(own) > _FREQUENT}
        latest = frequent | {subject: last(own) for subject, own in given.items()}
        ids = [g.id for g in page if g.id == latest.get(g.subject, last([g]))]
        yield list(store.get_many(ids).values())


def _same_outcomes(problem: Problem, record: Record) -> bool:
    labels = problem.decision.labels
    if labels is None or record["task"] == "regression":
        return problem.spec.task == record["task"]
    return record["prediction"]["outcome"] in labels


def _row(problem: Problem, record: Record, changes: Instance) -> Instance | None:
    """The changed row as this problem takes it, unless its features or outcomes are others."""
    if _same_outcomes(problem, record):
        with suppress(InputError):
            return problem.schema.parse(record["instance"] | changes)
    return None


def _predictions(problem: Problem, rows: Sequence[Instance]) -> list[Prediction | None]:
    """None stands for a row on which the model fails."""
    return [
        None if isinstance(output, ModelError) else problem.decision.prediction(output)
        for output in (problem.outputs_each(rows) if rows else [])
    ]


def _works(record: Record, prediction: Prediction | None) -> bool:
    return prediction is not None and reaches_goal(record, prediction)


def _findings(
    store: CaseBase, problem: Problem, records: Sequence[Record], now: dict[int, Prediction | None]
) -> Iterator[Json]:
    """For each broken record, also which of its other options still work."""
    rows = {
        (record["id"], rank): row
        for record in records
        for rank, option in enumerate(record["counterfactuals"][1:], 2)
        if (row := _row(problem, record, option["changes"]))
    }
    others = dict(zip(rows, _predictions(problem, list(rows.values())), strict=True))
    events = store.decisions.events([record["id"] for record in records])
    for record in records:
        number, options = record["id"], record["counterfactuals"]
        ranks = range(2, len(options) + 1)
        yield {
            "id": number,
            "subject": record["subject"],
            "created": record["created"],
            "changes": options[0]["changes"],
            "promised": options[0]["prediction"],
            "now": now[number],
            "working_options": [n for n in ranks if _works(record, others.get((number, n)))],
            "notified": any(event.kind == "notice" for event in events[number]),
        }
