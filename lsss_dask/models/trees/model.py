"""A fitted forest, ready to score rows by the quicker of two methods."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.models.trees.batch import BATCH_VALUES, Batch
from lsss_dask.models.trees.libraries.forests import is_plain_forest
from lsss_dask.models.trees.nodes import Nodes, flatten
from lsss_dask.models.trees.program import compile_program
from lsss_dask.models.trees.tables import TILE
from lsss_dask.models.trees.tiles import run_program
from lsss_dask.models.trees.walk import compile_walk, run_walk

STEPS_PER_VISIT = 220  # measured: this many steps cost a row as much as walking past one node
STEPS_PER_IMPURE_LEAF = 4  # for finding out which leaf it is


def is_compilable(model: object) -> bool:
    """Whether `CompiledForest` gives this model's scores, now or once it is fitted."""
    return is_plain_forest(model) and hasattr(model, "predict_proba")


class CompiledForest:
    """A fitted forest as plain arrays, which threads may share."""

    def __init__(self, model: Any) -> None:
        self.n_features: int = model.n_features_in_
        self.n_classes: int = model.n_classes_
        self.n_trees = len(model.estimators_)
        self._fill_in = _quicker_method(flatten([tree.tree_ for tree in model.estimators_]))

    @staticmethod
    def pack(tree_sets: Bools) -> Ints:
        """A sets x trees table of membership, as the bits that `scores` takes."""
        padded = np.pad(tree_sets, [(0, 0), (0, -tree_sets.shape[1] % 64)])
        return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.int64)

    def scores(
        self, X: Matrix, codes: Ints, tree_sets: Ints | None = None, chosen: Ints | None = None
    ) -> tuple[Floats, Floats | None]:
        """`1 - predict_proba(X)[row, codes[row]]`, and the same by the trees `tree_sets[chosen]`.

        The code `n_classes` stands for a class that the forest lacks, and scores 1.
        A row's scores do not depend on the rows that come with it, to the bit.
        """
        if tree_sets is None or chosen is None:
            every_tree = self.pack(np.ones((1, self.n_trees), bool))
            return self.scores(X, codes, every_tree, np.zeros(len(codes), np.intp))[0], None
        self._check(X, codes, tree_sets, chosen)
        scores, matched = np.empty(len(codes)), np.empty(len(codes))

        def batch(rows: slice) -> tuple[Matrix, Batch]:
            sets = tree_sets.take(chosen[rows], axis=0)
            return X[rows], Batch(codes[rows].astype(np.uint32), sets, scores[rows], matched[rows])

        self._fill_in(map(batch, _batch_rows(X)))
        return scores, matched

    def _check(self, X: Matrix, codes: Ints, tree_sets: Ints, chosen: Ints) -> None:
        """The kernels check no bounds, so a caller's mistake has to stop here."""
        if X.shape != (len(codes), self.n_features) or len(chosen) != len(codes):
            raise ValueError(f"expected {len(codes)} rows of {self.n_features} features")
        if len(codes) and not 0 <= codes.min() <= codes.max() <= self.n_classes:
            raise ValueError(f"codes must be between 0 and {self.n_classes}")
        if tree_sets.shape[1] != -(-self.n_trees // 64):
            raise ValueError(f"tree_sets must be packed from {self.n_trees} trees")


def _quicker_method(nodes: Nodes) -> Callable[[Iterable[tuple[Matrix, Batch]]], None]:
    """Masks cost in proportion to the size of the trees, and a walk to their depth."""
    n_steps = len(nodes.feature) // 2 + STEPS_PER_IMPURE_LEAF * nodes.impure.sum()
    n_features = len(np.unique(nodes.feature))  # wide rows drive a walk out of the cache
    if n_steps < (STEPS_PER_VISIT + n_features) * nodes.visits:
        return partial(run_program, compile_program(nodes))
    return partial(run_walk, compile_walk(nodes))


def _batch_rows(X: Matrix) -> list[slice]:
    """Runs of whole tiles that hold about `BATCH_VALUES` stored values each."""
    n_rows = X.shape[0]
    size = TILE * max(1, BATCH_VALUES * n_rows // (TILE * max(X.size, n_rows, 1)))
    return [slice(start, start + size) for start in range(0, n_rows, size)]
