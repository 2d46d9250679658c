"""The robustness walk: explain rows on the way to a real one, and see whose story holds."""

import numpy as np

from cbr_xai.counterfactuals.semifactual import like_rows
from cbr_xai.cycle.audition import follows_rows
from cbr_xai.cycle.panel import BUILT_IN
from cbr_xai.cycle.reasons import Reasons, estimate
from cbr_xai.metrics.agreement import normalise
from cbr_xai.metrics.robustness import boundary_anchor, most_distant_neighbour, path, robustness
from cbr_xai.problem.arrays import Matrix, Vector
from cbr_xai.problem.distance import differs
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task, attempt, gather
from cbr_xai.problem.width import WIDE

_STEPS = 4  # points on the path, the row itself included
_SEARCHED = 1_000
_ERRATIC = 0.5  # of the panel's median correlation between the row's values and the path's


def measure_robustness(reasons: Reasons) -> Task[None]:
    """Set each opinion's robustness. With no row to walk to, it stays unknown."""
    yield from _walk(reasons)
    problem = reasons.query.problem
    for name, opinion in reasons.opinions.items():
        if name not in BUILT_IN and not problem.images and not follows_rows(problem, name):
            opinion.left_out = "its values do not follow the model from row to row"


def vet_strangers(reasons: Reasons) -> Task[None]:
    """A plugin that the neighbours know nothing of gets the tests of the whole panel."""
    experience = reasons.experience
    for name, known in zip(experience.names, experience.known, strict=True):
        if name in reasons.opinions and name not in BUILT_IN and not known:
            return (yield from measure_robustness(reasons))


def _walk(reasons: Reasons) -> Task[None]:
    query = reasons.query
    anchor = _anchor(query)
    if anchor is None:
        return
    line = path(query.x, anchor, _STEPS, query.schema.categorical)[1:]
    line = line[:1] if len(anchor) > WIDE else line
    if query.problem.images:  # images are dear: one stop, with a third of the anchor's regions
        line = np.where(query.rng("path").permutation(len(anchor)) % 3, query.x, anchor)[None]
    points = np.where(differs(query.x, line), query.schema.snap(line), query.x)
    outputs = yield points
    outcomes = query.problem.decision.outcomes
    reasons.path_flips = float(np.mean(outcomes(outputs) != outcomes(query.output[None])))
    stops = [query.at(*stop) for stop in zip(points, outputs, strict=True)]
    answers = yield from gather([attempt(estimate, s, n) for n in reasons.opinions for s in stops])
    walks = {}
    for number, (name, opinion) in enumerate(reasons.opinions.items()):
        own = answers[number * len(stops) : (number + 1) * len(stops)]
        if any(isinstance(answer, Exception) for answer in own):
            opinion.left_out = "it failed on rows near this one"
        else:
            walks[name] = np.array([opinion.estimate.values, *(found.values for found, _ in own)])
    if walks:
        _score(reasons, walks, moved=bool(np.any(query.goal.score(outputs) != query.score)))


def _anchor(query: Query) -> Vector | None:
    problem, schema = query.problem, query.schema
    like = problem.rows[like_rows(query, _SEARCHED)]
    if query.settings.anchor == "boundary":
        unlike = problem.rows[query.unlike(1)]
        place = boundary_anchor(query.x, like, unlike, schema.span, schema.categorical)
        return None if place is None else like[place]
    found = most_distant_neighbour(query.x, like, problem.deviation, schema.categorical)
    return None if found is None else like[found[0]]


def _score(reasons: Reasons, walks: dict[str, Matrix], moved: bool) -> None:
    shares = {name: normalise(values) for name, values in walks.items()}
    ranges = np.ptp(np.concatenate(list(shares.values())), axis=0)
    ranges = np.maximum(ranges, ranges.mean())  # or noise in idle features would count in full
    likeness = {name: _likeness(values) for name, values in shares.items()}
    usual = float(np.median(list(likeness.values())))
    for name, values in shares.items():
        opinion = reasons.opinions[name]
        opinion.trust = opinion.robustness = robustness(values[0], values, ranges)
        if moved and (walks[name] == walks[name][0]).all():
            opinion.left_out = "its values ignore the row"
        elif likeness[name] < _ERRATIC * usual and usual > 0:
            opinion.left_out = "its values were erratic on rows near this one"


def _likeness(values: Matrix) -> float:
    """The mean correlation of the first attribution with the others."""
    centred = values - values.mean(axis=1, keepdims=True)
    units = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    return float((units[1:] @ units[0]).mean())
