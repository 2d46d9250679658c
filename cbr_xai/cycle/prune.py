"""Prune: keep a footprint of cases that still teaches what all of them did."""

import heapq
from dataclasses import dataclass

import numpy as np

from cbr_xai.cycle.case import trusted
from cbr_xai.cycle.retrieve import place_of
from cbr_xai.cycle.workspace import View
from cbr_xai.records import Record
from cbr_xai.store.entries import Place

_TOLERANCE = 0.05  # of support: an explainer this close to a case's best serves it as well
_NEAREST = 5
_PAGE = 500


@dataclass
class Pruned:
    before: int
    after: int
    coverage: float  # the share of the former cases that a kept case solves


@dataclass
class _Lesson:
    place: Place
    supports: dict[str, float]  # of the explainers that ran and were trusted
    whole: bool

    def solves(self, other: "_Lesson") -> bool:
        """Whether this case's best explainer would have served the other."""
        if not self.supports or not other.supports:
            return self.supports == other.supports
        best = max(self.supports, key=self.supports.__getitem__)
        return other.supports.get(best, -1.0) >= max(other.supports.values()) - _TOLERANCE


def prune(view: View, keep: int | None) -> Pruned:
    """Cases leave retrieval only; their records stay in the ledger."""
    store, problem = view.store, view.problem
    members = store.members(problem.id, view.state)
    lessons = {
        number: _lesson(view, record)
        for start in range(0, len(members), _PAGE)
        for number, record in store.get_many(members[start : start + _PAGE]).items()
    }
    solved = _competence(view, lessons)
    ranked = _footprint(solved)
    kept = {number for number in lessons if view.feedback.verdicts.get(number) == "accept"}
    order = list(dict.fromkeys([*ranked, *lessons]))
    for group in {lesson.place.group for lesson in lessons.values()}:
        whole = [n for n in order if lessons[n].place.group == group and lessons[n].whole]
        kept.update(whole[: problem.settings.neighbours])  # selection needs something to go by
    for number in ranked if keep is None else order:
        if keep is None or len(kept) < keep:
            kept.add(number)
    covered = set[int]().union(*(solved[number] for number in kept))
    result = Pruned(len(lessons), len(kept), len(covered) / len(lessons) if lessons else 1.0)
    if dropped := [number for number in lessons if number not in kept]:
        store.log("prune", vars(result), remove=dropped, problem=problem.id)
    return result


def _lesson(view: View, record: Record) -> _Lesson:
    ran = record["attribution"]["explainers"]
    supports = {r["name"]: r["support"] for r in ran if trusted(r) and r["support"] is not None}
    whole = any(result["robustness"] is not None for result in ran)
    return _Lesson(place_of(view.problem, record), supports, whole)


def _competence(view: View, lessons: dict[int, _Lesson]) -> dict[int, set[int]]:
    """For each case, the cases that it solves: itself, and those near it that it would serve."""
    solved = {number: {number} for number in lessons}
    for group in {lesson.place.group for lesson in lessons.values()}:
        own = [number for number, lesson in lessons.items() if lesson.place.group == group]
        vectors = np.array([lessons[number].place.vector for number in own])
        found = view.store.nearest(view.problem.id, group, vectors, _NEAREST + 1, view.state)
        for target, near in zip(own, found, strict=True):
            for number in near:
                if number in lessons and lessons[number].solves(lessons[target]):
                    solved[number].add(target)
    return solved


def _footprint(solved: dict[int, set[int]]) -> list[int]:
    """Take the case with most relative coverage of what is left, until nothing is."""
    reach = np.bincount([target for targets in solved.values() for target in targets]).tolist()
    left, ranked = set(solved), []

    def worth(number: int) -> float:
        return -sum(1 / reach[target] for target in sorted(solved[number] & left))

    heap = sorted((worth(number), number) for number in solved)
    while left:
        _, number = heapq.heappop(heap)
        if heap and (worth(number), number) > heap[0]:
            heapq.heappush(heap, (worth(number), number))
        else:
            ranked.append(number)
            left -= solved[number]
    return ranked
