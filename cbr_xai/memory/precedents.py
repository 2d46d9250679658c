"""The recorded decisions nearest to a row."""

from collections.abc import Callable

import numpy as np

from cbr_xai.arrays import Indices, Mask
from cbr_xai.cases.workspace import View
from cbr_xai.memory.index import DecisionIndex, Space
from cbr_xai.memory.review import aftermath, review_status
from cbr_xai.memory.space import TableSpace
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Instance, Json, Prediction, Value


def precedents(
    view: View,
    instance: Instance,
    count: int,
    prediction: Prediction | None = None,
    allowed: Callable[[Indices], Mask] = lambda ids: ids > 0,
) -> tuple[list[Json], Json | None]:
    """The nearest decisions, and the nearest whose outcome is not the row's.

    A row without a ``prediction`` takes that of its nearest decision, so no model is needed.
    """
    store, problem = view.store, view.problem
    index = problem.keep("decisions", lambda: DecisionIndex(store.decisions, problem))
    hits = index.nearest(view.snapshot, instance, count, allowed)
    if not hits:
        return [], None
    own = index.outcome(prediction["outcome"]) if prediction else hits[0].outcome
    other = next((hit for hit in hits if hit.outcome != own), None)
    chosen = {hit.id: hit for hit in [*hits[:count], other] if hit}
    records, events = store.get_many(chosen), store.decisions.events(list(chosen))
    found = {}
    for number, record in records.items():
        since = aftermath(events[number])
        found[number] = {
            "id": number,
            "subject": record["subject"],
            "created": record["created"],
            "problem": record["problem"],
            "given": record["origin"] == "query" or bool(since["repeats"] or since["notices"]),
            "distance": float(f"{chosen[number].distance:.6g}"),
            "task": record["task"],
            "prediction": record["prediction"],
            "other_outcome": chosen[number].outcome != own,
            "differences": _differences(problem, index.space, instance, record["instance"]),
            "reasons": record["reasons"],
            "counterfactuals": record["counterfactuals"],
            "feedback": since["feedback"],
            "review": review_status(since["feedback"]),
        }
    nearest = [found[hit.id] for hit in hits[:count] if hit.id in found]
    return nearest, found.get(other.id) if other else None


def _differences(problem: Problem, space: Space, this: Instance, theirs: Instance) -> Json:
    """By field, the largest first. The regions of an image have no values to tell apart."""
    if not isinstance(space, TableSpace):
        return {}
    schema, fields = problem.schema, problem.rules.structure.fields
    rows = space.rows([this, theirs])
    sizes = np.bincount(fields.of, space.gaps(rows[0], rows[1]))

    def level(field: int, row: Instance) -> Value:
        if field not in fields.groups:
            return row.get(fields.names[field])
        coded = np.full(len(schema), np.nan)
        for column in fields.columns[field]:
            coded[column] = schema.features[column].code(row.get(schema.names[column]))
        return fields.level(field, coded)

    order = np.argsort(-sizes, kind="stable").tolist()
    pairs = ((fields.names[field], level(field, this), level(field, theirs)) for field in order)
    return {name: {"this": own, "precedent": other} for name, own, other in pairs if own != other}
