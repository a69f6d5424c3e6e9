"""Add up the values of the leaves that rows' words name."""

from typing import Any, NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import borrowing, kernel
from lsss_dask.models.trees.batch import aligned_zeros
from lsss_dask.models.trees.numbering import (
    FIRST_LEAF,
    N_BITS,
    SHIFT,
    SPARE_BITS,
    WORD,
)
from lsss_dask.models.trees.simd import load_from, store_at

LANES = 1 << SPARE_BITS  # outputs that one instruction adds
RUN = 2048  # rows that go through one word's trees while those are in the nearest cache
# A table's fields hold a mask in place of N_BITS: `word >> SHIFT & DIGITS` is LANES x the number.
DIGITS = N_BITS


class Table(NamedTuple):
    """Up to `LANES` outputs, in those trees that add anything to them."""

    first_output: int
    fields: Ints  # of those trees, with FIRST_LEAF counted in `values`
    stops: Ints  # where the fields of each word end
    values: Floats  # numbers x LANES, with zeros for the numbers that no leaf has


def make_tables(values: Floats, order: Ints, fields: Ints) -> list[Table]:
    """The tables of all outputs. `order` lists the leaves by their positions."""
    firsts = range(0, values.shape[1], LANES)
    return [_table(values[order, first : first + LANES], fields, first) for first in firsts]


def add_up(tables: list[Table], words: Ints, sums: Floats) -> None:
    """Fill in `sums` (rows x outputs), adding in the order of the trees."""
    scratch = aligned_zeros(np.float64, RUN, LANES)
    for table in tables:
        _add_leaves(words, table, scratch, sums)


def _table(values: Floats, fields: Ints, first_output: int) -> Table:
    first_leaves = fields[:, FIRST_LEAF]
    adds = np.logical_or.reduceat(values.any(axis=1), first_leaves)
    counts, fields = np.diff(first_leaves, append=len(values)), fields[adds]
    sizes, leaves = 1 << fields[:, N_BITS], np.flatnonzero(np.repeat(adds, counts))
    starts = np.cumsum(sizes) - sizes
    table = aligned_zeros(np.float64, int(sizes.sum()), LANES)
    places = leaves + np.repeat(starts - fields[:, FIRST_LEAF], counts[adds])
    table[places, : values.shape[1]], fields[:, FIRST_LEAF] = values[leaves], starts
    fields[:, SHIFT], fields[:, DIGITS] = fields[:, SHIFT] - SPARE_BITS, (sizes - 1) * LANES
    stops = np.cumsum(np.unique(fields[:, WORD], return_counts=True)[1])
    return Table(first_output, fields, stops, table)


@kernel
def _add_leaves(words: Ints, table: Table, scratch: Floats, sums: Floats) -> None:
    """Fill the table's columns of `sums`."""
    for first in range(0, len(sums), RUN):
        n_rows, start = min(RUN, len(sums) - first), 0
        n_padded = n_rows + -n_rows % 4  # `words` has room for that
        for row in range(n_padded):
            for lane in range(LANES):
                scratch[row, lane] = 0
        for stop in table.stops:
            word = words[table.fields[start, WORD], first : first + n_padded]
            _add_word(word, table.fields[start:stop], table.values, scratch)
            start = stop
        for lane in range(min(LANES, sums.shape[1] - table.first_output)):
            for row in range(n_rows):
                sums[first + row, table.first_output + lane] = scratch[row, lane]


@borrowing
def _add_word(word: Ints, fields: Ints, values: Floats, sums: Floats) -> None:
    """Add the leaves that one word names, four rows together so that their additions overlap."""
    for row in range(0, len(word), 4):
        a, b, c, d = _row(sums, row), _row(sums, row + 1), _row(sums, row + 2), _row(sums, row + 3)
        p, q = word[np.uint64(row)], word[np.uint64(row + 1)]
        r, s = word[np.uint64(row + 2)], word[np.uint64(row + 3)]
        for index in range(len(fields)):
            shift, digits = fields[index, SHIFT], fields[index, DIGITS]
            leaves = values[np.uint64(fields[index, FIRST_LEAF])]
            a = a + load_from(leaves, p >> shift & digits, LANES)
            b = b + load_from(leaves, q >> shift & digits, LANES)
            c = c + load_from(leaves, r >> shift & digits, LANES)
            d = d + load_from(leaves, s >> shift & digits, LANES)
        store_at(sums, LANES * row, a)
        store_at(sums, LANES * (row + 1), b)
        store_at(sums, LANES * (row + 2), c)
        store_at(sums, LANES * (row + 3), d)


@borrowing
def _row(table: Floats, row: int) -> Any:
    return load_from(table, LANES * row, LANES)
