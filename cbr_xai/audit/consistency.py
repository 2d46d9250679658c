"""Are people who are alike told the same? Compare answers with twins, the panel and each other."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtr

from cbr_xai.arrays import Vector
from cbr_xai.audit.models import Models
from cbr_xai.errors import CbrXaiError, InputError
from cbr_xai.metrics.checks import whole_number
from cbr_xai.models.tasks import metered, run
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.reasons.find import find_reasons
from cbr_xai.reasons.labels import principal
from cbr_xai.records import METHOD, Json, Record, digest
from cbr_xai.store.entries import Filter
from cbr_xai.store.reading import EVERYTHING

_SAME_SCORE = 0.002  # in probability, or in standard deviations of a predicted number
_TWIN_STEP = 0.01  # of its range, for a number to which a whole unit would be a large change
_NEAR = 0.02  # the greatest distance between rows that are nearly identical
_LATEST = 20_000  # answers among which such rows are sought
_EXPECTED = 0.9  # the share of answers that should be the same
_CHANCE = 0.01  # the check fails if so few would be the same by chance less often than this


@dataclass(frozen=True)
class _Told:
    """What one person was told, without the rest of the record."""

    id: int
    subject: str | None
    x: Vector
    score: float
    reasons: list[str]
    advice: list[str]  # the fields that the first option changes


def consistency(models: Models, sample: int, seed: int, period: Filter = EVERYTHING) -> Json:
    store, size = models.store, whole_number(sample, "sample")
    lines = ((line["origin"] != "query", line["id"]) for line in store.headlines(period))
    drawn = heapq.nsmallest(size, lines, key=lambda line: (line[0], digest([seed, line[1]])))
    if not drawn:
        raise InputError("There is no record to check. `cbr-xai audit list` shows the records.")
    panel, twins, skipped = list[Json](), list[Json](), dict[int, CbrXaiError]()
    for record in store.get_many(sorted(number for _, number in drawn)).values():
        problem = models.problem(record["problem"], fast=not record.get("fast_path_dropped"))
        try:
            if isinstance(problem, CbrXaiError):
                raise problem
            whole, twin = _compared(problem, record)
        except CbrXaiError as error:
            skipped[record["id"]] = error
            continue
        panel += [whole] * (record["method"] == METHOD)  # an older method gave other reasons
        twins += [twin] if twin else []
    if len(skipped) == len(drawn):
        raise next(reversed(skipped.values()))
    shares = {"whole_panel": _tally(panel), "twins": _tally(twins)}
    return {
        "ok": all(share["ok"] for share in shares.values()),
        "checked": len(drawn) - len(skipped),
        "seed": seed,
        **shares,
        "alike": _alike(models, period),
        "skipped": [{"id": number, "reason": str(error)} for number, error in skipped.items()],
    }


def _tally(comparisons: Sequence[Json]) -> Json:
    differing = [each for each in comparisons if set(each["reasons"]) != set(each["other"])]
    count, same = len(comparisons), len(comparisons) - len(differing)
    chance = bdtr(same, count, _EXPECTED)  # the binomial distribution function
    return {"ok": bool(chance >= _CHANCE), "compared": count, "same": same, "differing": differing}


def _compared(problem: Problem, record: Record) -> tuple[Json, Json | None]:
    """The record's reasons beside the whole panel's, and the whole panel's beside a twin's."""
    problem.picture(record["instance"])
    question = record["question"]
    settings = problem.settings.changed(question["settings"])
    query = Query(problem, record["instance"], None, question["desired"], settings)
    values = _whole_panel(query)
    whole, who = _fields(problem, values), {"id": record["id"], "subject": record["subject"]}
    against_panel = who | {"reasons": _given(problem, record), "other": whole}
    if (row := _twin(query, values)) is None:
        return against_panel, None
    twin = query.at(row, problem.wrapper(row[None])[0])
    if abs(twin.score - query.score) >= _SAME_SCORE * problem.decision.spread:
        return against_panel, None
    other = _fields(problem, _whole_panel(twin))
    changes = problem.schema.changes(query.x, row)
    return against_panel, who | {"reasons": whole, "other": other, "changes": changes}


def _whole_panel(query: Query) -> Vector:
    task = metered(find_reasons(query, (), True), query.cost)
    return run(task, query.problem.wrapper).reasons.values


def _twin(query: Query, values: Vector) -> Vector | None:
    """The row with a little more of its least important number; None if it has no number."""
    x, schema, rules = query.x, query.schema, query.problem.rules
    numbers = ~schema.categorical & (np.bincount(rules.fields) == 1)[rules.fields]
    numbers &= ~np.isnan(x) & ~rules.is_code(x[None])[0]
    if not numbers.any():
        return None
    least, row = np.where(numbers, np.abs(values), np.inf).argmin(), x.copy()
    steps = schema.snap(np.minimum(1.0, _TWIN_STEP * schema.span))
    row[least] += max(steps[least], 1 / schema.ticks[least])
    return row


def _fields(problem: Problem, values: Vector) -> list[str]:
    return [problem.rules.field_names[field] for field in problem.rules.fields[principal(values)]]


def _given(problem: Problem, record: Record) -> list[str]:
    attribution = record["attribution"]
    values = np.array([attribution["values"][name] for name in problem.schema.names])
    return _fields(problem, attribution["direction"] * values)


def _alike(models: Models, period: Filter) -> Json:
    """Pairs of different people with nearly the same row, score and question."""
    groups: dict[tuple[int, str, int], list[_Told]] = defaultdict(list)
    problems: dict[int, Problem] = {}
    for record in models.store.records(replace(period, origin="query", last=_LATEST)):
        if (number := record["problem"]) not in problems:
            problems[number] = models.workspace.problem(number)
        if (problem := problems[number]).images or not problem.references:
            continue
        options, score = record["counterfactuals"], record["prediction"]["score"]
        changed = map(problem.schema.position, options[0]["changes"] if options else ())
        advice = dict.fromkeys(problem.rules.field_names[problem.rules.fields[n]] for n in changed)
        x = problem.schema.encode([record["instance"]])[0]
        groups[number, record["goal"], record["method"]].append(
            _Told(record["id"], record["subject"], x, score, _given(problem, record), list(advice))
        )
    pairs = [pair for key, people in groups.items() for pair in _pairs(problems[key[0]], people)]
    differing = [
        {
            "ids": [a.id, b.id],
            "subjects": [a.subject, b.subject],
            "reasons": [a.reasons, b.reasons],
            "advice": [a.advice, b.advice],
        }
        for a, b in pairs
        if set(a.reasons) != set(b.reasons) or set(a.advice) != set(b.advice)
    ]
    return {"compared": len(pairs), "same": len(pairs) - len(differing), "differing": differing}


def _pairs(problem: Problem, people: Sequence[_Told]) -> Iterator[tuple[_Told, _Told]]:
    """Each person with the nearest others, if they are nearly identical."""
    schema, rows = problem.schema, np.array([each.x for each in people])
    points = np.nan_to_num((rows - np.nan_to_num(schema.low)) / schema.span, nan=-1e6)
    _, near = KDTree(points).query(points, k=3, p=1, distance_upper_bound=_NEAR)
    found = {(min(a, b), max(a, b)) for a, own in enumerate(near.tolist()) for b in own if a != b}
    for a, b in ((people[a], people[b]) for a, b in sorted(found) if b < len(people)):
        one_person = a.subject is not None and a.subject == b.subject
        if not one_person and abs(a.score - b.score) < _SAME_SCORE * problem.decision.spread:
            yield a, b
