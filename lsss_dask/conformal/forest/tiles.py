"""Run a forest's program over the rows, one tile at a time."""

from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import kernel, subroutine
from lsss_dask.conformal.forest.program import (
    FEATURE,
    FIRST_BIT,
    FIRST_LABEL,
    FIRST_SHARE,
    HIGH,
    LEFT,
    LOW,
    MISSING,
    N_BITS,
    NO_ROW,
    RESULT,
    RIGHT,
    START,
    STOP,
    TREE,
    Program,
)
from lsss_dask.conformal.forest.ranks import TILE, WORDS, rank, tabulate
from lsss_dask.conformal.forest.simd import load, popcount, store

LINE = 16  # float32 values in a cache line


class Scratch(NamedTuple):
    masks: Ints  # n_masks x WORDS
    values: Floats  # LINE columns x a tile
    keys: Floats
    ranks: Ints
    stored_ranks: Ints


class Rows(NamedTuple):
    codes: Ints
    tree_sets: Ints  # rows x words: the trees that count towards `matched`
    scores: Floats
    matched: Floats


@kernel
def score_dense(X: Floats, program: Program, rows: Rows, scratch: Scratch) -> None:
    """Fill `rows.scores` and `rows.matched` for a C-ordered float32 matrix."""
    for first in range(0, len(X), TILE):
        tile, any_missing = X[first : first + TILE], np.bool_(False)
        for index in range(len(program.columns)):
            if index % LINE == 0:
                _gather(tile, program.columns[index : index + LINE], scratch.values)
            column, values = program.columns[index], scratch.values[index % LINE, : len(tile)]
            thresholds = program.thresholds[column[START] : column[STOP]]
            rank(values, thresholds, scratch.keys, scratch.ranks)
            any_missing |= tabulate(scratch.ranks, column, scratch.masks)
        _score_tile(program, rows, first, scratch.masks, any_missing)


@kernel
def score_sparse(
    data: Floats, indices: Ints, spans: Ints, program: Program, rows: Rows, scratch: Scratch
) -> None:
    """The same for a CSC matrix. `spans[c]` bounds column c's entries, and is used up."""
    for first in range(0, len(rows.codes), TILE):
        any_missing = np.bool_(False)
        for index in range(len(program.columns)):
            column, span = program.columns[index], spans[index]
            start = stop = span[0]
            while stop < span[1] and indices[stop] < first + TILE:
                stop += 1
            span[0] = stop
            thresholds = program.thresholds[column[START] : column[STOP]]
            rank(data[start:stop], thresholds, scratch.keys, scratch.stored_ranks)
            rank_of_zero = 0
            for threshold in thresholds:
                rank_of_zero += threshold < 0
            for row in range(TILE):
                scratch.ranks[row] = rank_of_zero
            for entry in range(stop - start):
                scratch.ranks[indices[start + entry] - first] = scratch.stored_ranks[entry]
            any_missing |= tabulate(scratch.ranks, column, scratch.masks)
        _score_tile(program, rows, first, scratch.masks, any_missing)


@subroutine
def _gather(tile: Floats, columns: Ints, values: Floats) -> None:
    """Copy some columns of a tile into the rows of `values`, in blocks that stay in cache."""
    for first in range(0, len(tile), 2 * LINE):
        block = tile[first : first + 2 * LINE]
        for index in range(len(columns)):
            feature, into = np.uint64(columns[index, FEATURE]), values[index, first:]
            for row in range(len(block)):
                into[row] = block[row, feature]


@subroutine
def _score_tile(program: Program, rows: Rows, first: int, masks: Ints, any_missing: bool) -> None:
    codes, tree_sets = rows.codes[first : first + TILE], rows.tree_sets[first:]
    scores, matched = rows.scores[first:], rows.matched[first:]
    _mark_labels(codes, masks[FIRST_LABEL : FIRST_LABEL + program.shares.shape[1]])
    _run(program.steps, masks, any_missing)
    outputs = masks[program.first_output :]
    for no_tree in range(program.n_trees, 64 * tree_sets.shape[1]):
        store(outputs, no_tree, load(masks, NO_ROW, WORDS))
    for word in range(program.n_output_words):
        _transpose(outputs[64 * word :])

    for row in range(len(codes)):
        scores[row] = matched[row] = 0
    for tree in program.impure_trees:
        word, shift, digits = tree[FIRST_BIT] >> 6, tree[FIRST_BIT] & 63, (1 << tree[N_BITS]) - 1
        shares, set_word, set_bit = (
            program.shares[tree[FIRST_SHARE] :],
            tree[TREE] >> 6,
            tree[TREE] & 63,
        )
        for row in range(len(codes)):
            leaf = outputs[np.uint64(64 * word + (row & 63)), row >> 6] >> shift & digits
            share = shares[np.uint64(leaf), codes[row]]
            scores[row] += share
            matched[row] += share * (tree_sets[row, np.uint64(set_word)] >> set_bit & 1)
    for row in range(len(codes)):
        votes = matched_votes = set_size = 0
        for word in range(tree_sets.shape[1]):
            voters, tree_set = outputs[64 * word + (row & 63), row >> 6], tree_sets[row, word]
            votes += popcount(voters)
            matched_votes += popcount(voters & tree_set)
            set_size += popcount(tree_set)
        scores[row] = (program.n_trees - votes - scores[row]) / program.n_trees
        matched[row] = (set_size - matched_votes - matched[row]) / set_size


@subroutine
def _mark_labels(codes: Ints, labels: Ints) -> None:
    for label in range(len(labels)):
        for word in range(WORDS):
            labels[label, word] = 0
    for row in range(len(codes)):
        labels[codes[row], row >> 6] |= 1 << (row & 63)


@subroutine
def _run(steps: Ints, masks: Ints, any_missing: bool) -> None:
    """Decide every split of every tree for the whole tile."""
    for index in range(len(steps)):
        high = steps[index, HIGH]
        goes_right = load(masks, high + 1, WORDS) | (
            load(masks, high, WORDS) & load(masks, steps[index, LOW], WORDS)
        )
        if any_missing:
            goes_right = goes_right | load(masks, steps[index, MISSING], WORDS)
        left = load(masks, steps[index, LEFT], WORDS)
        right = load(masks, steps[index, RIGHT], WORDS)
        store(masks, steps[index, RESULT], left ^ (goes_right & (left ^ right)))


@subroutine
def _transpose(masks: Ints) -> None:
    """Transpose 64 masks, so that `masks[row % 64, row // 64]` holds one row's 64 bits.

    Swaps the off-diagonal quarters of each 64 x 64 square, then those of its quarters, and so on.
    """
    width, low_halves = 32, (1 << 32) - 1
    while width:
        for index in range(64):
            if not index & width:
                upper, lower = load(masks, index, WORDS), load(masks, index + width, WORDS)
                difference = ((upper >> width) ^ lower) & low_halves
                store(masks, index, upper ^ (difference << width))
                store(masks, index + width, lower ^ difference)
        width >>= 1
        low_halves ^= low_halves << width
