"""A fitted forest's trees as one set of flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Nodes:
    """One entry per node, tree after tree, with children after their parent.

    A row goes right if its value is above the threshold, or is NaN and `missing_goes_right`.
    """

    feature: Ints  # negative at a leaf
    threshold: Floats  # float32
    missing_goes_right: Bools
    children: Ints  # nodes x (left, right), counted from the tree's root; negative at a leaf
    outcome: Ints  # a leaf's row in `shares`; negative at a split
    shares: Floats  # class proportions: the pure outcomes in class order, then each impure leaf's
    bounds: Ints  # where each tree starts, and the last one stops
    visits: float  # the nodes that a training row passes in the whole forest, on average

    @property
    def n_classes(self) -> int:
        return int(self.shares.shape[1]) - 1  # the last column is for a class the forest lacks

    @property
    def impure(self) -> Bools:
        return self.outcome >= self.n_classes


def flatten(trees: Sequence[Any]) -> Nodes:
    """The nodes of scikit-learn's `tree_` objects."""

    def joined(name: str) -> Any:
        return np.concatenate([getattr(tree, name) for tree in trees])

    outcome, shares = _outcomes(trees)
    weights = (tree.weighted_n_node_samples for tree in trees)
    return Nodes(
        feature=joined("feature"),
        threshold=_round_down(joined("threshold")),
        missing_goes_right=joined("missing_go_to_left") == 0,
        children=np.column_stack([joined("children_left"), joined("children_right")]),
        outcome=outcome,
        shares=shares,
        bounds=np.cumsum([0, *(tree.node_count for tree in trees)]),
        visits=sum(weight.sum() / weight[0] for weight in weights),
    )


def _round_down(thresholds: Floats) -> Floats:
    """A float32 exceeds a float64 exactly when it exceeds the float32 at or just below it."""
    nearest = thresholds.astype(np.float32)
    return np.nextafter(nearest, np.float32(-np.inf), out=nearest, where=nearest > thresholds)


def _outcomes(trees: Sequence[Any]) -> tuple[Ints, Floats]:
    outcomes, shares = [], [np.eye(trees[0].max_n_classes)]
    n_shares = len(shares[0])
    for tree in trees:
        proportions, is_leaf = tree.value[:, 0], tree.children_left < 0
        outcome = np.full(tree.node_count, -1)
        pure, label = np.nonzero((proportions == 1) & is_leaf[:, None])
        outcome[pure] = label
        impure = np.flatnonzero(is_leaf & (outcome < 0))
        outcome[impure] = n_shares + np.arange(len(impure))
        n_shares += len(impure)
        outcomes.append(outcome)
        shares.append(proportions[impure])
    return np.concatenate(outcomes), np.pad(np.concatenate(shares), [(0, 0), (0, 1)])
