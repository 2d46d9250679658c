"""The pool: candidates that obey the policy and that the model has confirmed, with their scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.models.tasks import Task
from cbr_xai.search.objective import Objective, Scores
from cbr_xai.search.parameters import SEARCH
from cbr_xai.search.shortlist import leaders, unlike
from cbr_xai.tables.distance import differs

Methods = str | NDArray[Any]  # one generator's name, or an array of objects with one for each row


class Pool:
    """``rejected`` are the sets of changes that a person turned down."""

    def __init__(self, objective: Objective, rejected: Sequence[Mask] = ()) -> None:
        self.objective, self.query, self.rejected = objective, objective.query, rejected
        query = self.query
        self.rows: Matrix = np.empty((0, len(query.x)))
        self.outputs: Matrix = np.empty((0, len(query.output)))
        self.methods = np.empty(0, dtype=object)
        self.scores = Scores()
        self.stability: dict[float, float] = {}  # by the identity of the candidates tested
        self._penalties: dict[float, float] = {}
        # The candidate that fell least short of the goal, to search on from.
        self.closest: tuple[Vector, Vector] = query.x, query.output
        self._shortfall = float(query.goal.margin(query.output[None])[0])

    def __len__(self) -> int:
        return len(self.rows)

    def offer(self, rows: Matrix, method: Methods) -> Task[Matrix]:
        """Ask the model about rows that obey the policy, and keep the valid. Gives the outputs."""
        outputs = (yield rows) if len(rows) else self.outputs[:0]
        self.add(rows, outputs, method)
        return outputs

    def add(self, rows: Matrix, outputs: Matrix, method: Methods) -> None:
        """The same for rows whose outputs are known."""
        if not len(rows):
            return
        leads = self.query.goal.margin(outputs)
        wanted = leads > 0
        for changed in self.rejected:
            wanted &= ~differs(self.query.x, rows)[:, changed].all(axis=1)
        if len(valid := wanted.nonzero()[0]):
            rows, outputs = rows.take(valid, axis=0), outputs.take(valid, axis=0)
            self.rows = np.concatenate([self.rows, rows])
            self.outputs = np.concatenate([self.outputs, outputs])
            tables = self.scores.table, self.objective.scores(rows, outputs).table
            self.scores = Scores(np.concatenate(tables, axis=1))
            names = named(method, len(valid)) if isinstance(method, str) else method[valid]
            self.methods = np.concatenate([self.methods, names])
        elif 0 >= leads.max() > self._shortfall:
            best = leads.argmax()
            self.closest, self._shortfall = (rows[best], outputs[best]), leads[best]

    def rescored(self, objective: Objective) -> "Pool":
        """The same candidates under an objective with other bases."""
        pool = Pool(objective, self.rejected)
        pool.add(self.rows, self.outputs, self.methods)
        pool.add(self.closest[0][None], self.closest[1][None], "")
        return pool

    def note_tests(self, candidates: Indices, stability: Vector, needless: Mask) -> None:
        """Take in how stable some candidates proved, and which of them had a needless change."""
        penalties = SEARCH.unstable * (1 - stability) + SEARCH.needless * needless
        identities = self.scores.identity[candidates].tolist()
        self.stability.update(zip(identities, stability.tolist(), strict=True))
        self._penalties.update(p for p in zip(identities, penalties.tolist(), strict=True) if p[1])

    def values(self) -> Vector:
        """Each candidate's objective, raised where it failed a test."""
        values = self.scores.value
        for identity, penalty in self._penalties.items():
            values = values + penalty * (self.scores.identity == identity)
        return values

    def leaders(self, values: Vector, count: int) -> Indices:
        """The best candidate of each set of fields, best first."""
        return leaders(values, self.scores.fields, count)

    def options(self, values: Vector, count: int) -> Indices:
        """The best candidate, then others that neither contain nor are part of one before."""
        listed = self.leaders(values, SEARCH.shortlist if count > 1 else 1)
        aversion = 2 * self.query.settings.diversity - 0.5  # below 0, options prefer to agree
        rows = self.rows.take(listed, axis=0)
        return listed[unlike(self.objective.effort, rows, values[listed], count, aversion)]


def named(method: str, count: int) -> NDArray[Any]:
    """One generator's name for each of some rows."""
    return np.array([method], dtype=object).repeat(count)
