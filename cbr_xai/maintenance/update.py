"""Update: register a changed problem, and carry over the cases that still hold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cbr_xai.cases.vectors import index_entries
from cbr_xai.cases.workspace import View
from cbr_xai.errors import CbrXaiError
from cbr_xai.maintenance.retraining import carried_over
from cbr_xai.memory.advice import check_advice
from cbr_xai.models.tasks import Task, attempt, gather, run
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.deletion import deletion_scores
from cbr_xai.records import Json, Record
from cbr_xai.store.entries import IndexEntry

_PAGE = 100


@dataclass
class Updated:
    """``dropped`` counts the cases that no longer hold, by cause. Their records remain."""

    problem: int
    changed: list[str]
    kept: int
    dropped: dict[str, int]
    advice: Json  # whose latest advice no longer works, as ``Audit.advice`` gives it


def update(view: View, new: Problem, changed: Sequence[str]) -> Updated:
    """Check first and write afterwards, so that a failure changes nothing."""
    store = view.store
    members = store.members(view.problem.id, view.state)
    kept, dropped = dict[int, IndexEntry](), Counter[str]()
    for start in range(0, len(members), _PAGE):
        records = store.get_many(members[start : start + _PAGE])
        checks = gather([attempt(_recheck, new, record) for record in records.values()])
        for number, verdict in zip(records, run(checks, new.wrapper), strict=True):
            if isinstance(verdict, IndexEntry):
                kept[number] = verdict
            elif isinstance(verdict, str | CbrXaiError):
                dropped[verdict if isinstance(verdict, str) else "its row no longer fits"] += 1
            else:
                raise verdict
    advice = check_advice(store, new)
    result = Updated(view.problem.id + 1, list(changed), len(kept), dict(dropped), advice)
    event = {key: value for key, value in vars(result).items() if key != "advice"}
    event["broken_advice"] = [each["id"] for each in advice["broken"]]  # erasure cannot reach it
    learnt = carried_over(view, new, list(kept), not {"model", "calling"} & set(changed))
    store.succeed(view.snapshot, new.spec.to_json(), new.references, event, kept, new.blobs())
    if learnt:
        store.log("retraining", replace(learnt, problem=result.problem).to_json())
    return result


def _recheck(problem: Problem, record: Record) -> Task[IndexEntry | str]:
    """The case's place in the new problem, or why it has none."""
    schema = problem.schema
    if set(record["instance"]) != set(schema.names):
        return "the features changed"
    instance = schema.parse(record["instance"])
    first = record["counterfactuals"][:1]
    rows = schema.encode([instance, *(schema.parse(instance | c["changes"]) for c in first)])
    outputs = yield rows
    query = Query(problem, instance, outputs[0], record["question"]["desired"])
    prediction, attribution = problem.decision.prediction(outputs[0]), record["attribution"]
    labelled = problem.decision.labels is not None
    if (labelled and prediction["outcome"] != record["prediction"]["outcome"]) or (
        query.goal.sign != attribution["direction"]
    ):
        return "its outcome changed"
    if query.limits.broken(rows[1:]):
        return "its advice breaks the policy"
    if not query.goal.reached(outputs[1:]).all():
        return "its advice no longer works"
    values = query.goal.sign * np.array([attribution["values"][name] for name in schema.names])
    (faithfulness,) = yield from deletion_scores(query, [values])
    if (
        faithfulness
        < attribution["faithfulness"]
        - (1 - SAMPLING.still_faithful) * abs(attribution["faithfulness"])
        - 1e-7 * problem.decision.spread
    ):
        return "its reasons are no longer faithful"
    return index_entries(problem, rows[:1], [prediction])[0]
