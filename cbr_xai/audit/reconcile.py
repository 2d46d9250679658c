"""Hold a list of decisions against the explanations that were given."""

import math
from collections import defaultdict
from contextlib import suppress
from decimal import Decimal
from typing import Any

from cbr_xai.errors import InputError
from cbr_xai.memory.advice import adverse_outcome
from cbr_xai.memory.recall import Memory
from cbr_xai.problem.decision import Decision
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json, Value
from cbr_xai.store.casebase import CaseBase
from cbr_xai.tables.columns import read_columns
from cbr_xai.tables.numbers import possible_numbers

_OUTCOME_COLUMNS = ("outcome", "decision", "prediction")


def reconcile(
    memory: Memory, decisions: Any, id_column: str | None, outcome_column: str | None, notices: bool
) -> Json:
    store, problem = memory.store, memory.view().problem
    specs = list(store.specs().values())
    id_column = id_column or specs[-1].id_column or "subject"
    usual = [name for name in (*_OUTCOME_COLUMNS, specs[-1].target) if name]
    needed = [id_column, outcome_column] if outcome_column else [id_column]
    rows = read_columns(decisions, needed, optional=() if outcome_column else usual)
    column = outcome_column or next((n for n in usual if n in rows[0] and n != id_column), None)
    labels = list(dict.fromkeys(label for spec in specs for label in spec.labels or []))
    given, issued = _given(store, {row[id_column] for row in rows})
    unexplained, differing, nameless = [], [], 0
    for row in rows:
        subject, decided = row[id_column], row[column] if column else None
        if subject is None:
            nameless += 1
        elif subject not in given:
            unexplained.append(subject)
        elif decided is not None:
            try:
                agrees = any(_same(decided, told, labels) for told in given[subject].values())
            except InputError as error:
                raise InputError(f"column {column!r}, subject {subject!r}: {error}") from None
            if not agrees:
                told = [{"id": n, "outcome": outcome} for n, outcome in given[subject].items()]
                differing.append({"subject": subject, "decided": decided, "explained": told})
    unnotified = {
        subject: None
        for row in rows
        if (subject := row[id_column]) is not None
        and _lacks_notice(problem, row[column] if column else None, given[subject], issued, labels)
    }
    return {
        "ok": not (unexplained or differing or nameless or (notices and unnotified)),
        "decisions": len(rows),
        "explained": len(rows) - len(unexplained) - len(differing) - nameless,
        "outcome_column": column,
        "unexplained": unexplained,
        "other_outcome": differing,
        "notices": notices,
        "without_notice": list(unnotified),
        "without_id": nameless,
        "erased_records": len(store.erased()),
    }


def _given(
    store: CaseBase, subjects: set[str | None]
) -> tuple[dict[str, dict[int, Value]], set[int | None]]:
    """The outcome of each record that a subject was given, and the records that were issued."""
    ids = {each.id for own in store.decisions.given_to(subjects).values() for each in own}
    given: dict[str, dict[int, Value]] = defaultdict(dict)
    for line in store.headlines():
        if line["id"] in ids:
            given[line["subject"]][line["id"]] = line["outcome"]
    return given, {event.record for event in store.events("notice")}


def _lacks_notice(
    problem: Problem,
    decided: str | None,
    told: dict[int, Value],
    issued: set[int | None],
    labels: list[Value],
) -> bool:
    """A notice counts if it gave the outcome decided. An outcome known to be welcome needs none."""
    outcome: Any = told[max(told)] if told and decided is None else decided
    with suppress(InputError, IndexError):
        if decided is not None:
            told = {n: said for n, said in told.items() if _same(decided, said, labels)}
            outcome = decided if labels else possible_numbers(decided, "")[0]
        if outcome is not None and adverse_outcome(problem, outcome) is False:
            return False
    return issued.isdisjoint(told)


def _same(decided: str, told: Any, labels: list[Value]) -> bool:
    """A predicted number agrees with a decision that rounds it."""
    if labels:
        return bool(labels[Decision(labels).index(decided)] == told)
    numbers = possible_numbers(decided, "")
    if not numbers or not all(map(math.isfinite, numbers)):
        raise InputError(f"{decided!r} is not a number, and the model predicts one.")
    digits = (max(0, -int(Decimal(str(n)).normalize().as_tuple().exponent)) for n in numbers)
    return any(
        math.isclose(number, told, rel_tol=1e-6, abs_tol=0.5 * 10.0**-places)
        for number, places in zip(numbers, digits, strict=True)
    )
