"""Recording a person's verdict on an explanation."""

from collections.abc import Sequence

from cbr_xai.cases.vectors import index_entry
from cbr_xai.cases.workspace import View
from cbr_xai.errors import InputError
from cbr_xai.records import digest


def give_feedback(
    view: View, number: int, verdict: str | None, infeasible: Sequence[str], note: str | None
) -> None:
    """An accepted record becomes a case; a rejected one stops being one. No model is needed."""
    if verdict not in ("accept", "reject", None) or not (verdict or infeasible):
        raise InputError("Say 'accept' or 'reject', or name a feature whose change is infeasible.")
    schema, record = view.problem.schema, view.store.get(number)
    said = {
        "verdict": verdict,
        "infeasible": [schema.names[schema.position(name)] for name in infeasible],
        "note": note,
        "subject": record["subject"],
        "row": digest(record["instance"]),
        "changed": [name for option in record["counterfactuals"][:1] for name in option["changes"]],
    }
    current = record["problem"] == view.problem.id
    joins = verdict == "accept" and current and number not in view.store.members(view.problem.id)
    add = {number: index_entry(view.problem, record)} if joins else {}
    view.store.log("feedback", said, number, add, [number] if verdict == "reject" else [])
