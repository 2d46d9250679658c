"""Finds the leaves of many small trees at once, by AND-ing one line of bits for each input.

Each tree has a bit per leaf, left to right. A test that sends a row right clears the leaves on
its left, so the lowest bit that survives all tests is the row's leaf. The tests on one input are
folded into a table in advance: a line per category, or per gap between thresholds.

Lines are joined four at a time, and the joins again, until one is left. From one row to the next,
only the joins above the inputs that changed are made again.
"""

from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.models.fast.kinds import Unsupported
from cbr_xai.models.fast.tree_kernels import score_bitmasks
from cbr_xai.models.fast.trees import Trees

_MOST_LEAVES = 512
_TABLE_BYTES = 48_000_000


class Bitmasks:
    """Trees as tables of surviving leaves."""

    def __init__(self, trees: Trees) -> None:
        count = len(trees.roots)
        if len(trees.worth) > _MOST_LEAVES * count:
            raise Unsupported
        tree, first, on_left, first_leaf, order = _leaf_ranges(trees)
        most = int(np.diff([*first_leaf, len(order)]).max())
        word: Any = np.dtype(np.uint32 if most <= 32 else np.uint64)
        words = -(-most // (8 * word.itemsize))
        edges = [
            np.empty(0) if category else np.union1d(trees.threshold[tests], [np.inf])
            for tests, category in zip(trees.tests_of, trees.inputs.category, strict=True)
        ]
        heights = np.where(trees.inputs.category, trees.levels, [len(own) + 1 for own in edges])
        lines = np.cumsum([1, *heights])  # line 0 clears nothing
        if most > _MOST_LEAVES or lines[-1] * count * words * word.itemsize > _TABLE_BYTES:
            raise Unsupported

        below = np.tri(most + 1, words * 8 * word.itemsize, -1, dtype=bool)
        below = np.packbits(below, axis=1, bitorder="little").view(word)
        survivors = ~(below[first + on_left] ^ below[first])
        table = np.full((lines[-1], count, words), ~word.type(0))

        def clear(line: Indices | int, tests: Indices) -> None:
            cells = (line * count + tree[tests])[:, None] * words + np.arange(words)
            np.bitwise_and.at(table.reshape(-1), cells.ravel(), survivors[tests].ravel())

        for n, tests in enumerate(trees.tests_of):
            if trees.inputs.category[n]:
                right = trees.answers[trees.base[tests, None] + np.arange(heights[n])]
                test, level = np.nonzero(right)
                clear(lines[n] + level, tests[test])
            else:
                tested = tests[trees.threshold[tests] < np.inf]
                clear(lines[n] + 2 + edges[n].searchsorted(trees.threshold[tested]), tested)
                for line in range(lines[n] + 2, lines[n + 1]):
                    table[line] &= table[line - 1]
                clear(lines[n], tests[trees.answers[trees.base[tests]] == 1])

        self._trees, self._word, self._length = trees, word, count * words
        # Join j, past the bottom ones, takes the four joins from 4 × (j − bottom) on.
        self._bottom = -(-len(edges) // 4)
        self._joins = self._bottom + -(-(self._bottom - 1) // 3)
        starts = np.cumsum([0, *map(len, edges)])
        tables = table, self._length, lines, np.concatenate(edges), starts, len(edges)
        shape = self._bottom, self._joins, first_leaf.astype(np.int32), count, words
        self._score = score_bitmasks.bound(trees.worth[order], *trees.sums[1:], *tables, *shape)

    def margins(self, values: Matrix) -> Matrix:
        """The sums of the leaves that rows reach, from their inputs."""
        trees = self._trees
        state = np.zeros(5 * self._bottom + self._joins + 1, np.intp)
        bits = np.empty((self._joins, self._length), self._word)
        leaves = np.empty((4, len(trees.roots)), np.int32)
        out = np.empty((len(values), len(trees.start)), trees.worth.dtype)
        self._score(values, len(values), state, bits, leaves, out)
        return out


def _leaf_ranges(trees: Trees) -> tuple[Indices, ...]:
    """Where each test and leaf stands when every tree's leaves are taken from left to right.

    Per test: its tree, its first leaf within that tree, and how many leaves lie on its left
    side. Then the place of each tree's first leaf, and the leaves in their new order.
    """
    left, right = trees.children.T
    nodes = len(left) + len(trees.worth)  # the leaves' negative references count from the end
    count, (tree, first) = np.ones(nodes, np.intp), np.full((2, nodes), -1)
    for layer in reversed(trees.layers):
        count[layer] = count[left[layer]] + count[right[layer]]
    tree[trees.roots], first[trees.roots] = np.arange(len(trees.roots)), 0
    for layer in trees.layers:
        tree[left[layer]] = tree[right[layer]] = tree[layer]
        first[left[layer]] = first[layer]
        first[right[layer]] = first[layer] + count[left[layer]]
    sizes = count[trees.roots]
    first_leaf, order = np.cumsum(sizes) - sizes, np.empty(sizes.sum(), np.intp)
    leaves = np.flatnonzero(tree[: len(left) - 1 : -1] >= 0)  # pruning can leave some unreachable
    order[first_leaf[tree[~leaves]] + first[~leaves]] = leaves
    on_left = np.where(tree[: len(left)] >= 0, count[left], 0)
    return tree[: len(left)].clip(0), first[: len(left)].clip(0), on_left, first_leaf, order
