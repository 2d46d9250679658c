"""The advice: let generators fill the pool, and let MCF choose what is worth polishing."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Mask, Vector
from cbr_xai.cases.case import Case
from cbr_xai.consensus.ensemble import ensemble_mcf
from cbr_xai.counterfactuals.shortlist import distinct
from cbr_xai.methods import registry
from cbr_xai.models.tasks import Task, attempt, gather
from cbr_xai.problem.query import Query
from cbr_xai.search.combine import combine
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.polish import partial_rows, polish
from cbr_xai.search.pool import Pool
from cbr_xai.search.regions import fewest_regions
from cbr_xai.search.reused import reused
from cbr_xai.search.stability import stable_options
from cbr_xai.search.sweep import Moves, sweep


class Advice:
    """One row's search. A row that has the wanted outcome, or may change nothing, needs none."""

    def __init__(self, query: Query, cases: Sequence[Case], rejected: Sequence[Mask] = ()) -> None:
        self.query, self.cases = query, cases
        self.pool = Pool(query, rejected)
        self.needed = not query.goal.reached(query.output[None])[0]
        self.names = (
            registry.names(query, "generators") if self.needed and query.limits.free.any() else ()
        )
        self.ran: dict[str, str | None] = {}  # generator -> why it failed
        self.moves: Moves | None = None
        self.polished: dict[int, bool] = {}  # candidate -> whether its last polish was a fine one
        self.front: list[int] = []  # NSGA-II's candidates, before any is polished
        self.options: Indices = np.empty(0, dtype=np.intp)

    def open(self) -> Task[Any]:
        """The first round: single changes, and the neighbours' counterfactuals."""
        return gather([self._take() if self.query.problem.images else self._sweep(), self._reuse()])

    def _take(self) -> Task[None]:
        if (name := registry.REGION_SEARCH) in self.names:
            self.ran[name], past = None, [case.changed for case in self.cases]
            rows = yield from fewest_regions(self.query, past, self.pool.rejected)
            yield from self.pool.offer(rows, name)

    def _sweep(self) -> Task[None]:
        if name := next((name for name in ("search", "guided") if name in self.names), None):
            self.ran[name] = None
            self.moves = yield from sweep(self.pool, name)

    def _reuse(self) -> Task[None]:
        cases = [case for case in self.cases if len(case.options)]
        if "reused" in self.names and cases:
            self.ran["reused"] = None
            sizes = [len(case.options) for case in cases]
            befores = np.repeat([case.x for case in cases], sizes, axis=0)
            afters = np.concatenate([case.options for case in cases])
            turns = np.repeat([case.sign * self.query.goal.sign for case in cases], sizes)
            rows = self.query.limits.project(reused(self.query, befores, afters, turns))
            yield from self.pool.offer(rows[distinct(rows)], "reused")

    def combine(self, each: int = 3) -> Task[None]:
        if self.moves and "search" in self.names:
            yield from self.pool.offer(combine(self.pool, self.moves, each=each), "search")

    def guide(self, attribution: Vector, each: int = 2) -> Task[None]:
        """Candidates that change only the features which the reasons name."""
        if self.moves and "guided" in self.names:
            self.ran["guided"] = None
            gains = attribution * self.query.limits.free
            among = (gains > 0) & (gains >= np.sort(gains)[-SEARCH.guiding :][0])
            yield from self.pool.offer(combine(self.pool, self.moves, among, each), "guided")

    def explore(self, starts: Iterable[tuple[Vector, Vector]]) -> Task[Any]:
        """Sweep and combine from other rows than the query's, where features interact otherwise."""
        return gather([self._explore(start) for start in starts if "search" in self.names])

    def _explore(self, start: tuple[Vector, Vector]) -> Task[None]:
        moves = yield from sweep(self.pool, "search", start)
        yield from self.pool.offer(combine(self.pool, moves, each=2), "search")

    def generate(self, wanted: Iterable[str], attribution: Vector) -> Task[Any]:
        """Run those of the wanted generators that are on the panel and have not run yet."""
        skip = (*registry.OWN_SEARCH, *self.ran)
        new = [name for name in self.names if name in wanted and name not in skip]
        return gather([self._generate(name, attribution) for name in new])

    def _generate(self, name: str, attribution: Vector) -> Task[None]:
        outcome = yield from attempt(self._admit, name, attribution)
        self.ran[name] = registry.failure(outcome) if isinstance(outcome, Exception) else None

    def _admit(self, name: str, attribution: Vector) -> Task[None]:
        query, pool = self.query, self.pool
        extra = [pool.rows[self.bases()]] if name in registry.META else []
        extra += [attribution] if name == "discern" else []
        answer = yield from attempt(registry.method(query.problem, "generate", name), query, *extra)
        if isinstance(answer, Exception):
            raise answer
        yield from pool.admit(registry.as_rows(query, answer), name)
        if name == "nsga-mcf":
            self.front = [n for n, method in enumerate(pool.methods) if method == name]

    def bases(self) -> Indices:
        """Each generator's best offer, ranked by EnsembleMCF."""
        pool, schema = self.pool, self.query.schema
        order = np.argsort(pool.objectives(), kind="stable")[::-1].tolist()
        best = {pool.methods[candidate]: candidate for candidate in order}
        places = np.array(list(best.values()), dtype=np.intp)
        if len(places) < 2:
            return places
        rows = pool.rows[places]
        return places[ensemble_mcf(self.query.x, rows, schema.span, schema.categorical, list(best))]

    def refine(
        self,
        rounds: int = SEARCH.quick_rounds,
        rows: int = SEARCH.quick_rows,
        pick: int | None = None,
    ) -> Task[None]:
        """Polish the leading options and MCF's pick, then keep the options that prove stable."""
        pool = self.pool
        if not len(pool):
            return
        for number in range(rounds):
            seeds = pool.options(pool.objectives(), 3).tolist()
            seeds += [pick] if number == 0 and pick is not None and pick not in seeds else []
            # A seed that survived a coarse round gets a fine one; one that survived that is done.
            last = number == rounds - 1
            grains = {s: last or s in self.polished for s in seeds if not self.polished.get(s)}
            if not grains:
                break
            self.polished |= grains
            yield from polish(
                pool, grains, self.moves, [rows // 3 if s != seeds[0] else rows for s in grains]
            )
        self.options = yield from stable_options(pool)

    def deepen(self) -> Task[None]:
        """Climb until something works; then search afresh from parts of the best candidates."""
        pool = self.pool
        for _ in range(SEARCH.climbs):
            start = pool.closest
            if len(pool) or start[0] is self.query.x:
                break
            yield from self.explore([start])
            if pool.closest is start:
                break
        if not len(pool):
            return
        for seeds in (self.bases, lambda: pool.options(pool.objectives(), 3)):
            coarse = dict.fromkeys(seeds().tolist(), False)
            yield from polish(pool, coarse, self.moves, [SEARCH.deep_rows // 2] * len(coarse))
        parts = partial_rows(pool, pool.options(pool.objectives(), 2))
        if len(parts):
            outputs = yield parts
            short = ~self.query.goal.reached(outputs)
            yield from self.explore(zip(parts[short], outputs[short], strict=True))
        yield from self.refine(SEARCH.deep_rounds, SEARCH.deep_rows)
