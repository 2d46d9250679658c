"""The pool: the one way in for every candidate, and the one price that ranks them."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from cbr_xai.counterfactuals.shortlist import firsts
from cbr_xai.metrics.support import supporter
from cbr_xai.problem.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.problem.distance import differs
from cbr_xai.problem.privacy import veiled
from cbr_xai.problem.query import Query
from cbr_xai.problem.tasks import Task

# Prices, as multiples of ``Pool.scale``.
PER_CHANGE = 0.04
UNSUPPORTED = 0.8
UNSTABLE = 0.5
_TOKEN = (0.03, 0.2)  # a token change is below these shares of its range and of the largest change
_PADDED = UNSUPPORTED + UNSTABLE  # so that nothing makes up for a needless change
_LEAST_SCALE = 0.6  # or a tiny change would win, however little the reasons back it
_RIVALS = 12  # the nearest feature sets, which others are checked for containing
_SHORTLIST = 24  # feature sets that compete to be an option


class Pool:
    """The candidates that obey the policy and that the model has confirmed, exactly as they are."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.rows: Matrix = np.empty((0, len(query.x)))
        self.outputs: Matrix = np.empty((0, len(query.output)))
        self.changed: Mask = np.empty(self.rows.shape, dtype=bool)
        self.telling: Mask = self.changed  # the changes that are more than tokens
        self.distance: Vector = np.empty(0)
        self.stability: Vector = np.empty(0)  # NaN until tested
        self.padded: list[int] = []  # candidates that proved to work without one of their changes
        self.methods: list[str] = []
        # The distance that has a price of 1: that of the nearest candidate, unless it is small.
        self.scale = self._least_scale = _LEAST_SCALE * float(query.limits.cost.min())
        self.support: Callable[[Mask], Vector] = lambda changed: np.ones(len(changed))
        self.rejected: list[Mask] = []  # sets of changes that a person turned down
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
        return self.offer(veiled(schema, self.query.x, rows, schema.held), method)

    def _add(self, rows: Matrix, outputs: Matrix, methods: list[str]) -> None:
        self.rows = np.concatenate([self.rows, rows])
        self.outputs = np.concatenate([self.outputs, outputs])
        self.changed = np.concatenate([self.changed, differs(self.query.x, rows)])
        distance, telling = self.sizes(rows)
        self.distance = np.concatenate([self.distance, distance])
        self.telling = np.concatenate([self.telling, telling])
        self.stability = np.concatenate([self.stability, np.full(len(rows), np.nan)])
        self.methods += methods
        self.scale = max(float(self.distance.min()), self._least_scale)

    def sizes(self, rows: Matrix) -> tuple[Vector, Mask]:
        """Each row's ``effort``, and which of its changes are more than tokens."""
        gaps = self.query.schema.gaps(self.query.x, rows)
        token = np.minimum(_TOKEN[0], _TOKEN[1] * gaps.max(axis=1, keepdims=True))
        return gaps @ self.query.limits.cost, gaps > token

    def heed(self, attribution: Vector) -> None:
        """From now on, changes that this attribution does not back cost more."""
        self.support = supporter(attribution, self.query.limits.free)

    def price(self, distance: Vector, telling: Mask, changed: Mask) -> Vector:
        """What a candidate asks of a person, and how far it strays from the reasons.

        A token earns no support, or advice would be padded with needless nudges to the top reason.
        """
        effort = distance / self.scale + PER_CHANGE * changed.sum(axis=1)
        price: Vector = (effort + UNSUPPORTED * (1 - self.support(telling))).round(9)
        return price

    def prices(self) -> Vector:
        """The price of every candidate, raised where a test showed it to be unstable or padded."""
        doubt = UNSTABLE * np.fmax(1 - self.stability, 0)
        padded = self._outdone()
        padded[self.padded] = True
        return self.price(self.distance, self.telling, self.changed) + doubt + _PADDED * padded

    def _outdone(self) -> Mask:
        """The candidates that go at least as far as a nearer one, and change more besides."""
        counts = self.changed.sum(axis=1)
        order = self.distance.argsort(kind="stable")
        order = order[(counts[order] < counts.max(initial=0)) & ~(self.stability[order] < 1)]
        if not len(order):
            return np.zeros(len(self), dtype=bool)
        rivals = order[firsts(self.changed[order])[:_RIVALS]]
        owners, columns = np.nonzero(self.changed[rivals])
        theirs, own = self.rows[rivals[owners], columns], self.rows[:, columns]
        beyond = (own - theirs) * (theirs - self.query.x[columns]) > 0
        covered = (own == theirs) | (beyond & ~self.query.schema.categorical[columns])
        whole = np.logical_and.reduceat(
            covered, owners.searchsorted(np.arange(len(rivals))), axis=1
        )
        outdone: Mask = (whole & (counts[:, None] > counts[rivals])).any(axis=1)
        return outdone

    def options(self, prices: Vector, count: int) -> Indices:
        """The cheapest candidate, then others that neither contain nor are part of one before."""
        order = np.argsort(prices, kind="stable")
        order = order[np.isfinite(prices[order])]
        if count == 1 or not len(order):
            return order[:1]
        listed = order[firsts(self.changed[order])[:_SHORTLIST]]
        changed = self.changed[listed].astype(float)
        shared, sizes = changed @ changed.T, changed.sum(axis=1)
        overlap = shared / (sizes + sizes[:, None] - shared)
        aversion = self.query.settings.diversity - 0.25  # below 0, options prefer to agree
        core = self.telling[listed].astype(float)  # a token does not make an option another
        nested = (shared == sizes) | (core @ core.T == core.sum(axis=1))
        extra = np.where(nested | nested.T, np.inf, aversion * overlap)
        chosen, left = [0], prices[listed] + extra[0]
        while len(chosen) < count and np.isfinite(left.min()):
            chosen.append(int(left.argmin()))
            left += extra[chosen[-1]]
        return listed[chosen]
