"""Populate: choose a diverse sample of rows, and run the whole panel on each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.batches import answer
from cbr_xai.cases.workspace import View
from cbr_xai.cycle.chunk import question_key
from cbr_xai.cycle.job import Job, predicted
from cbr_xai.errors import RowError
from cbr_xai.maintenance.retraining import Study
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.records import Question, digest
from cbr_xai.tables.rows import Row
from cbr_xai.workers.dispatch import Workers

Progress = Callable[[int, int], None]  # called with the number done and the number wanted
_FULL: Question = {"desired": None, "full": True, "settings": {}}


@dataclass
class Populated:
    """What one run did. ``cases`` counts all retrievable cases afterwards."""

    added: int = 0
    present: int = 0
    cases: int = 0
    errors: list[str] = field(default_factory=list)


def populate(
    view: View, rows: Iterable[Row], count: int, workers: Workers, progress: Progress
) -> Populated:
    """Make sure of the first ``count`` rows of a fixed order, so a second run only fills gaps."""
    result = Populated()
    chosen = list(islice(_diverse(view, _candidates(view, rows, count, result), result), count))
    members = set(view.store.members(view.problem.id, view.state))
    missing = [row for row in chosen if not _present(view, row, members)]
    result.present = done = len(chosen) - len(missing)
    progress(done, len(chosen))
    study = None if view.problem.images else Study(view.problem)
    if study and view.retraining is None:
        view.learn(study.law())
    for _, outcome in answer(view, missing, _FULL, workers, "populate"):
        if isinstance(outcome, RowError):
            result.errors.append(str(outcome))
        else:
            result.added += 1
        progress(done := done + 1, len(chosen))
    cases, known = view.store.members(view.problem.id), view.retraining
    if study and known and (result.added or not known.cases):
        learnt = study.with_cases(known, view.store, cases)
        if learnt.to_json() != known.to_json():
            view.learn(learnt)
    result.cases = len(cases)
    return result


def _present(view: View, row: Row, members: set[int]) -> bool:
    """Whether the whole panel has run on it for this problem, or an older case was carried over."""
    keys = [question_key(number, row, _FULL) for number in range(view.problem.id, 0, -1)]
    asked = view.feedback.applied(_FULL, row.instance or {}, row.subject, view.problem.schema.names)
    current = {keys[0], question_key(view.problem.id, row, asked)}
    found = view.store.find({*keys, *current})
    return bool(current & set(found)) or any(a.id in members for own in found.values() for a in own)


def _candidates(view: View, rows: Iterable[Row], count: int, result: Populated) -> list[Row]:
    """Distinct rows, shuffled by their content, so that the order in the file does not matter."""
    room, distinct = max(SAMPLING.populate_candidates, count), dict[str, Row]()
    for row in rows:
        if row.error:
            result.errors.append(str(row.error))
        else:
            distinct.setdefault(digest([view.problem.seed, row.instance]), row)
        if len(distinct) > 2 * room:
            distinct = {key: distinct[key] for key in sorted(distinct)[:room]}
    return [distinct[key] for key in sorted(distinct)[:room]]


def _diverse(view: View, rows: list[Row], result: Populated) -> Iterator[Row]:
    """Outcomes take turns, the rare ones more often than their share; each is spread out."""
    problem = view.problem
    found = predicted(problem, [Job(row.instance or {}, _FULL) for row in rows])
    pairs = list(zip(rows, found, strict=True))
    result.errors += [f"{row.place}: {error}" for row, error in pairs if not isinstance(error, Job)]
    rows = [row for row, job in pairs if isinstance(job, Job)]
    if not (jobs := [job for job in found if isinstance(job, Job)]):
        return
    vectors = problem.embed(problem.schema.encode([job.instance for job in jobs]))
    outcomes = problem.decision.outcomes(np.array([job.output for job in jobs]))
    groups = [np.flatnonzero(outcomes == outcome) for outcome in np.unique(outcomes)]
    orders = [_spread(vectors, group, problem.seed) for group in groups]
    times = np.concatenate([np.arange(len(group)) / np.sqrt(len(group)) for group in groups])
    turns = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    for turn in turns[np.argsort(times, kind="stable")]:
        yield rows[next(orders[turn])]


def _spread(vectors: Matrix, group: Indices, seed: int) -> Iterator[int]:
    """Draw rows with a chance that grows with their distance from those drawn before.

    Always taking the farthest would fill the case base with outliers.
    """
    rng, points = np.random.default_rng(seed), vectors[group]
    gaps, left = np.full(len(group), 1e9), np.ones(len(group), dtype=bool)
    for _ in range(min(SAMPLING.populate_spread, len(group))):
        chances = (gaps + 1e-9) * left
        pick = rng.choice(len(group), p=chances / chances.sum())
        left[pick] = False
        gaps = np.minimum(gaps, np.linalg.norm(points - points[pick], axis=1))
        yield int(group[pick])
    yield from group[left].tolist()
