"""Trees with real leaf values, ready to run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.compiled import kernel, subroutine
from lsss_dask.models.trees.batch import aligned_zeros, check_rows, check_sets, pack
from lsss_dask.models.trees.ensemble import Trees
from lsss_dask.models.trees.numbering import (
    FIRST_LEAF,
    N_BITS,
    SHIFT,
    WORD,
    blank_fields,
    number_leaves,
    read_fields,
)
from lsss_dask.models.trees.program import Program, assemble, leaf_number_steps
from lsss_dask.models.trees.simd import load_from, store_at
from lsss_dask.models.trees.splits import count_category_steps, plan_splits
from lsss_dask.models.trees.tiles import run_program
from lsss_dask.models.trees.walk import Walk, compile_walk, is_quicker_to_walk, walk_words

LANES = 4  # outputs that one instruction adds
RUN = 512  # rows whose sums stay in the nearest cache


class Table(NamedTuple):
    """Up to `LANES` outputs, in those trees that add anything to them."""

    first_output: int
    fields: Ints  # of those trees, with FIRST_LEAF counted in `values`
    stops: Ints  # where the fields of each word end
    values: Floats  # numbers x LANES, with zeros for the numbers that no leaf has


class CompiledTrees:
    """Trees that threads may share. A row's results never depend on other rows, to the bit.

    Rows are dense in any order, or CSR. float32 is the quickest, and float64 is compared as such.
    """

    pack = staticmethod(pack)

    def __init__(self, trees: Trees) -> None:
        trees.check()
        self.trees = trees
        self._numbering = number_leaves(trees, trees.left < 0)
        self._leaf_at = np.argsort(self._numbering.position[trees.leaf_nodes]).astype(np.int32)
        self._tables = [self._table(first) for first in range(0, trees.values.shape[1], LANES)]
        self._methods: dict[type, Program | Walk] = {}  # threads may both make one, harmlessly

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledTrees, (self.trees,)

    def leaves(self, X: Matrix) -> Ints:
        """Rows x trees: the leaf that each row reaches, numbered through the ensemble."""
        leaves = np.empty((X.shape[0], self.trees.n_trees), np.int32)
        for rows, words in self._words(X):
            positions = read_fields(words[:, : len(leaves[rows])], self._numbering.fields)
            leaves[rows] = self._leaf_at[positions].T
        return leaves

    def sums(self, X: Matrix) -> Floats:
        """Rows x outputs: the values of each row's leaves, added in the order of the trees."""
        sums = np.empty((X.shape[0], self.trees.values.shape[1]))
        for rows, words in self._words(X):
            self._add_up(words, sums[rows])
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
            self._add_up(words, whole[rows])
            words[:, : len(part[rows])] |= blanks.take(chosen[rows], axis=1)
            self._add_up(words, part[rows])
        return whole / self.trees.n_trees, part / sizes[chosen]

    def _add_up(self, words: Ints, sums: Floats) -> None:
        scratch = aligned_zeros(np.float64, RUN, LANES)
        for table in self._tables:
            _add_leaves(words, table, scratch, sums)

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

    def _table(self, first_output: int) -> Table:
        values = self.trees.values[self._leaf_at, first_output : first_output + LANES]
        first_leaves = self._numbering.fields[:, FIRST_LEAF]
        adds = np.logical_or.reduceat(values.any(axis=1), first_leaves)
        counts, fields = np.diff(first_leaves, append=len(values)), self._numbering.fields[adds]
        sizes, leaves = 1 << fields[:, N_BITS], np.flatnonzero(np.repeat(adds, counts))
        starts = np.cumsum(sizes) - sizes
        table = aligned_zeros(np.float64, int(sizes.sum()), LANES)
        places = leaves + np.repeat(starts - fields[:, FIRST_LEAF], counts[adds])
        table[places, : values.shape[1]], fields[:, FIRST_LEAF] = values[leaves], starts
        stops = np.cumsum(np.unique(fields[:, WORD], return_counts=True)[1])
        return Table(first_output, fields, stops, table)


@kernel
def _add_leaves(words: Ints, table: Table, scratch: Floats, sums: Floats) -> None:
    """Fill the table's columns of `sums`."""
    for first in range(0, len(sums), RUN):
        n_rows, start = min(RUN, len(sums) - first), 0
        for row in range(RUN):
            for lane in range(LANES):
                scratch[row, lane] = 0
        for stop in table.stops:
            word = words[table.fields[start, WORD], first : first + n_rows]
            _add_word(word, table.fields[start:stop], table.values, scratch)
            start = stop
        for lane in range(min(LANES, sums.shape[1] - table.first_output)):
            for row in range(n_rows):
                sums[first + row, table.first_output + lane] = scratch[row, lane]


@subroutine
def _add_word(word: Ints, fields: Ints, values: Floats, sums: Floats) -> None:
    """Add the leaves that one word names. Four rows go together, so that their additions overlap.

    The last few may be past the end of `word`, where it is padded.
    """
    for row in range(0, len(word), 4):
        a, b, c, d = _row(sums, row), _row(sums, row + 1), _row(sums, row + 2), _row(sums, row + 3)
        p, q, r, s = word[row], word[row + 1], word[row + 2], word[row + 3]
        for index in range(len(fields)):
            shift, digits = fields[index, SHIFT], (1 << fields[index, N_BITS]) - 1
            first = fields[index, FIRST_LEAF]
            a = a + _row(values, first + (p >> shift & digits))
            b = b + _row(values, first + (q >> shift & digits))
            c = c + _row(values, first + (r >> shift & digits))
            d = d + _row(values, first + (s >> shift & digits))
        store_at(sums, LANES * row, a)
        store_at(sums, LANES * (row + 1), b)
        store_at(sums, LANES * (row + 2), c)
        store_at(sums, LANES * (row + 3), d)


@subroutine
def _row(table: Floats, row: int) -> Any:
    return load_from(table, LANES * row, LANES)
