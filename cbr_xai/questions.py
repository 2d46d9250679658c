"""Questions from many callers at once: what a row must hold, its answer, and a trial change."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cbr_xai import arguments, batches
from cbr_xai.arrays import Mask, Vector
from cbr_xai.cases.workspace import View
from cbr_xai.errors import InputError, RowError, suggest
from cbr_xai.explanation import Failure
from cbr_xai.memory.history import reaches_goal
from cbr_xai.policy.fields import Group
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Json, Question, Record, canonical, subject_name
from cbr_xai.store.codec import storable
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.rows import Row
from cbr_xai.tables.table import place, title
from cbr_xai.workers.dispatch import Workers

_KEYS = ("row", "subject", "desired", "full")
_SHARED_BY = 5  # a category is listed only if this many reference rows have it
_LISTED = 50  # a column with more categories than this may be names or free text


def answer_each(view: View, questions: Sequence[Mapping[str, Any]]) -> list[Record | Failure]:
    """The answers in order. Questions with the same goal share model calls and commits."""
    view.problem.require_references()
    if not questions:  # asking nothing still proves that the model is the registered one
        view.problem.outputs_for(view.problem.rows[:0])
    answers: dict[int, Record | Failure] = {}
    groups: dict[str, list[tuple[int, Row, Question]]] = defaultdict(list)
    for number, given in enumerate(questions, 1):
        try:
            row = _row(view, given)
            question = arguments.question(view, given.get("desired"), given.get("full", False), {})
        except InputError as error:
            answers[number] = _failure(number, given.get("subject"), error)
        else:
            groups[canonical(question)].append((number, row, question))
    for group in groups.values():
        numbers, rows, (question, *_) = zip(*group, strict=True)
        outcomes = batches.answer(view, rows, question, Workers())
        for number, (row, outcome) in zip(numbers, outcomes, strict=True):
            answers[number] = (
                _failure(number, row.subject, outcome) if isinstance(outcome, RowError) else outcome
            )
    return [answers[number] for number in sorted(answers)]


def _row(view: View, given: Mapping[str, Any]) -> Row:
    """Each row is read alone, so one caller's decimal commas do not colour another's numbers."""
    for key in given.keys() - _KEYS:
        raise InputError(f"a question has no {key!r}. {suggest(key, _KEYS)}")
    _require_table(view.problem)
    if not isinstance(given.get("row"), Mapping):
        raise InputError('give the row as names and values, as in {"row": {"age": 30}}.')
    (row,) = arguments.rows(view, given["row"], {}, None)
    if given.get("subject") is not None:
        row = replace(row, subject=subject_name(given["subject"]) or row.subject)
    storable(row.subject or "")  # refused here, it cannot undo the commit that it would share
    return row


def _failure(number: int, subject: object, error: object) -> Failure:
    """A row that was read alone is always "row 1" of "the table", which says nothing."""
    cause = str(error).removeprefix(f"{place('', 1)}: ").removeprefix(f"{title('')}: ")
    return Failure(number, None if subject is None else subject_name(subject), cause)


def _require_table(problem: Problem) -> None:
    if problem.images:
        raise InputError("this case base is about images, which have no values. Give an image.")


def what_if(view: View, record: Record, values: Mapping[str, Any]) -> Json:
    """The current model's own prediction for a record's row with some values replaced.

    A one-hot level that is switched on takes the place of the row's own. Derived columns are
    computed again, unless they are among the values.
    """
    problem, schema = view.problem, view.problem.schema
    _require_table(problem)
    given = {schema.names[schema.position(name)]: cell for name, cell in values.items()}
    before, row = (schema.parse(record["instance"] | part) for part in ({}, given))
    x, changed = schema.encode([before, row])
    places = list(map(schema.position, given))
    for group in problem.rules.structure.fields.groups.values():
        if (named := np.isin(group.columns, places)).any():
            _keep_one_level(group, named, changed)
    for rule in problem.rules.structure.derivations:
        if given.keys().isdisjoint(schema.names[n] for n in rule.columns):
            rule.apply(changed[None], x)
    problem.outputs_for(problem.rows[:0])
    output = problem.wrapper.direct(changed[None])[0]
    if not np.isfinite(output).all():
        raise RowError("the model gives no number for these values. Try others.")
    prediction = problem.decision.prediction(output)
    return {
        "changes": schema.changes(x, changed),
        "prediction": prediction,
        "reaches_goal": reaches_goal(record, prediction),
        "updated": problem.id != record["problem"],
    }


def _keep_one_level(group: Group, named: Mask, row: Vector) -> None:
    on = row[group.columns] == group.on
    if (on & named).any():
        on &= named
        row[group.columns[~named]] = group.off[~named]
    if on.sum() > 1 or not (on.any() or group.dropped):
        raise InputError(f"{group.name!r} has one level at a time. Switch one of its columns on.")


def features(problem: Problem) -> Iterator[Json]:
    """Each column's name and kind, with those categories that point to nobody.

    A one-hot column has the name of its ``field``, and its own ``level``.
    """
    if problem.images:
        return
    structure = problem.rules.structure
    fields, levels = structure.fields, dict[int, str]()
    for group in fields.groups.values():
        levels |= zip(group.columns.tolist(), group.levels, strict=True)
    for column, feature in enumerate(problem.schema.features):
        listed = _shared(feature, problem.rows[:, column])
        yield {
            "name": feature.name,
            "kind": feature.kind,
            "categories": sorted(listed, key=lambda value: (isinstance(value, str), value)),
            "all_listed": bool(listed) and len(listed) == feature.known,
            "field": fields.names[fields.of[column]],
            "level": levels.get(column),
            "derived": bool(structure.derived[column]),
        }


def _shared(feature: Feature, codes: Any) -> list[Any]:
    if feature.kind != "category" or feature.known > _LISTED:
        return []
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    return [feature.categories[code] for code in np.flatnonzero(counts >= _SHARED_BY)]
