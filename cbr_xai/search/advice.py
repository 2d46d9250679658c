"""One row's search for advice: generators fill the pool, and polishing improves its leaders."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.consensus.ensemble import ensemble_mcf
from cbr_xai.methods import registry
from cbr_xai.models.tasks import Task, attempt, gather
from cbr_xai.policy.privacy import privacy_rounded
from cbr_xai.problem.budget import affordable, row_budget
from cbr_xai.search.combine import combine
from cbr_xai.search.identity import Asked
from cbr_xai.search.moves import Moves
from cbr_xai.search.objective import Objective
from cbr_xai.search.opening import Opening
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.polish import NO_SPARE, variants
from cbr_xai.search.pool import Methods, Pool
from cbr_xai.search.sweep import sweep

_GUIDED_OR_NOT = np.array(["guided", "search"], dtype=object)


class Advice:
    """``attribution`` is the consensus, positive where it holds the row away from its goal."""

    def __init__(self, opening: Opening, attribution: Vector) -> None:
        self.query, self.names, self._opening = opening.query, opening.generators, opening
        self._attribution, self._allowed = attribution, opening.rounding.allowed
        self.pool = Pool(self._objective(opening.bases), opening.rejected)
        self.ran: dict[str, str | None] = dict.fromkeys(opening.offers)  # name -> why it failed
        self.discarded: Counter[str] = Counter()  # rule -> generators' rows that broke it
        self.front: Matrix = self.pool.rows  # NSGA-II's trade-offs
        self.consensus: str | None = None  # the generator that EnsembleMCF ranks first
        self._polished: dict[float, bool] = {}  # by identity: whether the last polish was fine
        self._asked = Asked(self.query.x)  # in polishing
        for name, (rows, outputs) in opening.offers.items():
            self.pool.add(rows, outputs, name)
        self._moves, self._spare = None, NO_SPARE
        if opening.swept:
            self._moves = moves = Moves(opening.swept, self.pool.objective)
            self._spare = moves.features[: 3 * SEARCH.swaps], moves.values[: 3 * SEARCH.swaps]

    def _objective(self, bases: Matrix) -> Objective:
        opening = self._opening
        return Objective(self.query, opening.effort, opening.forecast, self._attribution, bases)

    @property
    def durable(self) -> bool:
        return bool((self.pool.scores.durability >= SEARCH.durable).any())

    def combine(self, each: int, moves: Moves | None = None) -> Task[None]:
        """Combine single moves. Those that change only the top reasons are the guided ones."""
        if not (moves := moves or self._moves):
            return
        gains, free = self.pool.objective.gains, self.query.limits.free
        top = (gains > 0) & (gains >= np.sort(gains * free)[-SEARCH.guiding :][0])
        rows = combine(self.pool, moves, free if "search" in self.names else top, each)
        rows = rows[affordable(self.query, len(rows), SEARCH.round_share)]
        methods: Methods = "search"
        if "guided" in self.names:
            self.ran["guided"] = None
            others = (rows[:, ~top] != self.query.x[~top]) & ~np.isnan(rows[:, ~top])
            methods = _GUIDED_OR_NOT[others.any(axis=1).view(np.int8)]
        yield from self.pool.offer(
            self._allowed(rows), methods if "search" in self.names else "guided"
        )

    def generate(self, wanted: Iterable[str]) -> Task[None]:
        """Run those of the wanted generators that are on the panel and have not run yet.

        Their best offers join the bases. The meta-generators, which need those, come last.
        """
        skip = (*registry.OWN_SEARCH, *self.ran)
        new = [name for name in self.names if name in wanted and name not in skip]
        for turn in (False, True):
            if names := [name for name in new if (name in registry.META) == turn]:
                yield from gather([self._generate(name) for name in names])
                bases = np.concatenate([self._opening.bases, self.pool.rows[self._best_offers()]])
                self.pool = self.pool.rescored(self._objective(bases))

    def _generate(self, name: str) -> Task[None]:
        outcome = yield from attempt(self._admit, name)
        self.ran[name] = registry.failure(outcome) if isinstance(outcome, Exception) else None

    def _admit(self, name: str) -> Task[None]:
        query, objective = self.query, self.pool.objective
        extra: list[Any] = [objective.bases] if name in registry.META else []
        extra += [self._attribution] if name == "discern" else []
        extra += [self._allowed, objective.forecast.margin] if name == "nsga-mcf" else []
        answer = yield from attempt(registry.method(query.problem, "generate", name), query, *extra)
        if isinstance(answer, Exception):
            raise answer
        rows = registry.as_rows(query, answer)
        for rule, broken in query.limits.broken(rows).items():
            self.discarded[rule] += int(broken.sum())
        if name == "nsga-mcf":
            self.front = rows[: SEARCH.front]
            yield from self.pool.offer(rows, name)
        elif len(rows):
            # Rounding may undo a row that only just works, so it is also tried a little further.
            further = np.where(
                np.isnan(objective.effort.positions), rows, 1.2 * rows - 0.2 * query.x
            )
            outputs = yield from self.pool.offer(
                self._allowed(np.concatenate([rows, further])), name
            )
            if not len(self.pool) and len(outputs):  # a goal too narrow for any round value
                exact = privacy_rounded(query.limits.schema, query.x, rows, query.schema.held)
                yield from self.pool.offer(query.limits.project(exact), name)

    def _best_offers(self) -> Indices:
        order = np.argsort(self.pool.values(), kind="stable")[::-1].tolist()
        return np.array(list({self.pool.methods[n]: n for n in order}.values()), dtype=np.intp)

    def polish(self, rounds: int) -> Task[None]:
        """A leader that survives a coarse round gets a fine one; one that survives that is done."""
        for number in range(rounds if len(self.pool) else 0):
            pool, count = self.pool, max(SEARCH.seeds, self.query.settings.options)
            seeds = pool.leaders(pool.values(), count)
            if not number:  # the best that would be other options, too
                seeds = np.array(sorted({*seeds[:2], *pool.options(pool.values(), count)}))
            seeds = seeds[[not self._polished.get(i) for i in pool.scores.identity[seeds].tolist()]]
            if not len(seeds):
                return
            yield from self._polish(seeds, last=number == rounds - 1)

    def _polish(self, seeds: Indices, last: bool = False) -> Task[None]:
        identities = self.pool.scores.identity[seeds].tolist()
        fine = [last or identity in self._polished for identity in identities]
        self._polished.update(zip(identities, fine, strict=True))
        pool, effort = self.pool, self._opening.effort
        groups = [
            variants(effort, pool.rows[n], own, self._spare)
            for n, own in zip(seeds, fine, strict=True)
        ]
        methods = pool.methods[seeds].repeat(list(map(len, groups)))
        tried = affordable(self.query, len(methods), SEARCH.round_share)
        rows = self._allowed(np.concatenate(groups)[tried])
        new = self._asked.new(rows)
        yield from pool.offer(rows[new], methods[tried][new])

    def climb(self) -> Task[None]:
        """While nothing is durable, sweep again from the best row, where features act otherwise."""
        opening, last = self._opening, None
        climbs = 1 if row_budget(self.query) and len(self.pool) else SEARCH.climbs
        for _ in range(climbs if "search" in self.names else 0):
            pool = self.pool
            best = pool.values().argmin() if len(pool) else None
            start = pool.closest if best is None else (pool.rows[best], pool.outputs[best])
            if self.durable or start[0] is self.query.x or start[0].tobytes() == last:
                return
            last = start[0].tobytes()
            swept = yield from sweep(self.query, opening.effort, opening.rounding, *start)
            pool.add(swept.rows, swept.outputs, "search")
            yield from self.combine(SEARCH.quick_each, Moves(swept, pool.objective))

    def rank_generators(self) -> Task[None]:
        """Let EnsembleMCF rank each generator's best offer, and polish them all."""
        if len(offers := self._best_offers()):
            schema, names = self.query.schema, [self.pool.methods[n] for n in offers]
            rows = self.pool.rows[offers]
            first = ensemble_mcf(self.query.x, rows, schema.span, schema.categorical, names)[0]
            self.consensus = names[first]
            yield from self._polish(offers)
