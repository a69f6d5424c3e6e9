"""A forest's votes for each row's own label, over all trees and over a set of them."""

from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import borrowing, kernel
from lsss_dask.models.trees.numbering import FIRST_LEAF, N_BITS, SHIFT, WORD
from lsss_dask.models.trees.simd import popcount


class Batch(NamedTuple):
    """Everything about some rows except their features. A kernel fills in the last two."""

    codes: Ints
    tree_sets: Ints  # sets x words: a bit for each tree that counts towards `matched`
    chosen: Ints  # each row's set
    scores: Floats
    matched: Floats


@kernel
def count_votes(words: Ints, fields: Ints, shares: Floats, batch: Batch) -> None:
    """Fill in the batch's scores: pure leaves count as integers, and impure ones add in order.

    A row's words have a bit per tree for "voted for the row's label"; then, if there are impure
    leaves, a bit per tree for "reached one", and those leaves' numbers.
    """
    codes, tree_sets, chosen, scores, matched = batch
    n_trees, n_words = len(fields), tree_sets.shape[1]
    any_impure = len(words) > n_words
    for row in range(len(codes)):
        votes = matched_votes = set_size = 0
        parts = matched_parts = 0.0
        for word in range(n_words):
            voters, tree_set = words[word, row], tree_sets[chosen[row], word]
            votes += popcount(voters)
            matched_votes += popcount(voters & tree_set)
            set_size += popcount(tree_set)
            undecided = words[n_words + word, row] if any_impure else 0
            while undecided:
                bit = popcount(~undecided & (undecided - 1))  # the lowest that is set
                undecided &= undecided - 1
                share = shares[np.uint64(_leaf(fields, 64 * word + bit, words, row)), codes[row]]
                parts += share
                matched_parts += share * (tree_set >> bit & 1)
        scores[row] = (n_trees - votes - parts) / n_trees
        matched[row] = (set_size - matched_votes - matched_parts) / set_size


@borrowing
def _leaf(fields: Ints, tree: int, words: Ints, row: int) -> int:
    digits = words[np.uint64(fields[tree, WORD]), row] >> fields[tree, SHIFT]
    return int(fields[tree, FIRST_LEAF] + (digits & (1 << fields[tree, N_BITS]) - 1))
