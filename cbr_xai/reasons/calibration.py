"""Calibration: each explainer is tested once for a model, on a dozen of its reference rows.

The weights come from these tests and not from the row or its cases. So every run knows them, and
they cannot jump between two rows that are alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.methods import registry
from cbr_xai.methods.plugin_check import follows_rows
from cbr_xai.models.tasks import Task, attempt, gather, metered, run
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.query import Query
from cbr_xai.problem.settings import Settings
from cbr_xai.problem.width import WIDE
from cbr_xai.reasons.deletion import deletion_scores
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.reasons.robustness import path_robustness, path_stops
from cbr_xai.reasons.screening import measure_influence, screened
from cbr_xai.records.reasons import Calibrated, Calibration


@dataclass(frozen=True)
class TestRow:
    """What the explainers that worked on one row made of it."""

    values: dict[str, Vector]
    faithfulness: dict[str, float]
    paths: dict[str, Matrix] = field(default_factory=dict)  # of those that worked on the path too
    flips: list[bool] = field(default_factory=list)  # by stop: whether its outcome is another
    moved: bool = False  # whether the score changes along the path


def calibrate(problem: Problem) -> Calibration:
    """The tests of the problem's own panel. shap is left out, since it is slow to import."""
    settings, influence = problem.settings, measure_influence(problem)
    names = [
        name
        for name in settings.explainers or problem.spec.panel["explainers"]
        if name not in registry.PACKAGED
    ]
    rows = run_tests(problem, names, settings, by_field(problem, influence))
    flips = [flip for row in rows for flip in row.flips]
    return {
        "influence": influence,
        "explainers": results_of(problem, names, rows),
        "path_flips": round(float(np.mean(flips)), 4) if flips else None,
    }


def by_field(problem: Problem, influence: Sequence[float]) -> Vector:
    found = np.zeros(len(problem.rules.field_names))
    found[problem.rules.fields] = influence
    return found


def run_tests(
    problem: Problem, names: Sequence[str], settings: Settings, influence: Vector
) -> list[TestRow]:
    """A row on which the model fails is left out."""
    queries = [
        Query(problem, problem.references[n]["instance"], problem.outputs[n], settings=settings)
        for n in _test_places(problem)
    ]
    # Metered, since that is what stops a plugin which never ends.
    tasks = [metered(attempt(_test, query, names, influence), query.cost) for query in queries]
    if len(problem.schema) > WIDE:  # one at a time, to bound memory
        found = [run(task, problem.wrapper) for task in tasks]
    else:
        found = run(gather(tasks), problem.wrapper)
    return [row for row in found if isinstance(row, TestRow)]


def results_of(
    problem: Problem, names: Sequence[str], rows: Sequence[TestRow]
) -> dict[str, Calibrated]:
    """Each explainer's results. One that worked on no row has none."""
    results = {}
    for name in names:
        if not (own := [row for row in rows if name in row.values]):
            continue
        paths = [row.paths[name] for row in own if name in row.paths]
        moving = [row.paths[name] for row in own if name in row.paths and row.moved]
        steady = round(float(np.mean(list(map(path_robustness, paths)))), 4) if paths else None
        faithful = float(f"{np.mean([row.faithfulness[name] for row in own]):.4g}")
        result: Calibrated = {"faithfulness": faithful, "robustness": steady}
        if name not in registry.BUILT_IN:
            if not paths and any(row.flips for row in own):
                result["excluded"] = "fails_nearby"
            elif moving and all((path == path[0]).all() for path in moving):
                result["excluded"] = "constant"
            elif not problem.images and not follows_rows(problem, name):
                result["excluded"] = "unrelated"
        results[name] = result
    return results


def _test_places(problem: Problem) -> Indices:
    """The first reference rows of each outcome, in turns."""
    outcomes, turns = problem.outcomes, np.zeros(len(problem.rows))
    for outcome in np.unique(outcomes):
        turns[outcomes == outcome] = np.arange(np.count_nonzero(outcomes == outcome))
    dear = problem.images or len(problem.schema) > WIDE
    count = REASONS.dear_test_rows if dear else REASONS.test_rows
    return np.argsort(turns, kind="stable")[:count]


def _test(query: Query, names: Sequence[str], influence: Vector) -> Task[TestRow]:
    query = yield from screened(
        query, influence, 1.0 if query.problem.images else REASONS.test_scale
    )
    values = yield from _explained(query, names)
    scores = yield from deletion_scores(query, list(values.values()))
    faithfulness = dict(zip(values, scores, strict=True))
    if not len(points := path_stops(query)):
        return TestRow(values, faithfulness)
    outputs = yield points
    stops = [query.at(*stop) for stop in zip(points, outputs, strict=True)]
    along = yield from gather([_explained(stop, list(values)) for stop in stops])
    paths = {
        name: np.array([own, *(found[name] for found in along)])
        for name, own in values.items()
        if all(name in found for found in along)
    }
    outcomes = query.problem.decision.outcomes
    flips = (outcomes(outputs) != outcomes(query.output[None])).tolist()
    return TestRow(values, faithfulness, paths, flips, bool((outputs != query.output).any()))


def _explained(query: Query, names: Sequence[str]) -> Task[dict[str, Vector]]:
    answers = yield from gather([attempt(registry.estimate, query, name) for name in names])
    return {
        name: answer[0].values
        for name, answer in zip(names, answers, strict=True)
        if not isinstance(answer, Exception)
    }
