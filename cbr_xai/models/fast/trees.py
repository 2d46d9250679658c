"""Every kind of tree ensemble in one form, with the preprocessing folded into its tests."""

import math
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Mask, Matrix, Vector
from cbr_xai.kernels import Kernel
from cbr_xai.models.fast.backgrounds import Backgrounds
from cbr_xai.models.fast.encoder import Encoder
from cbr_xai.models.fast.inputs import Inputs
from cbr_xai.models.fast.kinds import Unsupported
from cbr_xai.models.fast.operations import Column, Operation
from cbr_xai.models.fast.shapley_kernels import tree_shapley

_WORD = 63  # background rows that go down a tree together


@dataclass
class Ensemble:
    """Trees as their library has them, end to end, with tests on the estimator's columns.

    A row goes left if its value is at most the threshold or, at a node with a set, in the set.
    """

    roots: Indices  # per tree; a reference is a test's number, or ~n for leaf n
    group: Indices  # per tree: the run of margins that it adds to, as boosting has one per class
    children: Indices  # (tests, 2) references
    column: Indices
    threshold: Vector
    missing_left: Mask
    worth: Any  # (leaves, margins in a run), in the precision in which the library adds
    start: Any  # each margin before the first tree
    # What the library does to every column before it compares, with a constant or one a column.
    reading: list[tuple[Operation, Any]] = field(default_factory=list)
    # Where a test's set begins in ``bits`` and how many words it has, shape (tests, 2).
    sets: Indices | None = None
    bits: Any = field(default_factory=lambda: np.zeros(0, np.uint32))

    def goes_right(self, tests: Indices, seen: Matrix) -> Mask:
        """The side taken at each test for each of its own values, shape (tests, values)."""
        right = seen > self.threshold[tests, None]
        if self.sets is not None and (words := self.sets[tests, 1:]).any():
            code = np.clip(np.nan_to_num(seen), -1, 2**30).astype(np.intp)
            listed = (code >= 0) & (code >> 5 < words)
            word = self.bits[np.where(listed, self.sets[tests, :1] + (code >> 5), 0)]
            right = np.where(words > 0, ~listed | (word >> (code & 31) & 1 == 0), right)
        return np.where(np.isnan(seen), ~self.missing_left[tests, None], right)


def from_nodes(sizes: Any, left: Any, right: Any, worth: Any, **tests: Any) -> dict[str, Any]:
    """Fields of an ensemble, from arrays over all nodes. A leaf has a negative left child."""
    starts, leaf = np.cumsum(sizes) - sizes, left < 0
    leaves_so_far, inner = np.cumsum(leaf, dtype=np.int32), np.flatnonzero(~leaf)
    reference = np.where(leaf, -leaves_so_far, np.arange(len(leaf), dtype=np.int32) - leaves_so_far)
    offset = np.repeat(starts, sizes)[inner]
    children = np.column_stack([reference[side[inner] + offset] for side in (left, right)])
    fields = {"roots": reference[starts], "children": children}
    fields["worth"] = worth.reshape(len(leaf), -1).compress(leaf, axis=0)
    return fields | {name: values[inner] for name, values in tests.items()}


def grouped(keys: Indices, count: int) -> list[Indices]:
    """For each key below ``count``, the places that hold it."""
    order = np.argsort(keys.astype(np.min_scalar_type(count)), kind="stable")
    return list(np.split(order, np.cumsum(np.bincount(keys, minlength=count))[:-1]))


class Trees:
    """An ensemble whose tests read the inputs directly.

    A row goes right if its input is above the threshold, or if ``answers[base + level]`` is 1.
    A number's level is 0 if it is missing, else 1. A category has an infinite threshold.
    """

    def __init__(self, ensemble: Ensemble, encoder: Encoder) -> None:
        order = np.argsort(ensemble.group, kind="stable")
        self.roots, self.children = ensemble.roots[order].astype(np.int32), ensemble.children
        self.worth, self.start = ensemble.worth, ensemble.start.astype(ensemble.worth.dtype)
        self.size = self.worth.shape[1]
        self.groups = len(self.start) // self.size
        self.runs = np.searchsorted(ensemble.group[order], np.arange(self.groups + 1))

        encoder = encoder.then(ensemble.reading)
        owner = encoder.owners[ensemble.column]
        used = np.flatnonzero(np.bincount(owner, minlength=1))
        if not len(used):
            raise Unsupported
        self.inputs = Inputs([encoder.inputs[n] for n in used], encoder.features)
        self.input = used.searchsorted(np.arange(used[-1] + 1))[owner]
        self.tests_of = grouped(self.input, len(used))
        self.threshold = np.where(self.inputs.category[self.input], np.inf, ensemble.threshold)
        self.base = np.where(ensemble.missing_left, 1, 0)
        self.levels = np.full(len(used), 2)
        answers, length = [np.array([True, False, False])], 3
        for n, tests in enumerate(self.tests_of):
            if self.inputs.category[n]:
                places, table = encoder.tables[self.inputs.features[n]]
                first, copies = _distinct(ensemble, tests, bool(np.isnan(table).any()))
                seen = table.T[places.searchsorted(ensemble.column[tests[first]])]
                answers.append(ensemble.goes_right(tests[first], seen).ravel())
                self.base[tests], self.levels[n] = length + copies * len(table), len(table)
                length += len(answers[-1])
            elif ensemble.sets is not None and ensemble.sets[tests, 1].any():
                raise Unsupported  # the model takes a number for a category
        self.answers = np.concatenate(answers).view(np.uint8)
        self._backgrounds = Backgrounds[Indices]()

    @property
    def sums(self) -> tuple[Any, ...]:
        """The arguments with which a kernel adds up leaves."""
        return self.worth, self.start, self.runs, self.groups, self.size

    def splits(self, count: int) -> list[tuple[Column, Vector]]:
        """For each number that is tested, a sample of its thresholds."""
        random = np.random.default_rng(0)
        pairs = zip(self.inputs.columns, self.tests_of, strict=True)
        return [
            (column, self.threshold[tests[random.integers(len(tests), size=count)]])
            for column, tests in pairs
            if column.steps is not None
        ]

    @cached_property
    def _attribute(self) -> Kernel[..., None]:
        """The kernel reads each test as 24 bytes: its threshold, input, base and two children."""
        tests = np.empty((len(self.input), 6), np.int32)
        tests.view(float)[:, 0], tests[:, 2], tests[:, 3] = self.threshold, self.input, self.base
        tests[:, 4:] = self.children
        forest = tests, tests.view(float), self.answers, self.roots
        kinds = self.inputs.category.view(np.uint8), len(self.inputs)
        return tree_shapley.bound(self.worth, *self.sums[2:], *forest, *kinds)

    @cached_property
    def layers(self) -> list[Indices]:
        """The tests at each depth."""
        layers: list[Indices] = [self.roots[self.roots >= 0]]
        while len(layers[-1]):
            below = self.children[layers[-1]].ravel()
            layers.append(below[below >= 0])
        return layers[:-1]

    def shapley(self, x: Vector, background: Matrix, players: Indices, weights: Matrix) -> Vector:
        """Each player's Shapley values for the margins, summed with a weight per row and margin.

        ``x`` and ``background`` are inputs, and ``players`` has the player of each input.
        """
        count, side = int(players.max()) + 1, len(self.layers) + 1
        out, stack = np.zeros(count), np.empty(5 * side + 5, np.int64)
        failed, taken = np.zeros((2, count), np.int64)
        levels = np.empty((_WORD + 1, len(x)), np.int32)
        scratch = levels, stack, failed, taken, np.zeros(_WORD, np.int64), np.empty(_WORD)
        for first in range(0, len(background), _WORD):
            rows = np.vstack([background[first : first + _WORD], x])
            own = np.ascontiguousarray(weights[first : first + _WORD], float)
            rights = self._backgrounds.of(rows[:-1], lambda _: np.zeros(len(self.input), np.int64))
            given = rows, len(rows) - 1, rights, own, players, _shares(side), side
            self._attribute(*given, *scratch, out)
        return out


@cache
def _shares(side: int) -> Matrix:
    """(p−1)! q! / (p+q)! at [p, q], and 0 where p is 0."""
    places = range(side)
    return np.array([[p and 1 / (p * math.comb(p + q, q)) for q in places] for p in places], float)


def _distinct(ensemble: Ensemble, tests: Indices, gaps: bool) -> tuple[Indices, Indices]:
    """One of each kind among some tests, and which kind each test is."""
    thresholds = ensemble.threshold[tests]
    rank = np.unique(thresholds).searchsorted(thresholds)
    keys = (ensemble.column[tests].astype(np.int64) * (rank.max() + 1) + rank) * 2
    keys += ensemble.missing_left[tests] & gaps
    if ensemble.sets is not None:
        keys = np.where(ensemble.sets[tests, 1] > 0, ~tests, keys)
    kinds = np.unique(keys)
    copies, first = kinds.searchsorted(keys), np.empty(len(kinds), np.intp)
    first[copies] = np.arange(len(tests))
    return first, copies
