"""Trees with real leaf values, ready to run."""

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.compiled import kernel
from lsss_dask.models.trees.ensemble import Trees


class CompiledTrees:
    """Trees as plain arrays, which threads may share. No row's result depends on another row."""

    def __init__(self, trees: Trees) -> None:
        trees.check()
        self.trees = trees

    @staticmethod
    def pack(tree_sets: Bools) -> Ints:
        """A sets x trees table of membership, as the bits that `means` takes."""
        padded = np.pad(tree_sets, [(0, 0), (0, -tree_sets.shape[1] % 64)])
        return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.int64)

    def leaves(self, X: Matrix) -> Ints:
        """Rows x trees: the leaf that each row reaches, numbered through the ensemble."""
        t = self.trees
        if X.shape[1] != t.n_features:
            raise ValueError(f"expected rows of {t.n_features} features")
        X = np.array(X.toarray() if sp.issparse(X) else X, np.float64, order="C")
        nodes = np.empty((len(X), t.n_trees), np.int32)
        links = np.stack([t.left, t.right, t.feature, t.missing_right, t.category_set])
        _walk(X, t.roots, links, t.threshold, t.categories, nodes)
        return (np.cumsum(t.left < 0, dtype=np.int32) - 1)[nodes]

    def sums(self, X: Matrix) -> Floats:
        """Rows x outputs: the values of each row's leaves, added in the order of the trees."""
        sums = np.zeros((X.shape[0], self.trees.values.shape[1]))
        for first in range(0, len(sums), 8192):
            for leaves in self.leaves(X[first : first + 8192]).T:
                sums[first : first + 8192] += self.trees.values[leaves]
        return sums

    def means(self, X: Matrix, tree_sets: Ints, chosen: Ints) -> tuple[Floats, Floats]:
        """Rows x outputs twice: the mean over all trees, and over the trees `tree_sets[chosen]`."""
        total, part = np.zeros((2, X.shape[0], self.trees.values.shape[1]))
        sets = tree_sets[chosen]
        for tree, leaves in enumerate(self.leaves(X).T):
            total += self.trees.values[leaves]
            part += self.trees.values[leaves] * (sets[:, [tree >> 6]] >> (tree & 63) & 1)
        sizes = np.bitwise_count(sets.view(np.uint64)).sum(axis=1, keepdims=True)
        return total / self.trees.n_trees, part / sizes


@kernel
def _walk(X: Floats, roots: Ints, links: Ints, threshold: Floats, sets: Bools, out: Ints) -> None:
    for tree in range(len(roots)):
        for row in range(len(X)):
            node = roots[tree]
            while links[0, node] >= 0:
                value = X[row, links[2, node]]
                if value != value:
                    right = links[3, node] > 0
                elif links[4, node] >= 0:
                    right = not (-1 < value < sets.shape[1] and sets[links[4, node], int(value)])
                else:
                    right = value > threshold[node]
                node = links[int(right), node]
            out[row, tree] = node
