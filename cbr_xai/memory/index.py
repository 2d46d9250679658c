"""An exact index over every record. It is only a cache, and any process can rebuild it."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.memory.parameters import MEMORY
from cbr_xai.memory.space import ImageSpace, TableSpace
from cbr_xai.problem.problem import Problem
from cbr_xai.records import VERSION, Instance, Value
from cbr_xai.store.decisions import Decisions
from cbr_xai.store.entries import Snapshot
from cbr_xai.store.index import FlatIndex, grown

Space = TableSpace | ImageSpace
_SLACK = 1 - 1e-5  # what 32-bit sums may be off by


class Hit(NamedTuple):
    distance: float
    id: int
    outcome: int


class _Group:
    """The records of one outcome. FAISS finds candidates, and their true distances decide."""

    def __init__(self, space: Space, first: Matrix) -> None:
        self._space, self.size = space, 0
        self.keys = np.empty((0, 3), np.int64)  # record, outcome, unused
        self.rows: Matrix = np.empty((0, first.shape[1]), np.float32)
        self._flat = FlatIndex(space.vectors(first).shape[1], space.euclidean)

    def add(self, keys: Indices, rows: Matrix) -> None:
        size = self.size + len(keys)
        if size > len(self.keys):
            self.keys = grown(self.keys[: self.size], size, 3)
            self.rows = grown(self.rows[: self.size], size, rows.shape[1])
        self.keys[self.size : size], self.rows[self.size : size] = keys, rows
        self._flat.add(self._space.vectors(rows))
        self.size = size

    def nearest(self, row: Vector, count: int, allowed: Callable[[Indices], Mask]) -> list[Hit]:
        """Widen the shortlist until no row outside it can be among the nearest."""
        vector, width = self._space.vectors(row[None])[0], 2 * count + MEMORY.shortlist
        while width < self.size / 4:
            places, beyond = self._flat.search(vector, width)
            hits = self._ranked(row, places, count, allowed)
            if len(hits) == count and hits[-1].distance < beyond * _SLACK:
                return hits
            width *= 16
        return self._ranked(row, np.arange(self.size), count, allowed)

    def _ranked(
        self, row: Vector, places: Indices, count: int, allowed: Callable[[Indices], Mask]
    ) -> list[Hit]:
        places = places[allowed(self.keys[places, 0])]
        distances, keys = self._space.distances(row, self.rows[places]), self.keys[places]
        order = np.lexsort((-keys[:, 0], distances))[:count]
        return [Hit(float(distances[n]), *keys[n, :2].tolist()) for n in order]


class DecisionIndex:
    """It belongs to one problem between two erasures, as the ``Problem`` that keeps it does."""

    def __init__(self, decisions: Decisions, problem: Problem) -> None:
        self._decisions, self._decision = decisions, problem.decision
        gallery = getattr(problem, "gallery", None)
        self.space: Space = TableSpace(problem.schema) if gallery is None else ImageSpace(gallery)
        self._file = f"{problem.id}-decisions-{VERSION}.index"
        self._groups: dict[int, _Group] = {}
        self._newest = self._unsaved = self._state = 0
        self._lock = threading.Lock()

    def outcome(self, recorded: Value) -> int:
        """A label's position, or -1 for an unknown one. For a number, its side of the median."""
        labels = self._decision.labels
        if labels is not None:
            return labels.index(recorded) if recorded in labels else -1
        return int(recorded > self._decision.centre) if isinstance(recorded, float) else -1

    def nearest(
        self, now: Snapshot, instance: Instance, count: int, allowed: Callable[[Indices], Mask]
    ) -> list[Hit]:
        """The ``count`` nearest of each outcome, nearest first, and the newer of two as near."""
        row = self.space.rows([instance])[0]
        with self._lock:
            if self._state < now.state:
                self._catch_up(now)
            hits = [hit for g in self._groups.values() for hit in g.nearest(row, count, allowed)]
        return sorted(hits, key=lambda hit: (hit.distance, -hit.id))

    def _catch_up(self, now: Snapshot) -> None:
        if not self._newest and (saved := self._decisions.load_index(self._file)):
            self._add(saved.keys, saved.vectors)
        for page in self._decisions.rows(self._newest):
            keys = np.array([(number, self.outcome(said), 0) for number, said, _ in page])
            self._add(keys, self.space.rows([instance for _, _, instance in page]))
            self._unsaved += len(page)
        self._state, groups = now.state, self._groups.values()
        if self._unsaved >= max(MEMORY.worth_saving, sum(group.size for group in groups) // 50):
            keys = np.concatenate([group.keys[: group.size] for group in groups])
            rows = np.concatenate([group.rows[: group.size] for group in groups])
            self._decisions.save_index(self._file, now, keys, rows)
            self._unsaved = 0

    def _add(self, keys: Indices, rows: Matrix) -> None:
        """An interruption leaves the index empty, since half an addition would be wrong."""
        groups, newest = self._groups, int(keys[:, 0].max())
        self._groups, self._newest = {}, 0
        for outcome in np.unique(keys[:, 1]).tolist():
            if outcome not in groups:
                groups[outcome] = _Group(self.space, rows[:1])
            groups[outcome].add(keys[keys[:, 1] == outcome], rows[keys[:, 1] == outcome])
        self._groups, self._newest = groups, newest
