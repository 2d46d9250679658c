"""Erase, and say what the erasure could not reach."""

from dataclasses import asdict

from cbr_xai.audit.filters import Moment, moment
from cbr_xai.records import Json, Value, subject_name
from cbr_xai.store.casebase import CaseBase


def erase(store: CaseBase, subject: str | None, before: Moment, record: int | None) -> Json:
    held = _named_and_held(store)
    done = store.erase(None if subject is None else subject_name(subject), moment(before), record)
    return asdict(done) | {
        "references_left": len(store.references(store.snapshot().problem)),
        "still_named": sorted({name for name, _ in held - _named_and_held(store)}),
        "checkpoint": store.checkpoint(),
    }


def _named_and_held(store: CaseBase) -> set[tuple[str, Value]]:
    """The values that a problem's definition spells out and that some reference row has.

    A model that takes a pandas category needs all its levels, so they cannot be erased.
    """
    problems, named = store.specs(), set[tuple[str, Value]]()
    for spec in problems.values():
        named |= {(c["name"], level) for c in spec.columns for level in c.get("levels", [])}
        conditions = (c for entry in spec.populations for c in entry.get("when", []))
        named |= {
            (c["feature"], c["value"])
            for c in conditions
            if c["op"] in ("==", "!=") and c["value"] is not None
        }
    rows = (row["instance"] for problem in problems for row in store.references(problem))
    return {cell for row in rows for cell in row.items() if cell in named} if named else set()
