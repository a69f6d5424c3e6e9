"""Extremely randomised trees on the target alone: what is left when the source misleads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.data.rows import Rows
from lsss_dask.models.bagging import bagged_trees, draw_bags
from lsss_dask.models.transfer.training import Training
from lsss_dask.models.trees import CompiledTrees, Trees, read_decision_trees
from lsss_dask.seeding import derive_seed
from lsss_dask.tasks.likelihood import Likelihood

_LARGEST = float(np.finfo(np.float32).max) / 2
_SMOOTHING = 0.02  # of the way from the trees' votes to the mean


@dataclass(frozen=True)
class Forest:
    trees: Trees  # whose sum is the expected output
    likelihood: Likelihood

    def __call__(self, X: Matrix, guide: Floats | None = None) -> Floats:
        if guide is not None and self.is_guided(X):
            X = with_guide(X, guide)
        return self.likelihood.link(self._compiled.sums(X))

    def is_guided(self, X: Matrix) -> bool:
        return bool(self.trees.n_features > X.shape[1])

    @cached_property
    def _compiled(self) -> CompiledTrees:
        return CompiledTrees(self.trees)


def with_guide(X: Matrix, margins: Floats) -> Floats:
    """Another model's margins as more columns; twice, so that more splits are offered them."""
    margins = margins.astype(np.float32)
    return np.hstack([X.toarray() if sp.issparse(X) else X, margins, margins])


def grow_forest(
    rows: Rows, training: Training, n_trees: int, most_leaves: int
) -> tuple[Forest, Floats]:
    """The forest, and its out-of-bag margins. Bags are drawn by subject."""
    rng = np.random.default_rng(derive_seed(training.seed, "target forest"))
    subjects = rows.extra.get("subject", np.arange(len(rows)))
    bags = draw_bags(subjects, n_trees, rng)
    likelihood = training.likelihood
    trees = _grow(rows, training, bags, min(most_leaves, 20_000 // likelihood.n_outputs), rng)
    mean = likelihood.mean(training.level(rows))
    shifts = (trees.values - mean) * (1 - _SMOOTHING)
    forest = Forest(trees.with_values((mean + shifts) / n_trees), likelihood)

    unseen, leaves = bags.T == 0, forest._compiled.leaves(rows.X)
    counts = unseen.sum(axis=1)
    entries = np.ones(counts.sum()), leaves[unseen], np.r_[0, counts.cumsum()]
    totals = sp.csr_matrix(entries, (len(rows), len(shifts))) @ shifts
    return forest, likelihood.link(mean + totals / np.maximum(counts, 1)[:, None])


def _grow(
    rows: Rows, training: Training, bags: Ints, most_leaves: int, rng: np.random.Generator
) -> Trees:
    """A tree for each bag, whose leaves hold the mean of each output."""
    from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

    outputs = training.outputs(rows)
    several, level, spread = outputs.shape[1] > 1, outputs.mean(), outputs.std() or 1
    X, y = _as_float32(rows.X), rows.y if several else (outputs[:, 0] - level) / spread
    tree = (ExtraTreeClassifier if several else ExtraTreeRegressor)(
        max_features=training.tuning.forest_columns,
        min_samples_leaf=max(2, len(rows) // most_leaves),
    )
    trees = read_decision_trees(bagged_trees(tree, X, y, bags * rows.weights, rng))
    if not several:
        return trees.with_values(trees.values * spread + level)
    shares = np.zeros((trees.n_leaves, outputs.shape[1]))
    shares[:, np.unique(rows.y)] = trees.values
    return trees.with_values(shares)


def _as_float32(X: Floats) -> Floats:
    return np.clip(X, -_LARGEST, _LARGEST).astype(np.float32)
