"""Finds the leaves of trees that are too large for bitmasks, by taking rows down them.

Every test becomes one comparison. For that, each number is written out twice, with missing values
below and above all others, and each different test on a category becomes a column of 0 and 1.
"""

import numpy as np

from cbr_xai.arrays import Matrix
from cbr_xai.models.fast.tree_kernels import score_descent
from cbr_xai.models.fast.trees import Trees

_LANES = 8  # rows that the kernel takes down together
_CELLS, _MOST_ROWS = 60_000, 512  # of a block, which goes down one tree after another


class Descent:
    """A node is 16 bytes: its threshold, where its column begins, and its left child's place.

    The right child is next to the left. A leaf reads column 0 and leads back to itself.
    """

    def __init__(self, trees: Trees) -> None:
        category = trees.inputs.category[trees.input]
        keys = trees.base + 2 * np.where(category, len(trees.inputs), trees.input)
        used = np.bincount(keys) > 0
        column = np.cumsum(used)[keys]
        inputs, bases = np.zeros((2, used.sum() + 1), np.intp)
        inputs[column], bases[column] = trees.input, trees.base
        block = np.clip(_CELLS // len(inputs), _LANES, _MOST_ROWS) // _LANES * _LANES

        references = np.concatenate([trees.children.ravel(), trees.roots])
        leaf, tests = references < 0, references.clip(0)
        threshold = np.where(category, 0.5, trees.threshold.clip(max=np.finfo(float).max))
        nodes = np.empty((len(references), 4), np.int32)
        nodes.view(float)[:, 0] = np.where(leaf, np.inf, threshold[tests])
        nodes[:, 2] = np.where(leaf, 0, column[tests] * block)
        nodes[:, 3] = np.where(leaf, np.arange(len(leaf)), 2 * tests)
        self._trees, self._shape = trees, (len(inputs), block)
        kinds = trees.inputs.category.view(np.uint8), len(trees.inputs)
        columns = trees.answers, inputs, bases, *kinds, *self._shape
        forest = nodes, nodes.view(float), trees.children.size, len(trees.roots)
        worth = trees.worth[(~references).clip(0)]  # by node
        self._score = score_descent.bound(worth, *trees.sums[1:], *columns, *forest)

    def margins(self, values: Matrix) -> Matrix:
        """The sums of the leaves that rows reach, from their inputs."""
        trees = self._trees
        leaves = np.empty((len(trees.roots), self._shape[1]), np.int32)
        out = np.empty((len(values), len(trees.start)), trees.worth.dtype)
        self._score(values, len(values), np.empty(self._shape), leaves, out)
        return out
