"""The recorded decisions nearest to a row."""

from collections.abc import Callable

from cbr_xai.arrays import Indices, Mask
from cbr_xai.cases.workspace import View
from cbr_xai.memory.index import DecisionIndex
from cbr_xai.memory.review import aftermath, review_status
from cbr_xai.memory.space import TableSpace
from cbr_xai.records import Instance, Json, Prediction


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
    sizes: list[list[float]] = [[] for _ in records]  # the regions of images have no values
    if isinstance(index.space, TableSpace):
        rows = index.space.rows([instance, *(record["instance"] for record in records.values())])
        sizes = index.space.gaps(rows[0], rows[1:]).tolist()
    found = {}
    for (number, record), gaps in zip(records.items(), sizes, strict=True):
        since, theirs = aftermath(events[number]), record["instance"]
        ranked = sorted(zip(problem.schema.names, gaps, strict=False), key=lambda pair: -pair[1])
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
            "differences": {
                name: {"this": instance.get(name), "precedent": theirs.get(name)}
                for name, _ in ranked
                if instance.get(name) != theirs.get(name)
            },
            "reasons": record["reasons"],
            "counterfactuals": record["counterfactuals"],
            "feedback": since["feedback"],
            "review": review_status(since["feedback"]),
        }
    nearest = [found[hit.id] for hit in hits[:count] if hit.id in found]
    return nearest, found.get(other.id) if other else None
