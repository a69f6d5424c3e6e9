"""From a tile's tables to each row's words: decide every split, then turn masks into words."""

import numpy as np

from lsss_dask.arrays import Ints
from lsss_dask.compiled import borrowing
from lsss_dask.models.trees.simd import as_word, load_from
from lsss_dask.models.trees.splits import (
    FIRST_LABEL,
    HIGH,
    LEFT,
    LOW,
    MISSING,
    MISSING_MASK,
    NO_ROW,
    RESULT,
    RIGHT,
    TOGGLED,
)
from lsss_dask.models.trees.tables import TILE, WORDS, fill, get, put

FEW_LABELS = 16  # up to which comparing every row with each label is quicker than setting bits


@borrowing
def mark_labels(codes: Ints, n_labels: int, masks: Ints) -> None:
    """Fill each label's mask with the rows of the tile that have that label."""
    if len(codes) == TILE and n_labels <= FEW_LABELS:
        for label in range(n_labels):
            for word in range(WORDS):
                differs = load_from(codes, 64 * word, 64) ^ label >= 1
                masks[FIRST_LABEL + label, word] = ~as_word(differs)
        return
    _clear(masks[FIRST_LABEL : FIRST_LABEL + n_labels])
    for row in range(len(codes)):
        masks[FIRST_LABEL + codes[row], row >> 6] |= 1 << (row & 63)


@borrowing
def any_missing(columns: Ints, masks: Ints) -> bool:
    missing = get(masks, NO_ROW)
    for index in range(len(columns)):
        missing = missing | get(masks, columns[index, MISSING_MASK])
    return bool(as_word(missing >= 1))


@borrowing
def compute_word(steps: Ints, masks: Ints, first_output: int, has_nan: bool, word: Ints) -> None:
    """Take the steps of 64 outputs, and give each row of the tile its bits of them."""
    outputs = masks[first_output : first_output + 64]
    _clear(outputs)
    _run(steps, masks, has_nan)
    _transpose(outputs)
    for high in range(outputs.shape[1]):  # LLVM would take seconds to unroll constant bounds
        for low in range(len(outputs)):
            word[np.uint64(64 * high + low)] = outputs[low, high]


@borrowing
def _clear(masks: Ints) -> None:
    for index in range(len(masks)):
        fill(masks, index, 0)


@borrowing
def _run(steps: Ints, masks: Ints, has_nan: bool) -> None:
    """Decide each split for the whole tile."""
    for index in range(len(steps)):
        high, low = steps[index, HIGH], get(masks, steps[index, LOW])
        goes_right = get(masks, high + 1) | (get(masks, high) & low)
        if has_nan:
            goes_right = goes_right | get(masks, steps[index, MISSING])
        left = get(masks, steps[index, LEFT])
        right = get(masks, steps[index, RIGHT])
        result, toggled = left ^ (goes_right & (left ^ right)), steps[index, TOGGLED]
        put(masks, steps[index, RESULT], result)
        if toggled != NO_ROW:
            put(masks, toggled, get(masks, toggled) ^ result)


@borrowing
def _transpose(masks: Ints) -> None:
    """Transpose 64 masks, so that `masks[row % 64, row // 64]` holds one row's 64 bits.

    Swaps the off-diagonal quarters of each 64 x 64 square, then those of its quarters, and so on.
    """
    width, low_halves = 32, (1 << 32) - 1
    while width:
        for index in range(len(masks)):
            if not index & width:
                upper, lower = get(masks, index), get(masks, index + width)
                difference = ((upper >> width) ^ lower) & low_halves
                put(masks, index, upper ^ (difference << width))
                put(masks, index + width, lower ^ difference)
        width >>= 1
        low_halves ^= low_halves << width
