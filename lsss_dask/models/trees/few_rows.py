"""Sums for a handful of rows, which follow the trees as they are: a tile would be nearly empty."""

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.compiled import kernel
from lsss_dask.models.trees.batch import read_only
from lsss_dask.models.trees.ensemble import Trees

FEW_ROWS = 32

_FEATURE, _CATEGORY_SET, _MISSING_RIGHT, _LEFT, _RIGHT, _LEAF = range(6)


class FewRows:
    """A plain traversal. It adds in the order of the trees, so it equals the masks to the bit."""

    def __init__(self, trees: Trees) -> None:
        links = (trees.left, trees.right, np.cumsum(trees.left < 0) - 1)
        nodes = np.column_stack([trees.feature, trees.category_set, trees.missing_right, *links])
        self._arrays = (
            read_only(trees.roots, np.int32),
            read_only(nodes, np.int32),
            read_only(trees.threshold, np.float64),
            read_only(trees.categories, bool),
            read_only(trees.values, np.float64),
        )

    def sums(self, X: Floats) -> Floats:
        return _follow(np.array(X, np.float64, order="C"), *self._arrays)


@kernel
def _follow(
    X: Floats, roots: Ints, nodes: Ints, thresholds: Floats, categories: Bools, values: Floats
) -> Floats:
    sums = np.zeros((len(X), values.shape[1]))
    for root in roots:
        for row in range(len(X)):
            node = root
            while nodes[node, _LEFT] >= 0:
                value, codes = X[row, nodes[node, _FEATURE]], nodes[node, _CATEGORY_SET]
                if value != value:
                    goes_right = nodes[node, _MISSING_RIGHT] == 1
                elif codes < 0:
                    goes_right = value > thresholds[node]
                else:
                    is_code = -1 < value < categories.shape[1]
                    goes_right = not (is_code and categories[codes, int(value)])
                node = nodes[node, _LEFT + goes_right]
            for output in range(values.shape[1]):
                sums[row, output] += values[nodes[node, _LEAF], output]
    return sums
