"""From a tile's ranks in one column to the tables of masks that answer every split on it.

A rank is two digits, high and low, and each has a table of the rows where it is at least 0, 1, ...
Then `rank >= (h, l)` is `high[h + 1] | (high[h] & low[l])`, and a column with 1,000 thresholds
needs about 64 masks, which stay in cache.
"""

from typing import Any

import numpy as np

from lsss_dask.arrays import Ints
from lsss_dask.compiled import borrowing
from lsss_dask.models.trees.search import MISSING_BIT
from lsss_dask.models.trees.simd import as_word, load_from, store_at
from lsss_dask.models.trees.splits import (
    END,
    HIGH_TABLE,
    LOW_TABLE,
    MISSING_MASK,
    RANK_BITS,
    ZERO_RANK,
)

WORDS = 16  # in a mask
TILE = 64 * WORDS  # rows


@borrowing
def get(masks: Ints, index: int) -> Any:
    return load_from(masks, index * WORDS, WORDS)


@borrowing
def put(masks: Ints, index: int, mask: Any) -> None:
    store_at(masks, index * WORDS, mask)


@borrowing
def fill(masks: Ints, index: int, bit: int) -> None:
    """Give every row the same bit."""
    for word in range(WORDS):
        masks[index, word] = -bit


@borrowing
def slice_dense(ranks: Ints, n_bits: int, planes: Ints) -> None:
    """Make `planes[b]` the rows whose rank has bit b, for the low `n_bits` and the missing bit."""
    for index in range(n_bits + 1):
        bit = index if index < n_bits else MISSING_BIT
        for word in range(WORDS):
            planes[bit, word] = as_word(load_from(ranks, 64 * word, 64) << (15 - bit) >= 1 << 15)


@borrowing
def slice_sparse(ranks: Ints, rows: Ints, first: int, column: Ints, planes: Ints) -> int:
    """Do as `slice_dense` for the tile from row `first`, given the sorted nonzero `rows`.

    Returns how many of them the tile holds.
    """
    zero_rank, n_bits = column[ZERO_RANK], column[RANK_BITS]
    for bit in range(n_bits):
        fill(planes, bit, zero_rank >> bit & 1)
    fill(planes, MISSING_BIT, 0)
    for entry in range(len(rows)):
        row, changes = np.uint64(rows[entry] - first), ranks[entry] ^ zero_rank
        if row >= TILE:
            return entry
        word, place = row >> 6, row & 63
        for bit in range(n_bits):
            planes[bit, word] ^= (changes >> bit & 1) << place
        planes[MISSING_BIT, word] ^= (changes >> MISSING_BIT) << place
    return len(rows)


@borrowing
def tabulate(planes: Ints, column: Ints, masks: Ints) -> None:
    """Fill a column's masks from the bits of its ranks."""
    _fill_table(planes, masks, column[LOW_TABLE], column[HIGH_TABLE])
    _fill_table(planes[column[RANK_BITS] // 2 :], masks, column[HIGH_TABLE], column[END] - 1)
    fill(masks, column[END] - 1, 0)
    put(masks, column[MISSING_MASK], get(planes, MISSING_BIT))


@borrowing
def _fill_table(planes: Ints, masks: Ints, start: int, stop: int) -> None:
    """Make mask `start + v` the rows where the number spelt by `planes` is at least v.

    Each further bit doubles the table.
    """
    fill(masks, start, 1)
    bit, size = 0, 1
    while start + size < stop:
        has_bit = get(planes, bit)
        for entry in range(start, start + size):
            at_least = get(masks, entry)
            put(masks, entry, at_least | has_bit)
            if entry + size < stop:
                put(masks, entry + size, at_least & has_bit)
        bit, size = bit + 1, 2 * size
