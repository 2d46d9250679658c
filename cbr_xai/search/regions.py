"""Counterfactuals for images: the fewest regions to take from one similar real image."""

from collections.abc import Iterable, Sequence
from itertools import combinations, islice

import numpy as np

from cbr_xai.arrays import Mask, Matrix
from cbr_xai.models.tasks import Task
from cbr_xai.problem.query import Query
from cbr_xai.search.parameters import SEARCH

Swap = tuple[int, frozenset[int]]  # where the donor stands in the reference rows, and its regions


def fewest_regions(
    query: Query, remembered: Iterable[Mask], rejected: Sequence[Mask]
) -> Task[Matrix]:
    """All the smallest swaps found, nearest donor first.

    ``remembered`` are the regions that similar cases took. No swap includes a ``rejected`` set.
    """
    search = _Search(query, rejected)
    donors = yield from search.donors()
    yield from search.ask((donor, [region]) for donor in donors for region in search.free)
    ranked = {donor: search.ranked(donor) for donor in donors}
    if not search.smallest():
        past = dict.fromkeys(frozenset(np.flatnonzero(own).tolist()) for own in remembered)
        yield from search.ask(
            (d, own) for d in donors for own in islice(past, SEARCH.remembered_sets)
        )
    for size in range(2, len(search.free) + 1):
        if not search.smallest():
            yield from search.ask((donor, ranked[donor][:size]) for donor in donors)
    while (best := search.smallest()) and (size := len(best[0][1]) - 1) > 1:
        dropped = [
            (donor, own - {region}) for donor, own in best[: SEARCH.donors] for region in own
        ]
        others = [
            (d, own)
            for d in donors
            for own in islice(combinations(ranked[d], size), SEARCH.region_sets)
        ]
        yield from search.ask([*dropped, *others])
        if search.smallest() == best:
            break
    return search.rows(sorted(best, key=lambda swap: donors.index(swap[0])))


class _Search:
    """The swaps tried so far, and how far each got."""

    def __init__(self, query: Query, rejected: Sequence[Mask]) -> None:
        self.query = query
        self.free: list[int] = np.flatnonzero(query.limits.free).tolist()
        self.rejected = [frozenset(np.flatnonzero(own).tolist()) for own in rejected]
        self.margins: dict[Swap, float] = {}

    def donors(self) -> Task[list[int]]:
        """Where some regions must stay, those that work without them come first."""
        query = self.query
        similar = query.unlike(SEARCH.similar_images)
        outputs, usable = query.problem.outputs[similar], self._usable(self.free)
        if len(similar) and len(usable) < len(query.x):
            outputs = yield self.rows([(donor, frozenset(usable)) for donor in similar.tolist()])
        margins = query.goal.margin(outputs)
        nearest = np.argsort(margins <= 0, kind="stable")[: SEARCH.donors]
        clearest = np.argsort(-margins, kind="stable")[:1]
        return list(similar[np.union1d(nearest, clearest)].tolist())

    def ask(self, swaps: Iterable[tuple[int, Iterable[int]]]) -> Task[None]:
        wanted = dict.fromkeys((donor, frozenset(self._usable(own))) for donor, own in swaps)
        if new := [swap for swap in wanted if swap[1] and swap not in self.margins]:
            margins = self.query.goal.margin((yield self.rows(new)))
            self.margins.update(zip(new, margins.tolist(), strict=True))

    def ranked(self, donor: int) -> list[int]:
        """The regions, by how close each alone comes to the goal."""
        return sorted(self.free, key=lambda n: -self.margins.get((donor, frozenset([n])), -np.inf))

    def smallest(self) -> list[Swap]:
        valid = [swap for swap, margin in self.margins.items() if margin > 0]
        size = min((len(regions) for _, regions in valid), default=0)
        return [swap for swap in valid if len(swap[1]) == size]

    def rows(self, swaps: Sequence[Swap]) -> Matrix:
        rows = np.tile(self.query.x, (len(swaps), 1))
        for row, (donor, regions) in zip(rows, swaps, strict=True):
            row[list(regions)] = self.query.problem.rows[donor, list(regions)]
        return rows

    def _usable(self, regions: Iterable[int]) -> set[int]:
        """The regions, without those that are fixed or would complete a rejected set."""
        kept = set[int]()
        for region in regions:
            if region in self.free and not any(own <= kept | {region} for own in self.rejected):
                kept.add(region)
        return kept
