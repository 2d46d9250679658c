"""A query: one row and all that an explainer may know about it."""

import hashlib
import zlib
from collections.abc import Collection
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.errors import BudgetError
from cbr_xai.problem.players import Players
from cbr_xai.problem.problem import Problem
from cbr_xai.problem.settings import Settings
from cbr_xai.records import Cost, Instance, canonical

ROW_BUDGET = 5_000_000  # model rows that one explanation may spend through ``predict``


class Query:
    """Rows are coded: ``x`` has shape (d,), and ``schema.decode`` gives the user's own frame."""

    def __init__(
        self,
        problem: Problem,
        instance: Instance,
        output: Vector | None = None,
        desired: Any = None,
        settings: Settings | None = None,
        frozen: Collection[str] = (),
    ) -> None:
        self.problem, self.schema, self.instance = problem, problem.schema, instance
        self.settings = settings or problem.settings
        self.x: Vector = self.schema.encode([instance])[0]
        self.output: Vector = problem.wrapper(self.x[None])[0] if output is None else output
        self.goal = problem.decision.goal(self.output, desired)
        self.frozen = frozen
        self.limits = problem.rules.limits(self.x, frozen)
        self.population = problem.population(self.x)
        self.cost: Cost = {"model_calls": 1, "model_rows": 1}
        self.budget = ROW_BUDGET
        self.sample_scale = 1.0

    @cached_property
    def _seed(self) -> int:
        content = hashlib.sha256(canonical([self.problem.seed, self.instance]).encode()).digest()
        return int.from_bytes(content[:16])

    @cached_property
    def score(self) -> float:
        """The explained quantity for this row; see ``Goal.score``."""
        return float(self.goal.score(self.output))

    @property
    def background(self) -> Matrix:
        """The rows of the reference population."""
        return self.population.rows

    def rng(self, purpose: str) -> np.random.Generator:
        """Random numbers that depend only on the case base's seed, the row and the purpose."""
        return np.random.default_rng([self._seed, zlib.crc32(purpose.encode())])

    def afford(self, count: int) -> None:
        """Refuse to go past the budget of model rows."""
        if self.cost["model_rows"] + count > self.budget:
            raise BudgetError("it asked for more model rows than it is allowed.")

    def predict(self, rows: Matrix) -> Matrix:
        """The model's outputs, at once. Tasks yield their rows instead, and so share calls."""
        self.afford(len(rows))
        self.cost["model_calls"] += 1
        self.cost["model_rows"] += len(rows)
        return self.problem.wrapper(np.asarray(rows, dtype=float))

    @cached_property
    def distances(self) -> Vector:
        """From the row to each of ``problem.rows``, rounded so that a tie is one."""
        return self.schema.distance(self.x, self.problem.rows).round(12)

    @cached_property
    def wanted(self) -> Mask:
        """Which of ``problem.rows`` reach the goal."""
        return self.goal.reached(self.problem.outputs)

    def nearest(self, count: int, among: Mask | None = None) -> Indices:
        """Where in ``problem.rows`` the nearest rows stand, nearest first."""
        places = np.arange(len(self.distances)) if among is None else np.flatnonzero(among)
        distances = self.distances[places]
        if count < len(places):
            near = distances <= np.partition(distances, count - 1)[count - 1]
            places, distances = places[near], distances[near]
        return places[np.argsort(distances, kind="stable")[:count]]

    def unlike(self, count: int) -> Indices:
        """The nearest rows that reach the goal."""
        return self.nearest(count, self.wanted)

    @cached_property
    def players(self) -> Players:
        """What the explainers give values to: every field, until ``among`` narrows them."""
        if self.problem.rules.structure.fields.groups:
            return self.players_among()
        return self.problem.keep("players", self.players_among)

    def players_among(self, chosen: Mask | None = None, effects: Vector | None = None) -> Players:
        """Some of the row's fields as players; see ``Players.among``."""
        fields = self.problem.rules.structure.fields
        return Players.among(fields.of, self.x == fields.on, chosen, effects)

    def among(self, players: Players, sample_scale: float) -> "Query":
        """The same question for the explainers, with fewer players or smaller samples."""
        narrowed = copy(self)
        narrowed.players, narrowed.sample_scale = players, sample_scale
        return narrowed

    def size(self, usual: int, least: int) -> int:
        """A sample's size: ``usual``, or less under a budget of model rows."""
        return max(least, round(usual * self.sample_scale))

    def at(self, row: Vector, output: Vector) -> "Query":
        """The same question about a nearby row: same goal, same reference, same cost account."""
        moved = copy(self)
        moved.x, moved.output = row, output
        moved.instance = self.instance | self.schema.changes(self.x, row)
        moved._seed = self._seed + 1 + zlib.crc32(canonical(moved.instance).encode())
        for stale in ("distances", "score"):
            vars(moved).pop(stale, None)
        return moved

    def unruled(self) -> "Query":
        """The same question with no policy, nothing frozen, and the default generators."""
        free, rules = copy(self), self.problem.rules
        free.frozen, free.limits = (), rules.limits(self.x, without=rules.names)
        free.settings = replace(self.settings, generators=())
        return free
