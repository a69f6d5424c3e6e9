"""Extremely randomised trees on the target alone: what is left when the source misleads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Matrix, to_dense
from lsss_dask.data.rows import Rows
from lsss_dask.models.bagging import draw_bags
from lsss_dask.models.transfer.learners.extra_trees import grow_extra_trees
from lsss_dask.models.transfer.training import Training
from lsss_dask.models.trees import CompiledTrees, Trees
from lsss_dask.seeding import derive_seed
from lsss_dask.tasks.likelihood import Likelihood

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
    """Append another model's margins as columns; twice, so that more splits try them."""
    margins = margins.astype(np.float32)
    return np.hstack([to_dense(X), margins, margins])


def grow_forest(
    rows: Rows, training: Training, n_trees: int, most_leaves: int
) -> tuple[Forest, Floats]:
    """The forest, and its out-of-bag margins. Bags are drawn by subject."""
    rng = np.random.default_rng(derive_seed(training.seed, "target forest"))
    subjects = rows.extra.get("subject", np.arange(len(rows)))
    bags = draw_bags(subjects, n_trees, rng)
    likelihood = training.likelihood
    n_tried = max(int(training.tuning.forest_columns * rows.X.shape[1]), 1)
    least_rows = max(2, len(rows) // min(most_leaves, 20_000 // likelihood.n_outputs))
    outputs = training.outputs(rows)
    trees = grow_extra_trees(rows.X, outputs, bags * rows.weights, n_tried, least_rows, rng)
    mean = likelihood.mean(training.level(rows))
    shifts = (trees.values - mean) * (1 - _SMOOTHING)
    forest = Forest(trees.with_values((mean + shifts) / n_trees), likelihood)

    unseen, leaves = bags.T == 0, forest._compiled.leaves(rows.X)
    counts = unseen.sum(axis=1)
    entries = np.ones(counts.sum()), leaves[unseen], np.r_[0, counts.cumsum()]
    totals = sp.csr_matrix(entries, (len(rows), len(shifts))) @ shifts
    return forest, likelihood.link(mean + totals / np.maximum(counts, 1)[:, None])
