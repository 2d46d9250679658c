"""Scores CatBoost's symmetric trees.

If every test reads one column, they become ordinary trees. Otherwise each row starts from the leaf
numbers of the row before it, and only the bits that its changed inputs feed are worked out again.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix, Vector
from cbr_xai.models.fast.catboost_dump import Part, Split, Symmetric, first_hash
from cbr_xai.models.fast.encoder import Encoder
from cbr_xai.models.fast.kinds import Unsupported
from cbr_xai.models.fast.operations import Column, narrow
from cbr_xai.models.fast.tree_kernels import score_symmetric
from cbr_xai.models.fast.trees import Ensemble, Trees

_MOST_LEAVES = 500_000  # of all trees, when they are written out as ordinary ones


def compile_symmetric(model: Symmetric, encoder: Encoder) -> "Trees | Combinations":
    """``encoder`` gives the model's input, with hashes for its categories."""
    for part in {part for test in model.tests for part in test.parts}:
        if part.above is None and encoder.columns[part.column].steps is not None:
            raise Unsupported  # the model takes a number for a category
    # The library rounds numbers, but not hashes, to single precision.
    encoder = Encoder([c.then(narrow) for c in encoder.columns], encoder.tables, encoder.features)
    if len(model.worth) > _MOST_LEAVES or any(len(test.parts) > 1 for test in model.tests):
        return Combinations(model, encoder)
    return _as_trees(model, encoder)


def _words(part: Part, encoder: Encoder) -> Any:
    """A part's word for each level of its input. A number's own comparison is left to do."""
    column = encoder.columns[part.column]
    if column.steps is not None:
        return np.array([part.missing_above, False], np.uint64)
    places, table = encoder.tables[column.feature]
    values = table[:, places.searchsorted(part.column)]
    return part.words(values if part.above is None else values.astype(np.float32))


def _as_trees(model: Symmetric, encoder: Encoder) -> Trees:
    """Each test on a category becomes a column of its own, which holds 1 for going right."""
    columns, tests = list(encoder.columns), []
    sides: dict[int, list[tuple[int, Any]]] = defaultdict(list)
    for test in model.tests:
        (part,) = test.parts
        if (column := columns[part.column]).steps is not None:
            tests.append((part.column, part.above, not part.missing_above))
            continue
        words = _words(part, encoder)
        right = words if test.keys is None else test.of_hashes(first_hash(words))
        sides[column.feature].append((len(columns), right))
        tests.append((len(columns), 0.5, True))
        columns.append(column)
    tables = {
        feature: (np.array([n for n, _ in own]), np.array([right for _, right in own], float).T)
        for feature, own in sides.items()
    }
    roots, children, chosen, inner, leaves = [], [], [], 0, 0
    for tree in model.trees:  # node n's children are 2n + 1 and 2n + 2; the last level is the top
        count = 2 ** len(tree) - 1
        nodes = np.arange(2 * count + 1)
        references = np.where(nodes < count, inner + nodes, ~(leaves + nodes - count))
        roots.append(references[0])
        children.append(references[1:].reshape(-1, 2))
        chosen.append(np.repeat(np.array(tree[::-1], np.intp), 2 ** np.arange(len(tree))))
        inner, leaves = inner + count, leaves + count + 1
    order = np.concatenate(chosen)
    read, threshold, missing_left = (np.array(own)[order] for own in zip(*tests, strict=True))
    start = np.zeros(model.worth.shape[1])
    shape = np.array(roots), np.zeros(len(roots), int), np.concatenate(children)
    ensemble = Ensemble(*shape, read, threshold, missing_left, model.worth, start)
    return Trees(ensemble, Encoder(columns, tables, encoder.features))


def _starts(lists: Any) -> Indices:
    return np.cumsum([0, *map(len, lists)])


def _listed(lists: list[Any], dtype: Any = np.int32) -> tuple[Indices, Any]:
    """Where each list begins, and all their items."""
    return _starts(lists), np.concatenate(lists).astype(dtype)


class Combinations:
    """Inputs feed parts, parts feed combinations, and each combination sets some trees' bits."""

    def __init__(self, model: Symmetric, encoder: Encoder) -> None:
        self.inputs, self._margins = encoder.read, model.worth.shape[1]
        one = first_hash(np.ones(1, np.uint64))
        splits: dict[tuple[Part, ...], list[tuple[int, int, Split]]] = defaultdict(list)
        for number, tree in enumerate(model.trees):
            for bit, test in enumerate(model.tests[n] for n in tree):
                if test.keys is None:
                    test = Split(test.parts, one, np.array([True, False]))
                splits[test.parts].append((number, bit, test))
        distinct = dict.fromkeys(part for parts in splits for part in parts)
        parts = sorted(distinct, key=lambda part: encoder.owners[part.column])
        place = {part: n for n, part in enumerate(parts)}
        members = [[place[part] for part in own] for own in splits]
        uses: list[list[int]] = [[] for _ in parts]
        for combination, own in enumerate(members):
            for n in own:
                uses[n].append(combination)
        self._owners = encoder.owners[[part.column for part in parts]]
        above = np.array([part.above for part in parts], float)
        self._borders = np.where(self.inputs.category[self._owners], np.inf, above)
        flat = [split for own in splits.values() for split in own]
        trees, bits = np.array([split[:2] for split in flat], np.int32).T
        lookup, answers = _lookup([[test for *_, test in own] for own in splits.values()])
        self._sizes = len(parts), len(splits), len(flat), len(model.trees)
        self._score = score_symmetric.bound(
            *(model.worth, np.zeros(self._margins), np.array([0, len(model.trees)]), self._margins),
            *(self.inputs.category.view(np.uint8), len(self.inputs)),
            *(self._owners.searchsorted(np.arange(len(self.inputs) + 1)), self._borders),
            *_listed([_words(part, encoder) for part in parts], np.uint64),
            *(*_listed(uses), *_listed(members), *lookup),
            *(_starts(splits.values()), trees, bits, answers),
            np.cumsum([0, *(2 ** len(tree) for tree in model.trees)], dtype=np.int32),
            len(model.trees),
        )

    def margins(self, values: Matrix) -> Matrix:
        """The sums of the leaves that rows reach, from their inputs."""
        parts, combinations, splits, trees = self._sizes
        stale, queue = np.zeros((2, combinations + 1), np.int32)
        state = np.empty(parts, np.uint64), stale, queue, np.zeros(splits, np.uint8)
        leaves = np.zeros(trees, np.int32), np.empty((4, trees), np.int32)
        out = np.empty((len(values), self._margins))
        self._score(values, len(values), *state, *leaves, out)
        return out

    def splits(self, count: int) -> list[tuple[Column, Vector]]:
        """As ``Trees.splits``."""
        random = np.random.default_rng(0)
        return [
            (self.inputs.columns[n], random.choice(self._borders[self._owners == n], count))
            for n in np.unique(self._owners[self._borders < np.inf])
        ]


def _lookup(combinations: list[list[Split]]) -> tuple[tuple[Any, ...], Any]:
    """A hash table for each combination, from a hash to where its tests' answers begin.

    A hash's top bits choose its bucket. The answers for a hash that is in no table come first.
    """
    answers = [np.array([test.right[-1] for tests in combinations for test in tests])]
    shifts, sizes, keys, entries, length = [], [], [], [], len(answers[0])
    for tests in combinations:
        tables = list({id(test.keys): test.keys for test in tests}.values())
        own = tables[0] if len(tables) == 1 else np.unique(np.concatenate(tables))
        sides = [test.right[:-1] if test.keys is own else test.of_hashes(own) for test in tests]
        answers.append(np.array(sides).T.ravel())
        entries.append(length + len(tests) * np.arange(len(own)))
        length += len(answers[-1])
        bits = len(own).bit_length() + 1
        shifts.append(np.uint64(64 - bits))
        sizes.append(np.bincount((own >> shifts[-1]).astype(np.intp), minlength=1 << bits))
        keys.append(own)
    buckets = np.cumsum(np.concatenate([[0], *sizes]), dtype=np.int32)
    lookup = _starts(sizes), np.array(shifts), buckets, np.concatenate(keys)
    return (*lookup, np.concatenate(entries).astype(np.int32)), np.concatenate(answers).view("u1")
