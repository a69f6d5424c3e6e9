"""Run a program over dense or sparse rows, one tile at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import as_strided

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.compiled import borrowing, kernel
from lsss_dask.models.trees.batch import aligned_zeros, batch_rows, frozen
from lsss_dask.models.trees.program import Program
from lsss_dask.models.trees.search import MISSING_BIT, rank
from lsss_dask.models.trees.simd import LINE, transpose_square
from lsss_dask.models.trees.splits import EVERY_ROW, FEATURE, RANK_BITS
from lsss_dask.models.trees.tables import TILE, WORDS, slice_dense, slice_sparse, tabulate
from lsss_dask.models.trees.words import any_missing, compute_word, mark_labels

BATCH_WORDS = 1 << 18  # they should still be in cache when they are read


class Scratch(NamedTuple):
    masks: Ints
    counts: Ints  # one for each value of a column
    ranks: Ints
    planes: Ints  # a mask for each bit of a rank


class Dense(NamedTuple):
    """A matrix whose rows or whose columns are contiguous."""

    values: Floats
    n_rows: int
    row_stride: int
    feature_stride: int


def run_program(
    program: Program, X: Matrix, codes: Ints | None = None
) -> Iterator[tuple[slice, Ints]]:
    """Runs of rows with their words (words x at least as many rows), valid until the next run."""
    program, n_words = frozen(program), len(program.stops)
    masks = aligned_zeros(np.int64, program.n_masks, WORDS)
    masks[EVERY_ROW] = -1
    words = np.empty((n_words, 0), np.int64)
    for rows in batch_rows(X, BATCH_WORDS // n_words, TILE):
        if not rows.start:
            words = np.empty((n_words, rows.stop + -rows.stop % TILE), np.int64)
        labels = np.empty(0, np.uint32) if codes is None else np.asarray(codes[rows], np.uint32)
        (_run_sparse if sp.issparse(X) else _run_dense)(X[rows], labels, program, masks, words)
        yield rows, words


def _run_dense(X: Matrix, codes: Ints, program: Program, masks: Ints, words: Ints) -> None:
    dtype = program.search.thresholds.dtype
    X = np.require(X, dtype, ["ALIGNED", "ENSUREARRAY"])
    if X.itemsize not in X.strides or any(each < 0 or each % X.itemsize for each in X.strides):
        X = X.copy()
    strides = [stride // X.itemsize for stride in X.strides]
    extent = 1 + (len(X) - 1) * strides[0] + (X.shape[1] - 1) * strides[1]
    dense = Dense(as_strided(X, [extent], [X.itemsize], writeable=False), len(X), *strides)
    # The extra line keeps the columns from competing for the same few places in the cache.
    gathered = aligned_zeros(dtype, LINE, TILE + LINE)
    _dense_words(dense, gathered, codes, program, _scratch(masks, TILE, TILE), words)


def _run_sparse(X: Matrix, codes: Ints, program: Program, masks: Ints, words: Ints) -> None:
    X = X.tocsc()[:, program.columns[:, FEATURE]]
    X.sum_duplicates()  # the kernel has room for one entry per row
    values = np.asarray(X.data, program.search.thresholds.dtype)
    rows, n_rows = np.asarray(X.indices, np.int32), X.shape[0]
    spans = np.column_stack([X.indptr[:-1], X.indptr[1:]]).astype(np.int64)
    _sparse_words(
        values, rows, spans, n_rows, codes, program, _scratch(masks, n_rows, X.nnz), words
    )


def _scratch(masks: Ints, n_counts: int, n_ranks: int) -> Scratch:
    return Scratch(
        masks,
        aligned_zeros(np.uint32, n_counts),
        aligned_zeros(np.uint16, n_ranks),
        aligned_zeros(np.int64, MISSING_BIT + 1, WORDS),
    )


@kernel
def _dense_words(
    X: Dense, gathered: Floats, codes: Ints, program: Program, scratch: Scratch, words: Ints
) -> None:
    for first in range(0, X.n_rows, TILE):
        _tabulate_dense(X, first, gathered, program, scratch)
        _finish_tile(program, scratch.masks, codes, first, words)


@borrowing
def _tabulate_dense(
    X: Dense, first: int, gathered: Floats, program: Program, scratch: Scratch
) -> None:
    """Fill in every column's tables for the tile from row `first`."""
    masks, counts, ranks, planes = scratch
    n_rows, line = min(TILE, X.n_rows - first), -1
    for index in range(len(program.columns)):
        feature = program.columns[index, FEATURE]
        values = X.values[first + feature * X.feature_stride :]
        if X.row_stride != 1:
            if feature // LINE != line:
                line = feature // LINE
                _gather(X, first * X.row_stride + line * LINE, n_rows, gathered)
            values = gathered[feature % LINE]
        rank(values[:n_rows], program.search, index, counts, ranks)
        slice_dense(ranks, program.columns[index, RANK_BITS], planes)
        tabulate(planes, program.columns[index], masks)


@borrowing
def _gather(X: Dense, start: int, n_rows: int, into: Floats) -> None:
    """Turn a line of values from each of some rows into the rows of `into`."""
    for first in range(0, n_rows, LINE):
        corner = start + first * X.row_stride
        if corner + (LINE - 1) * X.row_stride + LINE <= len(X.values):
            transpose_square(X.values, corner, X.row_stride, into, first)
            continue
        for row in range(min(LINE, n_rows - first)):  # the square would pass the matrix's end
            for place in range(min(LINE, len(X.values) - corner - row * X.row_stride)):
                into[place, first + row] = X.values[corner + row * X.row_stride + place]


@kernel
def _sparse_words(
    values: Floats,
    rows: Ints,
    spans: Ints,
    n_rows: int,
    codes: Ints,
    program: Program,
    scratch: Scratch,
    words: Ints,
) -> None:
    """Fill in the words of sparse rows. Each tile takes the front of column c's `spans[c]`."""
    masks, counts, ranks, planes = scratch
    for index in range(len(spans)):
        start, stop = spans[index, 0], spans[index, 1]
        rank(values[start:stop], program.search, index, counts, ranks[start:stop])
    for first in range(0, n_rows, TILE):
        for index in range(len(spans)):
            column, start, stop = program.columns[index], spans[index, 0], spans[index, 1]
            taken = slice_sparse(ranks[start:stop], rows[start:stop], first, column, planes)
            spans[index, 0] += taken
            tabulate(planes, column, masks)
        _finish_tile(program, masks, codes, first, words)


@borrowing
def _finish_tile(program: Program, masks: Ints, codes: Ints, first: int, words: Ints) -> None:
    """Fill in the words of the rows from `first` on, whose columns' tables are in `masks`."""
    mark_labels(codes[first : first + TILE], program.n_labels, masks)
    has_nan, start = any_missing(program.columns, masks), 0
    for word in range(len(words)):
        steps = program.steps[start : program.stops[word]]
        compute_word(steps, masks, program.first_output, has_nan, words[word, first:])
        start = program.stops[word]
