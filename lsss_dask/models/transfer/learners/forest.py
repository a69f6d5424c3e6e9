"""Extremely randomised trees on the target alone: what is left when the source misleads."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, logit

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.transfer.rows import Rows
from lsss_dask.models.trees import CompiledTrees, Trees, read_decision_trees
from lsss_dask.seeding import derive_seed

_LARGEST = float(np.finfo(np.float32).max) / 2
_SMOOTHING = 0.02  # of the way from the trees' votes to the classes' shares


@dataclass(frozen=True)
class Forest:
    trees: Trees  # whose sum is a margin, or for classes a probability
    logistic: bool

    def __call__(self, X: Matrix, guide: Floats | None = None) -> Floats:
        if guide is not None and self.is_guided(X):
            X = with_guide(X, guide)
        return self.margins_of(self._compiled.sums(X))

    def is_guided(self, X: Matrix) -> bool:
        return bool(self.trees.n_features > X.shape[1])

    def margins_of(self, sums: Floats) -> Floats:
        return logit(np.clip(sums, 1e-6, 1 - 1e-6)) if self.logistic else sums

    @cached_property
    def _compiled(self) -> CompiledTrees:
        return CompiledTrees(self.trees)


def with_guide(X: Matrix, margins: Floats) -> Floats:
    """Another model's margins as more columns; twice, so that more splits are offered them."""
    margins = margins.astype(np.float32)
    return np.hstack([X.toarray() if sp.issparse(X) else X, margins, margins])


def suits_forest(rows: Rows) -> bool:
    return not rows.is_wide and len(rows) >= 2 * rows.n_classes


def grow_forest(rows: Rows, n_trees: int, most_leaves: int, seed: int) -> tuple[Forest, Floats]:
    """The forest, and its out-of-bag margins. Bags are drawn by subject."""
    rng = np.random.default_rng(derive_seed(seed, "target forest"))
    subjects = np.arange(len(rows)) if rows.groups is None else rows.groups
    codes, subjects = np.unique(subjects, return_inverse=True)
    bags = rng.multinomial(len(codes), np.full(len(codes), 1 / len(codes)), n_trees)[:, subjects]
    trees = _grow(rows, bags, min(most_leaves, 20_000 // rows.n_outputs), rng)
    mean = expit(rows.level) if rows.n_classes else rows.level
    shifts = (trees.values - mean) * (1 - _SMOOTHING if rows.n_classes else 1)
    forest = Forest(trees.with_values((mean + shifts) / n_trees), rows.n_classes > 0)

    unseen, leaves = bags.T == 0, forest._compiled.leaves(rows.X)
    counts = unseen.sum(axis=1)
    entries = np.ones(counts.sum()), leaves[unseen], np.r_[0, counts.cumsum()]
    totals = sp.csr_matrix(entries, (len(rows), len(shifts))) @ shifts
    return forest, forest.margins_of(mean + totals / np.maximum(counts, 1)[:, None])


def _grow(rows: Rows, bags: Ints, most_leaves: int, rng: np.random.Generator) -> Trees:
    """A tree for each bag, whose leaves hold the mean of each output."""
    from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

    several = rows.n_outputs > 1
    level = 0 if rows.n_classes else rows.level
    X, y = _as_float32(rows.X), rows.y if several else (rows.y - level) / rows.spread
    tree = (ExtraTreeClassifier if several else ExtraTreeRegressor)(
        max_features=0.5 if rows.n_classes else 0.7,
        min_samples_leaf=max(2, len(rows) // most_leaves),
        random_state=np.random.RandomState(rng.integers(2**31)),
    )
    trees = read_decision_trees([copy(tree).fit(X, y, bag * rows.weights) for bag in bags])
    if not several:
        return trees.with_values(trees.values * rows.spread + level)
    shares = np.zeros((trees.n_leaves, rows.n_classes))
    shares[:, np.unique(rows.y)] = trees.values
    return trees.with_values(shares)


def _as_float32(X: Floats) -> Floats:
    return np.clip(X, -_LARGEST, _LARGEST).astype(np.float32)
