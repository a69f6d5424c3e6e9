"""Decision trees from any library, as one set of flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from lsss_dask.arrays import Bools, Floats, Ints

PROBE_ROWS, PROBE_VALUES = 256, 1 << 20


@dataclass(frozen=True)
class Trees:
    """An ensemble of decision trees as flat arrays, with one entry per node.

    Nodes come tree after tree, each tree's root first and children after their parent.
    A row goes right at a split if its value is NaN and `missing_right`. Otherwise it goes right
    if the value is above the threshold, exactly, or at a category split if the value's whole part
    is not in the set. Leaves are numbered through the ensemble, in the order of their nodes.
    """

    n_features: int
    roots: Ints  # one per tree
    left: Ints  # counted through the ensemble; -1 at a leaf
    right: Ints
    feature: Ints  # -1 at a leaf
    threshold: Floats  # float64
    missing_right: Bools
    category_set: Ints  # a row of `categories`; -1 at a leaf or a numeric split
    categories: Bools  # sets x codes: the codes that go left
    weight: Floats  # of the training rows that reached the node
    gain: Floats  # how much the split lowered the training loss; 0 at a leaf
    values: Floats  # leaves x outputs

    @property
    def n_trees(self) -> int:
        return len(self.roots)

    @property
    def n_leaves(self) -> int:
        return len(self.values)

    @property
    def leaf_nodes(self) -> Ints:
        return np.flatnonzero(self.left < 0)

    @property
    def node_tree(self) -> Ints:
        """The tree that each node is in."""
        return np.repeat(np.arange(self.n_trees), np.diff(self.roots, append=len(self.left)))

    @property
    def leaf_tree(self) -> Ints:
        return self.node_tree[self.left < 0]

    def with_values(self, *tables: Floats) -> "Trees":
        """The same splits over other leaf values. Several tables are put side by side."""
        return replace(self, values=np.column_stack(tables).astype(np.float64, copy=False))

    @staticmethod
    def join(parts: Sequence["Trees"]) -> "Trees":
        """The trees of all the parts, in order. They must have the same number of outputs."""

        def joined(name: str) -> Any:
            return np.concatenate([getattr(part, name) for part in parts])

        def renumbered(name: str, sizes: list[int]) -> Ints:
            indices, starts = joined(name), np.cumsum([0, *sizes[:-1]])
            shifts = np.repeat(starts, [len(getattr(part, name)) for part in parts])
            return np.where(indices < 0, -1, indices + shifts)

        n_nodes = [len(part.left) for part in parts]
        return Trees(
            n_features=max(part.n_features for part in parts),
            roots=renumbered("roots", n_nodes),
            left=renumbered("left", n_nodes),
            right=renumbered("right", n_nodes),
            feature=joined("feature"),
            threshold=joined("threshold"),
            missing_right=joined("missing_right"),
            category_set=renumbered("category_set", [len(part.categories) for part in parts]),
            categories=set_table([np.flatnonzero(s) for part in parts for s in part.categories]),
            weight=joined("weight"),
            gain=joined("gain"),
            values=joined("values"),
        )

    def check(self) -> None:
        """Raise ValueError unless the arrays describe trees, since kernels check no bounds."""
        n_nodes, splits = len(self.left), np.flatnonzero(self.left >= 0)
        per_node = (self.right, self.feature, self.threshold, self.missing_right, self.category_set)
        if not (
            all(array.shape == (n_nodes,) for array in per_node)
            and self.values.ndim == self.categories.ndim == 2
            and self.n_leaves == n_nodes - len(splits)
            and np.array_equal(self.roots[:1], [0])
            and (np.diff(self.roots, append=n_nodes) > 0).all()
            and self._is_linked(splits)
            and ((self.feature[splits] >= 0) & (self.feature[splits] < self.n_features)).all()
            and (self.category_set[splits] < len(self.categories)).all()
            and not np.isnan(self.threshold[splits][self.category_set[splits] < 0]).any()
        ):
            raise ValueError("these arrays do not describe decision trees")

    def _is_linked(self, splits: Ints) -> bool:
        """Whether every node but the roots has one parent, earlier in its own tree."""
        children, tree = np.stack([self.left[splits], self.right[splits]]), self.node_tree
        return bool(
            ((children > splits) & (children < len(tree))).all()
            and (tree[children] == tree[splits]).all()
            and (np.bincount(np.append(children, self.roots), minlength=len(tree)) == 1).all()
        )


def probe_rows(trees: Trees, dtype: DTypeLike) -> Floats:
    """Rows on which a misread split would show: at thresholds, just beside them, zero and NaN."""
    rng, largest = np.random.default_rng(0), 1e30  # libraries refuse values that overflow a sum
    n_rows = int(np.clip(PROBE_VALUES // max(trees.n_features, 1), 16, PROBE_ROWS))
    X = np.zeros((n_rows, trees.n_features), dtype)
    splits = np.flatnonzero(trees.left >= 0)
    splits = splits[np.argsort(trees.feature[splits], kind="stable")]
    features, starts, counts = np.unique(trees.feature[splits], True, return_counts=True)
    drawn = splits[starts + rng.integers(counts, size=(n_rows, len(counts)))]
    values = trees.threshold[drawn].clip(-largest, largest).astype(dtype)
    values = np.nextafter(
        values, rng.choice([-1, 0, 1], values.shape).astype(dtype) * largest + values
    )
    codes = rng.integers(-1, trees.categories.shape[1] + 1, size=values.shape)
    has_sets = np.isin(features, trees.feature[trees.category_set >= 0])
    X[:, features] = np.where(has_sets, codes, values)
    chance = rng.random(X.shape)
    X[chance < 0.05], X[chance > 0.95] = 0, np.nan
    return X


def set_table(sets: Sequence[Ints]) -> Bools:
    """Lists of codes as `Trees.categories`."""
    table = np.zeros((len(sets), max((int(s.max(initial=0)) + 1 for s in sets), default=0)), bool)
    for row, codes in zip(table, sets, strict=True):
        row[codes] = True
    return table


@np.errstate(over="ignore")
def round_down(thresholds: Floats, dtype: DTypeLike = np.float32) -> Floats:
    """Round thresholds down to `dtype`, which leaves the splits of such values unchanged."""
    nearest = thresholds.astype(dtype)
    np.nextafter(nearest, -np.inf, out=nearest, where=nearest > thresholds)
    return nearest


@np.errstate(over="ignore")
def before_rounding(thresholds: Floats) -> Floats:
    """Thresholds that split float64 values as the given ones split them once rounded to float32."""
    below = round_down(thresholds)
    above = np.nextafter(below, np.float32(np.inf))
    halfway = (below.astype(np.float64) + np.minimum(above, np.float64(2.0**128))) / 2
    rounds_up = halfway.astype(np.float32) > below
    return np.nextafter(halfway, -np.inf, out=halfway, where=rounds_up)
