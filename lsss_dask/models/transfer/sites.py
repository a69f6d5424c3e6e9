"""Trees that split on the site, rewritten so that one traversal serves any mixture of sites."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Ints, Matrix
from lsss_dask.models.trees import Trees


@dataclass(frozen=True)
class UnfoldedTrees:
    """Trees with no site column. A site's margin sums the leaves reached that apply to it."""

    trees: Trees
    applies: Bools  # leaves x sites
    output: Ints  # that each leaf adds to
    n_rounds: int

    @classmethod
    def of_one_site(cls, trees: Trees) -> "UnfoldedTrees":
        """Wrap boosted trees that have no column for the site."""
        n_outputs, applies = trees.values.shape[1], np.ones((trees.n_leaves, 1), bool)
        return cls(trees, applies, trees.leaf_tree % n_outputs, trees.n_trees // n_outputs)


def with_site_column(X: Matrix, sites: Ints) -> Matrix:
    column = sites.astype(X.dtype)[:, None]
    return sp.hstack([X, column], format="csr") if sp.issparse(X) else np.hstack([X, column])


def unfold(trees: Trees, n_sites: int) -> UnfoldedTrees:
    """Remove the splits on the last column, which holds the site, for the first `n_sites`.

    Such a split gives way to one of its branches. The other becomes a tree of its own, below a
    copy of the splits that led to it, whose other sides are leaves that apply to no site.
    """
    site_column, n_outputs = trees.n_features - 1, trees.values.shape[1]
    left, right, feature = trees.left.tolist(), trees.right.tolist(), trees.feature.tolist()
    goes_left = np.pad(trees.categories[:, :n_sites], [(0, 0), (0, n_sites)])[:, :n_sites]
    nowhere, a_leaf = np.zeros(n_sites, bool), int(trees.leaf_nodes[0])
    origin: list[int] = []
    children: list[list[int]] = []
    applies: list[Bools] = []

    def copy(node: int, sites: Bools) -> int:
        origin.append(node)
        children.append([-1, -1])
        if left[node] < 0:
            applies.append(sites)
        return len(origin) - 1

    def grow(node: int, sites: Bools, path: tuple[tuple[int, int], ...], n_copied: int) -> int:
        if n_copied < len(path):
            split, side = path[n_copied]
            new = copy(split, sites)
            children[new][side] = grow(node, sites, path, n_copied + 1)
            children[new][1 - side] = copy(a_leaf, nowhere)
            return new
        if feature[node] == site_column:
            chosen = goes_left[trees.category_set[node]]
            sides = [(left[node], sites & chosen), (right[node], sites & ~chosen)]
            kept, *others = [side for side in sides if side[1].any()]
            waiting.extend((*other, path) for other in others)
            return grow(*kept, path, n_copied)
        new = copy(node, sites)
        if left[node] >= 0:
            for side, child in enumerate((left[node], right[node])):
                children[new][side] = grow(child, sites, (*path, (node, side)), n_copied + 1)
        return new

    waiting: list[tuple[int, Bools, tuple[tuple[int, int], ...]]]
    waiting = [(root, ~nowhere, ()) for root in trees.roots.tolist()]
    roots = [grow(*start, 0) for start in waiting]  # `grow` appends to `waiting` meanwhile
    nodes, links = np.array(origin), np.array(children)
    leaves = np.searchsorted(trees.leaf_nodes, nodes[links[:, 0] < 0])
    copied = ("feature", "threshold", "missing_right", "category_set", "gain")
    # Each branch weighs what it did in the original tree, whatever now stands in its place.
    weight, splits = trees.weight[nodes], links[:, 0] >= 0
    for side, originals in enumerate((trees.left, trees.right)):
        weight[links[splits, side]] = trees.weight[originals[nodes[splits]]]
    unfolded = replace(
        trees,
        n_features=site_column,
        roots=np.array(roots),
        left=links[:, 0].copy(),
        right=links[:, 1].copy(),
        weight=weight,
        values=trees.values[leaves],
        **{name: getattr(trees, name)[nodes] for name in copied},
    )
    output = trees.leaf_tree[leaves] % n_outputs
    return UnfoldedTrees(unfolded, np.array(applies), output, trees.n_trees // n_outputs)
