"""Drift: are recent queries unlike the reference rows of their outcome, or far from the cases?

The model's scores are not compared. Reference rows are training rows, on which a model is surer
than on new ones, so that test would raise an alarm without any drift.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom, ks_2samp

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.audit.summary import outcome_of
from cbr_xai.cases.workspace import Workspace
from cbr_xai.metrics.checks import whole_number
from cbr_xai.problem.problem import Problem
from cbr_xai.records import Instance, Json, Record, digest
from cbr_xai.store.casebase import CaseBase
from cbr_xai.store.entries import Filter
from cbr_xai.store.reading import EVERYTHING
from cbr_xai.tables.feature import Feature
from cbr_xai.tables.schema import Schema

ALPHA = 0.01  # the chance of any false alarm in one check
_FEWEST = 10  # rows on each side
_RARE = 10  # categories with fewer rows on both sides together are tested as one
_MOST = 1_000  # cases, and reference rows, among which distances are taken


def drift(store: CaseBase, last: int, period: Filter = EVERYTHING) -> Json:
    problem = Workspace(store).problem(store.snapshot().problem)
    where = replace(period, origin="query", last=whole_number(last, "last"))
    recent = {
        record["id"]: record
        for record in store.records(where)
        if record["problem"] == problem.id or _fits(store, record["problem"], problem)
    }
    groups = list(_by_outcome(problem, recent.values()))
    if len(groups) > 1 and not any(group.tested for group in groups):
        groups = [_pooled(groups)]
    tested = [group for group in groups if group.tested]
    result = {
        "queries": sum(len(group.queries) for group in tested or groups),
        "references": sum(len(group.references) for group in tested or groups),
        "alpha": ALPHA,
        "outcomes": [
            {"outcome": g.outcome, "queries": len(g.queries), "tested": g.tested} for g in groups
        ],
    }
    if not tested:
        reason = f"It takes {_FEWEST} different queries, and {_FEWEST} reference rows to match."
        return {"ok": True, "untested": reason, **result, "features": [], "cases": None}
    cases = _earlier_cases(store, problem, recent)
    found = [_tests(problem, group, cases) for group in tested]
    for test in (tests := [test for own in found for test in own]):
        test["p_value"] = min(1.0, test["p_value"] * len(tests))
        test["drifted"] = test["p_value"] < ALPHA
    worst = [min(alike, key=_gravity) for alike in zip(*found, strict=True)]
    far = worst.pop() if cases is not None else None
    ok, features = not any(test["drifted"] for test in tests), sorted(worst, key=_gravity)
    return {"ok": ok, "untested": None, **result, "features": features, "cases": far}


class _Group(NamedTuple):
    outcome: str
    queries: Matrix
    references: Matrix

    @property
    def tested(self) -> bool:
        return min(len(self.queries), len(self.references)) >= _FEWEST


def _by_outcome(problem: Problem, records: Iterable[Record]) -> Iterator[_Group]:
    """The distinct queries of each outcome, with the sampled reference rows of that outcome."""
    rows, spec = defaultdict[str, dict[str, Instance]](dict), problem.spec
    for record in records:
        rows[outcome_of(record["prediction"], spec)][digest(record["instance"])] = record[
            "instance"
        ]
    names = [outcome_of(problem.decision.prediction(output), spec) for output in problem.outputs]
    for name, own in sorted(rows.items()):
        alike = problem.sampled & np.array([other == name for other in names], dtype=bool)
        yield _Group(name, problem.schema.encode(list(own.values())), problem.rows[alike])


def _pooled(groups: list[_Group]) -> _Group:
    """Small groups as one, with reference rows in the same mix of outcomes."""
    each = min(len(group.references) // len(group.queries) for group in groups)
    queries = np.concatenate([group.queries for group in groups])
    references = np.concatenate([_some(g.references, each * len(g.queries)) for g in groups])
    return _Group(" or ".join(group.outcome for group in groups), queries, references)


def _some(rows: Matrix, count: int) -> Matrix:
    """Evenly spaced, since the table may have been sorted."""
    return rows[np.linspace(0, len(rows) - 1, count).astype(int)]


def _tests(problem: Problem, group: _Group, cases: Matrix | None) -> list[Json]:
    """One for each feature, and then one for the distance from the cases."""
    tests = compare(problem.schema, group.queries, group.references)
    if cases is not None:
        tests.append(_far_from_cases(problem, cases, group.queries, group.references))
    return [test | {"outcome": group.outcome} for test in tests]


def _gravity(test: Json) -> tuple[float, float]:
    return test["p_value"], -test["shift"]


def _fits(store: CaseBase, number: int, problem: Problem) -> bool:
    """Whether the rows of an earlier problem have the current one's features."""

    def covers() -> bool:
        kinds = {c["name"]: c["kind"] for c in store.spec(number).columns}
        return all(kinds.get(f.name) == f.kind for f in problem.schema.features)

    return problem.keep(("fits", number), covers)


def compare(schema: Schema, queries: Matrix, references: Matrix) -> list[Json]:
    """For each feature its largest difference, with a p-value that allows for the choice."""
    results = []
    for feature, new, old in zip(schema.features, queries.T, references.T, strict=True):
        tests = _shares(feature, new, old)
        new, old = new[~np.isnan(new)], old[~np.isnan(old)]
        if feature.kind != "category" and len(new) and len(old):
            found = ks_2samp(new, old, method="asymp" if min(len(new), len(old)) > 1 else "exact")
            now, then = (feature.value(np.quantile(v, 0.5, method="lower")) for v in (new, old))
            tests.append(_test("median", now, then, found.statistic, found.pvalue))
        worst = min(tests, key=_gravity)
        corrected = min(1.0, worst["p_value"] * len(tests))
        results.append({"feature": feature.name} | worst | {"p_value": corrected})
    return results


def _test(what: str, recent: object, reference: object, shift: float, p_value: float) -> Json:
    shown = {"what": what, "recent": recent, "reference": reference}
    return shown | {"shift": float(shift), "p_value": float(p_value)}


def _shares(feature: Feature, new: Vector, old: Vector) -> list[Json]:
    """Fisher's exact test for the share of missing values, and of each category."""
    both = np.concatenate([new, old])
    marks = {"share missing": np.isnan(both)} if np.isnan(both).any() else {}
    if feature.kind == "category":
        codes, counts = np.unique(both[~np.isnan(both)], return_counts=True)
        marks |= {f"share of {feature.value(c)}": both == c for c in codes[counts >= _RARE]}
        if (counts < _RARE).any():
            marks["share of rare categories"] = np.isin(both, codes[counts < _RARE])
    tests = []
    for what, marked in marks.items():
        hits, shape = marked[: len(new)].sum(), (len(both), marked.sum(), len(new))
        p_value = 2 * min(hypergeom.cdf(hits, *shape), hypergeom.sf(hits - 1, *shape))
        recent, reference = float(hits / len(new)), float(marked[len(new) :].mean())
        tests.append(_test(what, recent, reference, abs(recent - reference), p_value))
    return tests


def _earlier_cases(store: CaseBase, problem: Problem, recent: Collection[int]) -> Matrix | None:
    earlier = [number for number in store.members(problem.id) if number not in recent]
    records = store.get_many(_thinned(np.array(earlier)).tolist()).values()
    return problem.schema.encode([r["instance"] for r in records]) if len(records) > 1 else None


def _far_from_cases(problem: Problem, cases: Matrix, queries: Matrix, references: Matrix) -> Json:
    """Cases are chosen to be diverse, so they are no sample to test against. Their reach is."""

    def far(rows: Matrix) -> int:
        distances = (problem.schema.distance(row, cases) for row in rows)
        return sum(not np.any((d > 0) & (d <= problem.spec.far)) for d in distances)

    references = _thinned(references)
    new, old = far(queries), far(references)
    p_value = hypergeom.sf(new - 1, len(queries) + len(references), new + old, len(queries))
    recent_share, usual = new / len(queries), old / len(references)
    return _test("share far from every case", recent_share, usual, recent_share - usual, p_value)


def _thinned(rows: Matrix) -> Matrix:
    return rows[:: len(rows) // _MOST + 1]
