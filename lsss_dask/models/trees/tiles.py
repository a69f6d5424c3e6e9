"""Run a forest's program over dense or sparse rows, one tile at a time."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike, NDArray

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.compiled import kernel, subroutine
from lsss_dask.models.trees.batch import Batch, frozen, read_only
from lsss_dask.models.trees.program import EVERY_ROW, FEATURE, RANK_BITS, Program
from lsss_dask.models.trees.search import MISSING_BIT, rank
from lsss_dask.models.trees.tables import TILE, WORDS, slice_dense, slice_sparse, tabulate
from lsss_dask.models.trees.votes import score_tile

LINE = 16  # float32 values in a cache line


class Scratch(NamedTuple):
    masks: Ints
    counts: Ints  # one for each value of a column
    ranks: Ints
    planes: Ints  # a mask for each bit of a rank


def run_program(program: Program, batches: Iterable[tuple[Matrix, Batch]]) -> None:
    """Fill in the scores of each batch."""
    program = frozen(program)
    masks = _aligned_zeros(np.int64, program.n_masks, WORDS)
    masks[EVERY_ROW] = -1
    for X, batch in batches:
        (_run_sparse if sp.issparse(X) else _run_dense)(X, program, batch, masks)


def _run_dense(X: Matrix, program: Program, batch: Batch, masks: Ints) -> None:
    # The extra line keeps the columns from competing for the same few places in the cache.
    gathered = _aligned_zeros(np.float32, LINE, TILE + LINE)
    _score_dense(read_only(X, np.float32), gathered, program, batch, _scratch(masks, TILE, TILE))


def _run_sparse(X: Matrix, program: Program, batch: Batch, masks: Ints) -> None:
    X = X.tocsc()[:, program.columns[:, FEATURE]]
    X.sum_duplicates()  # the kernel has room for one entry per row
    values, rows = np.asarray(X.data, np.float32), np.asarray(X.indices, np.int32)
    spans = np.column_stack([X.indptr[:-1], X.indptr[1:]]).astype(np.int64)
    _score_sparse(values, rows, spans, program, batch, _scratch(masks, X.shape[0], X.nnz))


def _scratch(masks: Ints, n_counts: int, n_ranks: int) -> Scratch:
    return Scratch(
        masks,
        _aligned_zeros(np.uint32, n_counts),
        _aligned_zeros(np.uint16, n_ranks),
        _aligned_zeros(np.int64, MISSING_BIT + 1, WORDS),
    )


def _aligned_zeros(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % 64)


@kernel
def _score_dense(
    X: Floats, gathered: Floats, program: Program, batch: Batch, scratch: Scratch
) -> None:
    masks, counts, ranks, planes = scratch
    for first in range(0, len(X), TILE):
        tile = X[first : first + TILE]
        for index in range(len(program.columns)):
            if index % LINE == 0:
                _gather(tile, program.columns[index : index + LINE], gathered)
            rank(gathered[index % LINE, : len(tile)], program.search, index, counts, ranks)
            slice_dense(ranks, program.columns[index, RANK_BITS], planes)
            tabulate(planes, program.columns[index], masks)
        score_tile(program, masks, batch, first)


@subroutine
def _gather(tile: Floats, columns: Ints, values: Floats) -> None:
    """Copy some columns of a tile into the rows of `values`, in blocks that stay in cache."""
    for first in range(0, len(tile), 2 * LINE):
        block = tile[first : first + 2 * LINE]
        for index in range(len(columns)):
            feature, into = np.uint64(columns[index, FEATURE]), values[index, first:]
            for row in range(len(block)):
                into[row] = block[row, feature]


@kernel
def _score_sparse(
    values: Floats, rows: Ints, spans: Ints, program: Program, batch: Batch, scratch: Scratch
) -> None:
    """Column c's entries are `spans[c]`. Each tile takes its own off the front of every span."""
    masks, counts, ranks, planes = scratch
    for index in range(len(spans)):
        start, stop = spans[index, 0], spans[index, 1]
        rank(values[start:stop], program.search, index, counts, ranks[start:stop])
    for first in range(0, len(batch.codes), TILE):
        for index in range(len(spans)):
            column, start, stop = program.columns[index], spans[index, 0], spans[index, 1]
            taken = slice_sparse(ranks[start:stop], rows[start:stop], first, column, planes)
            spans[index, 0] += taken
            tabulate(planes, column, masks)
        score_tile(program, masks, batch, first)
