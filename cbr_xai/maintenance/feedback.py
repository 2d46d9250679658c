"""Recording a person's verdict on an explanation."""

from collections.abc import Sequence

from cbr_xai.cases.vectors import index_entry
from cbr_xai.cases.workspace import View
from cbr_xai.errors import InputError, suggest
from cbr_xai.records import Record, digest


def give_feedback(
    view: View,
    number: int,
    verdict: str | None,
    infeasible: Sequence[str],
    note: str | None,
    reviewer: str | None = None,
    dispute: Sequence[str] = (),
) -> None:
    """An accepted record becomes a case; a rejected one stops being one. No model is needed."""
    if verdict not in ("accept", "reject", None) or not (verdict or infeasible or dispute):
        raise InputError(
            "Say 'accept' or 'reject', or name a reason to dispute or a feature whose change is "
            "infeasible."
        )
    if reviewer is not None and not (isinstance(reviewer, str) and reviewer.strip()):
        raise InputError(f"the reviewer is {reviewer!r}. Give a name, or leave it out.")
    problem, record = view.problem, view.store.get(number)
    frozen = [problem.schema.names[n] for name in infeasible for n in problem.rules.columns(name)]
    said = {
        "verdict": verdict,
        "infeasible": frozen,
        "note": note,
        "reviewer": reviewer and reviewer.strip(),
        "disputed": list(dict.fromkeys(_reason(record, name) for name in dispute)),
        "subject": record["subject"],
        "row": digest(record["instance"]),
        "changed": [name for option in record["counterfactuals"][:1] for name in option["changes"]],
    }
    current = record["problem"] == view.problem.id
    joins = verdict == "accept" and current and number not in view.store.members(view.problem.id)
    add = {number: index_entry(view.problem, record)} if joins else {}
    view.store.log("feedback", said, number, add, [number] if verdict == "reject" else [])


def _reason(record: Record, name: str) -> str:
    """The reason that a name stands for. A one-hot column stands for its field."""
    for reason in record["reasons"]:
        if name in (reason["feature"], *reason.get("columns", [])):
            return reason["feature"]
    names = [reason["feature"] for reason in record["reasons"]]
    raise InputError(f"{name!r} is no reason of explanation {record['id']}. {suggest(name, names)}")
