"""The pool: the one way in for every candidate, and the one objective that ranks them."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.counterfactuals.shortlist import firsts
from cbr_xai.metrics.support import supporter
from cbr_xai.models.tasks import Task
from cbr_xai.policy.privacy import privacy_rounded
from cbr_xai.problem.query import Query
from cbr_xai.search.parameters import SEARCH
from cbr_xai.tables.distance import differs

# A negligible change is below these shares of its range and of the largest change.
_NEGLIGIBLE = (0.03, 0.2)
_NON_MINIMAL = (
    SEARCH.unsupported + SEARCH.unstable
)  # so that nothing makes up for a needless change


class Pool:
    """The candidates that obey the policy and that the model has confirmed, exactly as they are."""

    def __init__(self, query: Query, rejected: Sequence[Mask] = ()) -> None:
        self.query = query
        self.rows: Matrix = np.empty((0, len(query.x)))
        self.outputs: Matrix = np.empty((0, len(query.output)))
        self.changed: Mask = np.empty(self.rows.shape, dtype=bool)
        self.significant: Mask = self.changed  # the changes that are not negligible
        self.distance: Vector = np.empty(0)
        self.stability: Vector = np.empty(0)  # NaN until tested
        self.non_minimal: list[
            int
        ] = []  # candidates that proved to work without one of their changes
        self.methods: list[str] = []
        # The objective's unit of distance: that of the nearest candidate, unless it is small.
        self.scale = self._least_scale = SEARCH.least_scale * float(query.limits.cost.min())
        self.support: Callable[[Mask], Vector] = lambda changed: np.ones(len(changed))
        self.rejected = rejected  # sets of changes that a person turned down
        self.discarded: Counter[str] = Counter()
        # The candidate that fell least short of the goal, to search on from.
        self.closest: tuple[Vector, Vector] = query.x, query.output
        self._shortfall = float(query.goal.margin(query.output[None])[0])

    def __len__(self) -> int:
        return len(self.rows)

    def offer(self, rows: Matrix, method: str | Sequence[str]) -> Task[tuple[Matrix, Vector]]:
        """Apply the policy, ask the model, keep what is valid. Gives the rows and their margins."""
        query = self.query
        if not len(rows):
            return rows, np.empty(0)
        rows = query.limits.project(rows)
        outputs = yield rows
        margins = query.goal.margin(outputs)
        wanted = margins > 0
        for changed in self.rejected:
            wanted &= ~differs(query.x, rows)[:, changed].all(axis=1)
        valid = np.flatnonzero(wanted).tolist()
        if len(valid):
            names = [method] * len(valid) if isinstance(method, str) else [method[n] for n in valid]
            self._add(rows[valid], outputs[valid], names)
        elif 0 >= margins.max() > self._shortfall:
            best = margins.argmax()
            self.closest, self._shortfall = (rows[best], outputs[best]), margins[best]
        return rows, margins

    def admit(self, rows: Matrix, method: str) -> Task[tuple[Matrix, Vector]]:
        """Offer another generator's rows, and count those that broke a rule as they came."""
        for rule, broken in self.query.limits.broken(rows).items():
            self.discarded[rule] += int(broken.sum())
        schema = self.query.schema
        return self.offer(privacy_rounded(schema, self.query.x, rows, schema.held), method)

    def _add(self, rows: Matrix, outputs: Matrix, methods: list[str]) -> None:
        self.rows = np.concatenate([self.rows, rows])
        self.outputs = np.concatenate([self.outputs, outputs])
        self.changed = np.concatenate([self.changed, differs(self.query.x, rows)])
        distance, significant = self.sizes(rows)
        self.distance = np.concatenate([self.distance, distance])
        self.significant = np.concatenate([self.significant, significant])
        self.stability = np.concatenate([self.stability, np.full(len(rows), np.nan)])
        self.methods += methods
        self.scale = max(float(self.distance.min()), self._least_scale)

    def note_tests(self, candidates: Indices, stability: Vector, non_minimal: Indices) -> None:
        """Take in how stable some candidates proved, and which of them had a needless change."""
        self.stability[candidates] = stability
        self.non_minimal += non_minimal.tolist()

    def sizes(self, rows: Matrix) -> tuple[Vector, Mask]:
        """Each row's ``effort``, and which of its changes are not negligible."""
        gaps = self.query.schema.gaps(self.query.x, rows)
        negligible = np.minimum(_NEGLIGIBLE[0], _NEGLIGIBLE[1] * gaps.max(axis=1, keepdims=True))
        return gaps @ self.query.limits.cost, gaps > negligible

    def set_attribution(self, attribution: Vector) -> None:
        """From now on, changes that this attribution does not back cost more."""
        self.support = supporter(attribution, self.query.limits.free)

    def objective(self, distance: Vector, significant: Mask, changed: Mask) -> Vector:
        """What a candidate asks of a person, and how far it strays from the reasons.

        A negligible change earns no support, or advice would nudge the top reason for nothing.
        """
        effort = distance / self.scale + SEARCH.per_change * changed.sum(axis=1)
        objective: Vector = (effort + SEARCH.unsupported * (1 - self.support(significant))).round(9)
        return objective

    def objectives(self) -> Vector:
        """Every candidate's objective, raised where a test showed it unstable or not minimal."""
        doubt = SEARCH.unstable * np.fmax(1 - self.stability, 0)
        non_minimal = self._dominated()
        non_minimal[self.non_minimal] = True
        return (
            self.objective(self.distance, self.significant, self.changed)
            + doubt
            + _NON_MINIMAL * non_minimal
        )

    def _dominated(self) -> Mask:
        """The candidates that go at least as far as a nearer one, and change more besides."""
        counts = self.changed.sum(axis=1)
        order = self.distance.argsort(kind="stable")
        order = order[(counts[order] < counts.max(initial=0)) & ~(self.stability[order] < 1)]
        if not len(order):
            return np.zeros(len(self), dtype=bool)
        rivals = order[firsts(self.changed[order])[: SEARCH.rivals]]
        owners, columns = np.nonzero(self.changed[rivals])
        theirs, own = self.rows[rivals[owners], columns], self.rows[:, columns]
        beyond = (own - theirs) * (theirs - self.query.x[columns]) > 0
        covered = (own == theirs) | (beyond & ~self.query.schema.categorical[columns])
        whole = np.logical_and.reduceat(
            covered, owners.searchsorted(np.arange(len(rivals))), axis=1
        )
        dominated: Mask = (whole & (counts[:, None] > counts[rivals])).any(axis=1)
        return dominated

    def options(self, objectives: Vector, count: int) -> Indices:
        """The cheapest candidate, then others that neither contain nor are part of one before."""
        order = np.argsort(objectives, kind="stable")
        order = order[np.isfinite(objectives[order])]
        if count == 1 or not len(order):
            return order[:1]
        listed = order[firsts(self.changed[order])[: SEARCH.shortlist]]
        changed = self.changed[listed].astype(float)
        shared, sizes = changed @ changed.T, changed.sum(axis=1)
        overlap = shared / (sizes + sizes[:, None] - shared)
        aversion = self.query.settings.diversity - 0.25  # below 0, options prefer to agree
        core = self.significant[listed].astype(float)  # negligible ones do not count
        nested = (shared == sizes) | (core @ core.T == core.sum(axis=1))
        extra = np.where(nested | nested.T, np.inf, aversion * overlap)
        chosen, left = [0], objectives[listed] + extra[0]
        while len(chosen) < count and np.isfinite(left.min()):
            chosen.append(int(left.argmin()))
            left += extra[chosen[-1]]
        return listed[chosen]
