"""Finds the leaves of trees that are too large for bitmasks.

scikit-learn takes one row down one tree at a time through nodes of 64 bytes, so in a large forest
it mostly waits for memory. Here a node is 8 bytes and all rows step down together, which lets the
processor fetch many nodes at once. Small forests, and rows with gaps, go scikit-learn's way.
"""

from typing import Any

import numpy as np

from cbr_xai.arrays import Indices, Matrix
from cbr_xai.models.fast.trees import Ensemble

_SPARE_BITS = 29  # a float64 has this many more than the float32 values it is compared with
_CACHED_NODES = 200_000  # up to here, scikit-learn's own descent is the quicker one
_PATHS_AT_ONCE = 32_000
_STEPS_PER_ROUND = 4  # after each round, the paths that have reached a leaf are set aside


class Descent:
    """Takes float32 rows to their leaves, without scikit-learn's input checks and workers."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        trees, sizes = ensemble.trees, ensemble.sizes
        self._roots = np.cumsum(sizes) - sizes
        self._column_bits = int(trees[0].n_features).bit_length()
        self._first_round = int(np.log2(sizes.mean()))  # few leaves lie higher than this
        self._nodes: Indices | None = None
        fits = self._column_bits + int(sizes.max()).bit_length() < _SPARE_BITS
        if fits and sizes.sum() > _CACHED_NODES and all(map(_is_depth_first, trees)):
            self._nodes = np.concatenate([self._pack(tree) for tree in trees])

    def _pack(self, tree: Any) -> Indices:
        """Each node as its threshold, with its column and its jump in the bits that cannot matter.

        Going left is one node on; going right adds the jump. A leaf always goes right, by −1.
        """
        right = tree.children_right
        leaf = right < 0
        nodes: Indices = np.where(leaf, -1e300, tree.threshold + 0.0).view(np.int64)
        nodes -= nodes < 0  # a negative threshold must stay above a float32 that equals it
        jump = right - np.arange(1, len(right) + 1)
        spare = (1 << _SPARE_BITS) - 1
        nodes &= ~spare
        nodes |= (
            np.where(leaf, -1 << self._column_bits, jump << self._column_bits | tree.feature)
            & spare
        )
        return nodes

    def __call__(self, matrix: Matrix) -> Matrix:
        """The model's outputs for preprocessed rows."""
        if self._nodes is None or np.isnan(matrix).any():
            leaves = np.array([tree.apply(matrix) for tree in self._ensemble.trees])
            leaves += self._roots[:, None]
        else:
            wide, step = matrix.astype(float), max(1, _PATHS_AT_ONCE // len(matrix))
            groups = (self._roots[n : n + step] for n in range(0, len(self._roots), step))
            leaves = np.concatenate([self._descend(self._nodes, roots, wide) for roots in groups])
        return self._ensemble.outputs(self._ensemble.values, np.ascontiguousarray(leaves.T))

    def _descend(self, nodes: Indices, roots: Indices, matrix: Matrix) -> Indices:
        """The leaves that the rows reach from some roots, shape (roots, n)."""
        at = np.repeat(roots, len(matrix))
        row_starts = np.tile(np.arange(0, matrix.size, matrix.shape[1]), len(roots))
        leaves, paths, steps = np.empty_like(at), np.arange(len(at)), self._first_round
        while len(at):
            for _ in range(steps):
                node = nodes.take(at)
                cells = node & ((1 << self._column_bits) - 1)
                cells += row_starts
                right = matrix.take(cells) > node.view(float)
                node <<= 64 - _SPARE_BITS
                node >>= 64 - _SPARE_BITS + self._column_bits  # the jump, with its sign
                node *= right
                at += node
                at += 1
            leaves[paths] = at
            moving = np.flatnonzero(node >= 0)
            at, row_starts, paths = at.take(moving), row_starts.take(moving), paths.take(moving)
            steps = _STEPS_PER_ROUND
        return leaves.reshape(len(roots), -1)


def _is_depth_first(tree: Any) -> bool:
    """Whether every left child follows its parent, which ``max_leaf_nodes`` does not give."""
    left = tree.children_left
    return bool(((left < 0) | (left == np.arange(1, len(left) + 1))).all())
