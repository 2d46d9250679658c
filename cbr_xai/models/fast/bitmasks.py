"""Finds the leaves of many small trees at once, by AND-ing one row of bits per feature.

Each tree has a bit per leaf, left to right. A test that sends a row right clears the leaves on
its left, so the lowest bit that survives all tests is the row's leaf. The tests on one feature
are folded into a table in advance: a line per category, or per gap between thresholds.
"""

from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.models.fast.encoder import Encoder
from cbr_xai.models.fast.kinds import Unsupported
from cbr_xai.models.fast.trees import Ensemble, Nodes

_MOST_LEAVES = 512
_MOST_BYTES_PER_TREE = 700  # read for one row; beyond this, descending the tree is quicker
_TABLE_BYTES = 32_000_000
_MERGED_BYTES = 400_000
_BLOCK_BYTES = 400_000  # rows are taken in blocks whose bits stay in the processor's cache


class Bitmasks:
    """An ensemble and the preprocessing before it, as tables of surviving leaves."""

    def __init__(self, ensemble: Ensemble, encoder: Encoder) -> None:
        self._ensemble, self._encoder = ensemble, encoder
        sizes = ensemble.sizes
        most = int(sizes.max() + 1) // 2
        if most > _MOST_LEAVES:
            raise Unsupported
        self._bits = next((bits for bits in (8, 16, 32) if most <= bits), 64)
        self._word = np.dtype(f"<u{self._bits // 8}")
        self._shape = (-(-most // self._bits), len(sizes))  # words per tree, trees
        self._line_bytes = self._shape[0] * self._shape[1] * self._word.itemsize
        self._seen_as: Any = np.float32 if ensemble.trees else np.float64

        nodes = ensemble.nodes()
        tree = np.repeat(np.arange(len(sizes)), sizes)
        first, on_left = _leaf_ranges(nodes, sizes)
        self._starts = np.arange(len(sizes)) * most
        self._values = np.zeros((len(ensemble.values), len(sizes) * most))
        self._values[:, (tree * most + first)[nodes.leaf]] = ensemble.values[:, nodes.leaf]
        below = np.tri(most + 1, self._shape[0] * self._bits, -1, dtype=bool)
        below = np.packbits(below, axis=1, bitorder="little").view(self._word)
        survivors = ~(below[first + on_left] ^ below[first])
        self._merge(self._tabulate(nodes, tree, survivors))
        per_tree = len(self._tables) * self._line_bytes / len(sizes)
        if ensemble.trees and per_tree > _MOST_BYTES_PER_TREE:
            raise Unsupported

    def _tabulate(self, nodes: Nodes, tree: Indices, survivors: Any) -> list[Any]:
        """One table for each number column, then one for each categorical feature."""
        column = np.where(nodes.leaf, -1, nodes.column)
        tests = [np.flatnonzero(column == place) for place in self._encoder.number_places]
        # NaN sorts after infinity, so the last line of a number's table is for missing values.
        self._edges = [np.union1d(nodes.threshold[own], [np.inf]) for own in tests]
        lines = [len(edges) + 1 for edges in self._edges]
        lines += [len(values) for _, values in self._encoder.tables]
        if sum(lines) * self._line_bytes > _TABLE_BYTES:
            raise Unsupported
        tables = [~np.zeros((count, *self._shape), self._word) for count in lines]

        def clear(table: Any, line: Any, node: Indices) -> None:
            np.bitwise_and.at(table.swapaxes(1, 2), (line, tree[node]), survivors[node])

        for table, own, edges in zip(tables, tests, self._edges, strict=False):
            clear(table, edges.searchsorted(nodes.threshold[own]) + 1, own)
            np.bitwise_and.accumulate(table, axis=0, out=table)
            table[-1] = table[0]
            clear(table, -1, own[~nodes.missing_left[own]])
        for table, (places, values) in zip(tables[len(tests) :], self._encoder.tables, strict=True):
            own = np.flatnonzero(np.isin(column, places))
            seen = values.astype(self._seen_as)[:, places.searchsorted(column[own])]
            right = np.where(np.isnan(seen), ~nodes.missing_left[own], seen > nodes.threshold[own])
            line, test = np.nonzero(right)
            clear(table, line, own[test])
        return tables

    def _merge(self, tables: list[Any]) -> None:
        """Join short tables into one with a line per combination, which saves a pass over bits."""
        self._tables: list[Any] = []
        self._strides = np.zeros((len(tables), len(tables)))  # from own lines to merged lines
        limit = min(_MERGED_BYTES, _TABLE_BYTES // len(tables))
        for n in sorted(range(len(tables)), key=lambda n: len(tables[n])):
            if self._tables and self._tables[-1].nbytes * len(tables[n]) <= limit:
                self._strides[len(self._tables) - 1, n] = len(self._tables[-1])
                self._tables[-1] = (tables[n][:, None] & self._tables[-1]).reshape(-1, *self._shape)
            else:
                self._strides[len(self._tables), n] = 1
                self._tables.append(tables[n])
        self._strides = self._strides[: len(self._tables)]

    def __call__(self, rows: Matrix) -> Matrix:
        """The model's outputs for coded rows."""
        numbers = self._encoder.numbers(rows).astype(self._seen_as, copy=False)
        bins = [edges.searchsorted(line) for edges, line in zip(self._edges, numbers, strict=True)]
        own = np.array([*bins, *self._encoder.levels(rows)], float)
        lines = (self._strides @ own).astype(np.intp)
        shared, varying = ~np.zeros(self._shape, self._word), []
        steady = (lines == lines[:, :1]).all(axis=1).tolist()
        for table, line, same in zip(self._tables, lines, steady, strict=True):
            if same:
                shared &= table[line[0]]
            else:
                varying.append((table, line))
        step = max(1, _BLOCK_BYTES // self._line_bytes)
        alive, spare = np.empty((2, min(step, len(rows)), *self._shape), self._word)
        outputs = []
        for start in range(0, len(rows), step):
            alive, spare = alive[: len(rows) - start], spare[: len(rows) - start]
            alive[:] = shared
            for table, line in varying:
                alive &= table.take(line[start : start + step], axis=0, out=spare, mode="wrap")
            outputs.append(self._ensemble.outputs(self._values, self._lowest(alive, spare)))
        return np.concatenate(outputs)

    def _lowest(self, alive: Any, spare: Any) -> Indices:
        """Where in ``_values`` each tree's lowest surviving leaf is. Overwrites its arguments."""
        np.subtract(alive, 1, out=spare)
        spare &= np.invert(alive, out=alive)
        zeros = np.bitwise_count(spare)  # trailing zeros of each word
        place = zeros[:, -1].astype(np.uint16)
        for word in range(self._shape[0] - 2, -1, -1):
            place *= zeros[:, word] == self._bits
            place += zeros[:, word]
        leaves: Indices = place + self._starts
        return leaves


def _leaf_ranges(nodes: Nodes, sizes: Indices) -> tuple[Indices, Indices]:
    """Per node: the number of its first leaf within its tree, and how many lie to its left side."""
    roots = np.cumsum(sizes) - sizes
    left, right = (child + np.repeat(roots, sizes) for child in (nodes.left, nodes.right))
    layers = [roots[~nodes.leaf[roots]]]
    while len(layers[-1]):
        children = np.concatenate([left[layers[-1]], right[layers[-1]]])
        layers.append(children[~nodes.leaf[children]])
    count = np.ones(len(left), np.intp)
    first, on_left = np.zeros((2, len(left)), np.intp)
    for layer in reversed(layers):
        on_left[layer] = count[left[layer]]
        count[layer] = on_left[layer] + count[right[layer]]
    for layer in layers:
        first[left[layer]] = first[layer]
        first[right[layer]] = first[layer] + on_left[layer]
    return first, on_left
