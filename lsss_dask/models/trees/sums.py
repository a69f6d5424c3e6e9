"""Trees with real leaf values, ready to run."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.models.trees.batch import check_rows, check_sets, pack
from lsss_dask.models.trees.ensemble import Trees
from lsss_dask.models.trees.few_rows import FEW_ROWS, FewRows
from lsss_dask.models.trees.leaf_tables import Table, add_up, make_tables
from lsss_dask.models.trees.numbering import Numbering, blank_fields, number_leaves, read_fields
from lsss_dask.models.trees.program import Program, assemble, leaf_number_steps
from lsss_dask.models.trees.splits import count_category_steps, plan_splits
from lsss_dask.models.trees.tiles import run_program
from lsss_dask.models.trees.walk import Walk, compile_walk, is_quicker_to_walk, walk_words


class CompiledTrees:
    """Trees that threads may share. A row's results never depend on other rows, to the bit.

    Rows are dense in any order, or CSR. float32 is the quickest, and float64 is compared as such.
    """

    pack = staticmethod(pack)

    def __init__(self, trees: Trees) -> None:
        trees.check()
        self.trees = trees
        self._methods: dict[type, Program | Walk] = {}  # threads may both make one, harmlessly

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledTrees, (self.trees,)

    @cached_property
    def _numbering(self) -> Numbering:
        return number_leaves(self.trees, self.trees.left < 0)

    @cached_property
    def _leaf_at(self) -> Ints:
        return np.argsort(self._numbering.position[self.trees.leaf_nodes]).astype(np.int32)

    @cached_property
    def _tables(self) -> list[Table]:
        return make_tables(self.trees.values, self._leaf_at, self._numbering.fields)

    @cached_property
    def _few_rows(self) -> FewRows:
        return FewRows(self.trees)

    def leaves(self, X: Matrix) -> Ints:
        """Rows x trees: the leaf that each row reaches, numbered through the ensemble."""
        leaves = np.empty((X.shape[0], self.trees.n_trees), np.int32)
        for rows, words in self._words(X):
            positions = read_fields(words[:, : len(leaves[rows])], self._numbering.fields)
            leaves[rows] = self._leaf_at[positions].T
        return leaves

    def sums(self, X: Matrix) -> Floats:
        """Rows x outputs: the values of each row's leaves, added in the order of the trees."""
        if isinstance(X, np.ndarray) and len(X) <= FEW_ROWS:
            check_rows(X, len(X), self.trees.n_features)
            return self._few_rows.sums(X)
        sums = np.empty((X.shape[0], self.trees.values.shape[1]))
        for rows, words in self._words(X):
            add_up(self._tables, words, sums[rows])
        return sums

    def means(self, X: Matrix, tree_sets: Ints, chosen: Ints) -> tuple[Floats, Floats]:
        """Rows x outputs twice: the mean over all trees, and over the trees `tree_sets[chosen]`."""
        check_sets(tree_sets, chosen, X.shape[0], self.trees.n_trees)
        if len(chosen) < len(tree_sets):
            tree_sets, chosen = tree_sets[chosen], np.arange(len(chosen))
        sizes = np.bitwise_count(tree_sets.view(np.uint64)).sum(axis=1, keepdims=True)
        blanks = blank_fields(tree_sets, self._numbering.fields)
        whole, part = np.empty((2, X.shape[0], self.trees.values.shape[1]))
        for rows, words in self._words(X):
            add_up(self._tables, words, whole[rows])
            words[:, : len(part[rows])] |= blanks.take(chosen[rows], axis=1)
            add_up(self._tables, words, part[rows])
        return whole / self.trees.n_trees, part / sizes[chosen]

    def _words(self, X: Matrix) -> Iterator[tuple[slice, Ints]]:
        check_rows(X, X.shape[0], self.trees.n_features)
        dtype = np.float32 if np.can_cast(X.dtype, np.float32) else np.float64
        if dtype not in self._methods:
            self._methods[dtype] = self._compile(dtype)
        method = self._methods[dtype]
        if isinstance(method, Walk):
            return walk_words(method, self._numbering.fields, X)
        return run_program(method, X)

    def _compile(self, dtype: type) -> Program | Walk:
        trees, numbering = self.trees, self._numbering
        if is_quicker_to_walk(trees, trees.n_leaves + count_category_steps(trees)):
            return compile_walk(trees, numbering.before, dtype)
        splits = plan_splits(trees, dtype)
        return assemble(splits, leaf_number_steps(trees, splits, numbering))
