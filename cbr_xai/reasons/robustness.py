"""The robustness path: explain rows on the way to a real one, and see whose story holds."""

from dataclasses import dataclass, field, replace

import numpy as np

from cbr_xai.arrays import Matrix, Vector
from cbr_xai.counterfactuals.semifactual import like_rows
from cbr_xai.methods.plugin_check import follows_rows
from cbr_xai.methods.registry import BUILT_IN, estimate
from cbr_xai.metrics.agreement import normalise
from cbr_xai.metrics.robustness import boundary_anchor, most_distant_neighbour, path, robustness
from cbr_xai.models.tasks import Task, attempt, gather
from cbr_xai.problem.query import Query
from cbr_xai.problem.width import WIDE
from cbr_xai.reasons.parameters import REASONS
from cbr_xai.records.codes import Exclusion
from cbr_xai.tables.distance import differs


@dataclass(frozen=True)
class Robustness:
    """By explainer. With no row for a path to end at, there are no scores."""

    scores: dict[str, float] = field(default_factory=dict)
    excluded: dict[str, Exclusion] = field(default_factory=dict)
    path_flips: float | None = None  # share of the path's rows with another outcome


def measure_robustness(query: Query, values: dict[str, Vector]) -> Task[Robustness]:
    """``values`` are each explainer's for the row itself."""
    found, problem = (yield from _along_path(query, values)), query.problem
    unrelated: dict[str, Exclusion] = {
        name: "unrelated"
        for name in values
        if name not in BUILT_IN and not problem.images and not follows_rows(problem, name)
    }
    return replace(found, excluded=found.excluded | unrelated)


def _along_path(query: Query, values: dict[str, Vector]) -> Task[Robustness]:
    anchor = _anchor(query)
    if anchor is None:
        return Robustness()
    line = path(query.x, anchor, REASONS.path_steps, query.schema.categorical)[1:]
    line = line[:1] if len(anchor) > WIDE else line
    if query.problem.images:  # images are dear: one stop, with a third of the anchor's regions
        line = np.where(query.rng("path").permutation(len(anchor)) % 3, query.x, anchor)[None]
    points = np.where(differs(query.x, line), query.schema.snap(line), query.x)
    outputs = yield points
    outcomes = query.problem.decision.outcomes
    flips = float(np.mean(outcomes(outputs) != outcomes(query.output[None])))
    stops = [query.at(*stop) for stop in zip(points, outputs, strict=True)]
    answers = yield from gather([attempt(estimate, s, name) for name in values for s in stops])
    paths, failed = {}, dict[str, Exclusion]()
    for number, name in enumerate(values):
        own = answers[number * len(stops) : (number + 1) * len(stops)]
        if any(isinstance(answer, Exception) for answer in own):
            failed[name] = "fails_nearby"
        else:
            paths[name] = np.array([values[name], *(found.values for found, _ in own)])
    moved = bool(np.any(query.goal.score(outputs) != query.score))
    scores, excluded = _score(paths, moved) if paths else ({}, {})
    return Robustness(scores, failed | excluded, flips)


def _anchor(query: Query) -> Vector | None:
    problem, schema = query.problem, query.schema
    like = problem.rows[like_rows(query, REASONS.anchor_rows)]
    if query.settings.anchor == "boundary":
        unlike = problem.rows[query.unlike(1)]
        place = boundary_anchor(query.x, like, unlike, schema.span, schema.categorical)
        return None if place is None else like[place]
    found = most_distant_neighbour(query.x, like, problem.deviation, schema.categorical)
    return None if found is None else like[found[0]]


def _score(paths: dict[str, Matrix], moved: bool) -> tuple[dict[str, float], dict[str, Exclusion]]:
    shares = {name: normalise(values) for name, values in paths.items()}
    ranges = np.ptp(np.concatenate(list(shares.values())), axis=0)
    ranges = np.maximum(ranges, ranges.mean())  # or noise in idle features would count in full
    likeness = {name: _likeness(values) for name, values in shares.items()}
    usual = float(np.median(list(likeness.values())))
    scores, excluded = {}, dict[str, Exclusion]()
    for name, values in shares.items():
        scores[name] = robustness(values[0], values, ranges)
        if moved and (paths[name] == paths[name][0]).all():
            excluded[name] = "constant"
        elif likeness[name] < REASONS.erratic * usual and usual > 0:
            excluded[name] = "erratic"
    return scores, excluded


def _likeness(values: Matrix) -> float:
    """The mean correlation of the first attribution with the others."""
    centred = values - values.mean(axis=1, keepdims=True)
    units = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    return float((units[1:] @ units[0]).mean())
