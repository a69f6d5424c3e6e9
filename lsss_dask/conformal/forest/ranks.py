"""From a tile of one feature's values to the masks that answer every split on that feature."""

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import subroutine
from lsss_dask.conformal.forest.program import (
    END,
    EVERY_ROW,
    HIGH_TABLE,
    LOW_BITS,
    LOW_TABLE,
    MISSING_BIT,
    MISSING_MASK,
    NO_ROW,
)
from lsss_dask.conformal.forest.simd import as_word, load, popcount, store

WORDS = 16  # in a mask
TILE = 64 * WORDS  # rows
FAN_OUT = 16  # thresholds compared with one value at once
FEW = 24  # thresholds, up to which a pass over all values for each is the quicker search


@subroutine
def rank(values: Floats, thresholds: Floats, keys: Floats, ranks: Ints) -> None:
    """Count the sorted `thresholds` below each value. NaN gets just the missing bit.

    The search narrows from every 256th threshold, say, to every 16th, to all. It has no branch
    that depends on the values, so it costs the same for any distribution. `keys` is scratch.
    """
    stride = 1
    while len(thresholds) > FEW * stride:
        stride *= FAN_OUT
    for row in range(len(values)):
        ranks[row] = 0
    for index in range(stride - 1, len(thresholds), stride):
        threshold = thresholds[index]
        for row in range(len(values)):
            ranks[row] += threshold < values[row]
    while stride > 1:
        stride //= FAN_OUT
        n_keys = len(thresholds) // stride
        for key in range(n_keys):
            keys[key] = thresholds[np.uint64((key + 1) * stride - 1)]
        for key in range(FAN_OUT):
            keys[n_keys + key] = np.inf
        for row in range(len(values)):
            below = load(keys, ranks[row], FAN_OUT) < values[row]
            ranks[row] = ranks[row] * FAN_OUT + popcount(as_word(below))
    for row in range(len(values)):
        ranks[row] |= (values[row] != values[row]) << MISSING_BIT


@subroutine
def tabulate(ranks: Ints, column: Ints, masks: Ints) -> bool:
    """Fill a column's masks from a tile's ranks, and say whether any value is missing."""
    missing, low_bits = column[MISSING_MASK], column[LOW_BITS]
    # The missing mask comes last, so until then its place can hold one bit of the ranks.
    _fill_table(ranks, 0, masks, column[LOW_TABLE], column[HIGH_TABLE], missing)
    _fill_table(ranks, low_bits, masks, column[HIGH_TABLE], column[END] - 1, missing)
    store(masks, column[END] - 1, load(masks, NO_ROW, WORDS))
    return _extract_bit(ranks, MISSING_BIT, masks, missing)


@subroutine
def _fill_table(ranks: Ints, bit: int, masks: Ints, start: int, stop: int, spare: int) -> None:
    """Make mask `start + v` the rows whose digit, from `bit` up in their rank, is at least v.

    Each further bit of the digit doubles the table.
    """
    store(masks, start, load(masks, EVERY_ROW, WORDS))
    size = 1
    while start + size < stop:
        _extract_bit(ranks, bit, masks, spare)
        has_bit = load(masks, spare, WORDS)
        for entry in range(start, start + size):
            at_least = load(masks, entry, WORDS)
            store(masks, entry, at_least | has_bit)
            if entry + size < stop:
                store(masks, entry + size, at_least & has_bit)
        bit, size = bit + 1, 2 * size


@subroutine
def _extract_bit(ranks: Ints, bit: int, masks: Ints, result: int) -> bool:
    """Make mask `result` the rows whose rank has this bit, and say whether there are any."""
    found = False
    for index in range(WORDS):
        word = as_word(load(ranks, index, 64) << (15 - bit) >= 1 << 15)
        masks[result, index] = word
        found |= word != 0
    return found
