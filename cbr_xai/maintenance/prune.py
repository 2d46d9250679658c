"""Prune: keep a footprint of cases that still teaches what all of them did."""

import heapq
from dataclasses import dataclass

import numpy as np

from cbr_xai.cases.vectors import index_entry
from cbr_xai.cases.workspace import View
from cbr_xai.problem.parameters import SAMPLING
from cbr_xai.records import Record
from cbr_xai.store.entries import IndexEntry

_PAGE = 500


@dataclass
class Pruned:
    before: int
    after: int
    coverage: float  # the share of the former cases that a kept case solves


@dataclass
class _Competence:
    place: IndexEntry
    supports: dict[str, float]  # of the explainers that ran and were trusted
    whole: bool

    def solves(self, other: "_Competence") -> bool:
        """Whether this case's best explainer would have served the other."""
        if not self.supports or not other.supports:
            return self.supports == other.supports
        best = max(self.supports, key=self.supports.__getitem__)
        return (
            other.supports.get(best, -1.0)
            >= max(other.supports.values()) - SAMPLING.prune_tolerance
        )


def prune(view: View, keep: int | None) -> Pruned:
    """Cases leave retrieval only; their records stay in the ledger."""
    store, problem = view.store, view.problem
    members = store.members(problem.id, view.state)
    stored = {
        number: _case(view, record)
        for start in range(0, len(members), _PAGE)
        for number, record in store.get_many(members[start : start + _PAGE]).items()
    }
    solved = _competence(view, stored)
    ranked = _footprint(solved)
    kept = {number for number in stored if view.feedback.verdicts.get(number) == "accept"}
    order = list(dict.fromkeys([*ranked, *stored]))
    for group in {case.place.group for case in stored.values()}:
        whole = [n for n in order if stored[n].place.group == group and stored[n].whole]
        kept.update(whole[: problem.settings.neighbours])  # selection needs something to go by
    for number in ranked if keep is None else order:
        if keep is None or len(kept) < keep:
            kept.add(number)
    covered = set[int]().union(*(solved[number] for number in kept))
    result = Pruned(len(stored), len(kept), len(covered) / len(stored) if stored else 1.0)
    if dropped := [number for number in stored if number not in kept]:
        store.log("prune", vars(result), remove=dropped, problem=problem.id)
    return result


def _case(view: View, record: Record) -> _Competence:
    ran = record["attribution"]["explainers"]
    kept = [result for result in ran if "excluded" not in result]
    supports = {r["name"]: r["support"] for r in kept if r["support"] is not None}
    return _Competence(index_entry(view.problem, record), supports, record["run"] == "full")


def _competence(view: View, stored: dict[int, _Competence]) -> dict[int, set[int]]:
    """For each case, the cases that it solves: itself, and those near it that it would serve."""
    solved = {number: {number} for number in stored}
    for group in {case.place.group for case in stored.values()}:
        own = [number for number, case in stored.items() if case.place.group == group]
        vectors = np.array([stored[number].place.vector for number in own])
        found = view.store.nearest(
            view.problem.id, group, vectors, SAMPLING.prune_neighbours + 1, view.state
        )
        for target, near in zip(own, found, strict=True):
            for number in near:
                if number in stored and stored[number].solves(stored[target]):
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
