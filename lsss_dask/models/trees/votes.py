"""From a tile's tables to its scores: decide every split, then count each row's votes."""

import numpy as np

from lsss_dask.arrays import Ints
from lsss_dask.compiled import subroutine
from lsss_dask.models.trees.batch import Batch
from lsss_dask.models.trees.program import (
    FIRST_DIGIT,
    FIRST_LABEL,
    FIRST_OUTCOME,
    HIGH,
    LEFT,
    LOW,
    MISSING,
    MISSING_MASK,
    N_DIGITS,
    NO_ROW,
    RESULT,
    RIGHT,
    Program,
)
from lsss_dask.models.trees.simd import as_word, popcount
from lsss_dask.models.trees.tables import TILE, fill, get, put


@subroutine
def score_tile(program: Program, masks: Ints, batch: Batch, first: int) -> None:
    """Score the batch's rows from `first` on, whose columns' tables are in `masks`."""
    codes = batch.codes[first : first + TILE]
    labels = masks[FIRST_LABEL : FIRST_LABEL + program.shares.shape[1]]
    outputs = masks[program.first_output : program.first_output + program.n_outputs]
    _clear(labels)
    for row in range(len(codes)):
        labels[codes[row], row >> 6] |= 1 << (row & 63)
    _clear(outputs)
    _run(program.steps, masks, _any_missing(program.columns, masks))
    for start in range(0, len(outputs), 64):
        _transpose(outputs[start:])
    _count_votes(program, outputs, batch, first)


@subroutine
def _clear(masks: Ints) -> None:
    for index in range(len(masks)):
        fill(masks, index, 0)


@subroutine
def _any_missing(columns: Ints, masks: Ints) -> bool:
    missing = get(masks, NO_ROW)
    for index in range(len(columns)):
        missing = missing | get(masks, columns[index, MISSING_MASK])
    return bool(as_word(missing >= 1))


@subroutine
def _run(steps: Ints, masks: Ints, any_missing: bool) -> None:
    """Decide each split for the whole tile. Most of the time is spent here."""
    for index in range(len(steps)):
        high, low = steps[index, HIGH], get(masks, steps[index, LOW])
        goes_right = get(masks, high + 1) | (get(masks, high) & low)
        if any_missing:
            goes_right = goes_right | get(masks, steps[index, MISSING])
        left = get(masks, steps[index, LEFT])
        right = get(masks, steps[index, RIGHT])
        put(masks, steps[index, RESULT], left ^ (goes_right & (left ^ right)))


@subroutine
def _transpose(masks: Ints) -> None:
    """Transpose 64 masks, so that `masks[row % 64, row // 64]` holds one row's 64 bits.

    Swaps the off-diagonal quarters of each 64 x 64 square, then those of its quarters, and so on.
    """
    width, low_halves = 32, (1 << 32) - 1
    while width:
        for index in range(64):
            if not index & width:
                upper, lower = get(masks, index), get(masks, index + width)
                difference = ((upper >> width) ^ lower) & low_halves
                put(masks, index, upper ^ (difference << width))
                put(masks, index + width, lower ^ difference)
        width >>= 1
        low_halves ^= low_halves << width


@subroutine
def _count_votes(program: Program, outputs: Ints, batch: Batch, first: int) -> None:
    """Pure leaves are counted as integers, and impure ones are added in the order of the trees."""
    codes, tree_sets = batch.codes[first : first + TILE], batch.tree_sets[first:]
    scores, matched = batch.scores[first:], batch.matched[first:]
    n_trees, n_words = len(program.numberings), tree_sets.shape[1]
    any_impure = len(outputs) > 64 * n_words
    for row in range(len(codes)):
        votes = matched_votes = set_size = 0
        shares = matched_shares = 0.0
        for word in range(n_words):
            voters, tree_set = _word(outputs, row, word), tree_sets[row, word]
            votes += popcount(voters)
            matched_votes += popcount(voters & tree_set)
            set_size += popcount(tree_set)
            undecided = _word(outputs, row, n_words + word) if any_impure else 0
            while undecided:
                bit = popcount(~undecided & (undecided - 1))  # the lowest that is set
                undecided &= undecided - 1
                outcome = _impure_outcome(program.numberings, 64 * word + bit, outputs, row)
                share = program.shares[np.uint64(outcome), codes[row]]
                shares += share
                matched_shares += share * (tree_set >> bit & 1)
        scores[row] = (n_trees - votes - shares) / n_trees
        matched[row] = (set_size - matched_votes - matched_shares) / set_size


@subroutine
def _impure_outcome(numberings: Ints, tree: int, outputs: Ints, row: int) -> int:
    first_digit, n_digits = numberings[tree, FIRST_DIGIT], numberings[tree, N_DIGITS]
    digits = _word(outputs, row, first_digit >> 6) >> (first_digit & 63)
    return int(numberings[tree, FIRST_OUTCOME] + (digits & (1 << n_digits) - 1))


@subroutine
def _word(outputs: Ints, row: int, word: int) -> int:
    """64 of a row's transposed outputs."""
    return int(outputs[np.uint64(64 * word + (row & 63)), np.uint64(row >> 6)])
