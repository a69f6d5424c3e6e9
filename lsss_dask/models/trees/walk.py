"""Walk many rows down one tree at a time, for ensembles too large to decide every split."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lsss_dask.arrays import Bools, Floats, Ints, Matrix, to_dense
from lsss_dask.compiled import borrowing, kernel, subroutine
from lsss_dask.models.trees.batch import BATCH_VALUES, batch_rows, frozen, read_only
from lsss_dask.models.trees.ensemble import Trees, round_down
from lsss_dask.models.trees.numbering import SHIFT, WORD
from lsss_dask.models.trees.votes import Batch

GROUP = 128  # rows that descend together; they and one tree stay in cache
LEVELS = 6  # descended between two looks at which rows have arrived
STEPS_PER_VISIT = 220  # measured: this many steps cost a row as much as walking past one node


class Walk(NamedTuple):
    """Trees laid out for walking. A node's `test` is twice its column, plus one if NaN goes right.

    A leaf sends every row left, to itself, and keeps its outcome in place of a right child.
    """

    features: Ints  # those in use, which become the columns
    table: NDArray[Any]  # one record per node
    roots: Ints
    category_set: Ints
    categories: Bools


def is_quicker_to_walk(trees: Trees, n_steps: int) -> bool:
    """Whether a walk beats masks. Its cost follows the trees' depth, and theirs the size."""
    visits = np.add.reduceat(trees.weight, trees.roots) / trees.weight[trees.roots].clip(1e-30)
    n_features = len(np.unique(trees.feature))  # wide rows drive a walk out of the cache
    return bool(n_steps >= (STEPS_PER_VISIT + n_features) * visits.clip(1).sum())


def compile_walk(trees: Trees, outcomes: Ints, dtype: DTypeLike) -> Walk:
    """A walk that ends in the `outcomes` of the leaves' nodes, for rows of float32 or float64."""
    is_split = trees.left >= 0
    features, column = np.unique(np.where(is_split, trees.feature, 0), return_inverse=True)
    node = np.dtype([("threshold", dtype), ("test", "u4"), ("children", "u4", 2)], align=True)
    table = np.empty(len(is_split), node)
    table["test"] = 2 * column + (trees.missing_right & is_split)
    table["threshold"] = np.where(is_split, round_down(trees.threshold, dtype), np.inf)
    table["children"][:, 0] = np.where(is_split, trees.left, np.arange(len(table)))
    table["children"][:, 1] = np.where(is_split, trees.right, outcomes)
    category_set = np.where(is_split, trees.category_set, -1).astype(np.int32)
    return Walk(features, table, trees.roots.astype(np.int64), category_set, trees.categories)


def blocks(walk: Walk, X: Matrix, n_words: int = 1) -> Iterator[tuple[slice, Floats]]:
    """Yield dense runs of rows. They are long, since each run reads every tree from memory."""
    for rows in batch_rows(X, BATCH_VALUES // max(len(walk.features), n_words), 1):
        block = X[rows] if X.shape[1] == len(walk.features) else X[rows][:, walk.features]
        block = to_dense(block)
        yield rows, read_only(block, walk.table.dtype["threshold"])


def walk_words(walk: Walk, fields: Ints, X: Matrix) -> Iterator[tuple[slice, Ints]]:
    """Yield the words that a program would give, if the outcomes are the leaves' numbers."""
    walk, n_words = frozen(walk), fields[-1, WORD] + 1
    for rows, block in blocks(walk, X, n_words):
        words = np.zeros((n_words, len(block) + -len(block) % GROUP), np.int64)
        scratch = np.empty((3, len(block)), np.uint32)
        _fill_fields(block, bool(np.isnan(block).any()), walk, read_only(fields), scratch, words)
        yield rows, words


def walk_votes(walk: Walk, shares: Floats, block: Floats, batch: Batch) -> None:
    """Fill in the batch's scores, if the outcomes are rows of `shares`."""
    scratch = np.empty((4, len(block)), np.uint32)
    _add_shares(block, bool(np.isnan(block).any()), frozen(walk), shares, batch, scratch)


@kernel
def _fill_fields(
    X: Floats, has_nan: bool, walk: Walk, fields: Ints, scratch: Ints, words: Ints
) -> None:
    for tree in range(len(walk.roots)):
        outcomes = _outcomes(X, has_nan, walk, tree, scratch)
        word, shift = words[fields[tree, WORD]], fields[tree, SHIFT]
        for row in range(len(X)):
            word[row] |= np.int64(outcomes[row]) << shift


@kernel
def _add_shares(
    X: Floats, has_nan: bool, walk: Walk, shares: Floats, batch: Batch, scratch: Ints
) -> None:
    codes, tree_sets, chosen, scores, matched = batch
    set_sizes = scratch[3]
    for row in range(len(X)):
        scores[row] = matched[row] = set_sizes[row] = 0
    for tree in range(len(walk.roots)):
        outcomes = _outcomes(X, has_nan, walk, tree, scratch)
        for row in range(len(X)):
            share = shares[outcomes[row], codes[row]]
            in_set = tree_sets[chosen[row], tree >> 6] >> (tree & 63) & 1
            scores[row] += share
            matched[row] += share * in_set
            set_sizes[row] += in_set
    for row in range(len(X)):
        scores[row] = (len(walk.roots) - scores[row]) / len(walk.roots)
        matched[row] = (set_sizes[row] - matched[row]) / set_sizes[row]


@subroutine
def _outcomes(X: Floats, has_nan: bool, walk: Walk, tree: int, scratch: Ints) -> Ints:
    outcomes: Ints = scratch[2]
    for first in range(0, len(X), GROUP):
        _descend(X[first : first + GROUP], has_nan, walk, tree, scratch, outcomes[first:])
    return outcomes


@borrowing
def _descend(
    X: Floats, has_nan: bool, walk: Walk, tree: int, scratch: Ints, outcomes: Ints
) -> None:
    """Find each row's outcome. No numeric split is a branch, so the rows' loads overlap."""
    table, category_set, categories = walk.table, walk.category_set, walk.categories
    rows, places, n_walking = scratch[0], scratch[1], len(X)
    for row in range(n_walking):
        rows[row], places[row] = row, walk.roots[tree]
    while n_walking:
        for _ in range(LEVELS):
            for index in range(n_walking):
                node = table[places[index]]
                value = X[rows[index], node.test >> 1]
                goes_right = value > node.threshold
                if len(categories) and category_set[places[index]] >= 0:
                    goes_right = value == value
                    if -1 < value < categories.shape[1]:
                        goes_right = not categories[category_set[places[index]], int(value)]
                if has_nan:
                    goes_right |= (value != value) & (node.test & 1 == 1)
                places[index] = node.children[np.uint64(goes_right)]
        n_before, n_walking = n_walking, 0
        for index in range(n_before):
            row, place = rows[index], places[index]
            outcomes[row] = table[place].children[1]
            rows[np.uint64(n_walking)], places[np.uint64(n_walking)] = row, place
            n_walking += table[place].children[0] != place
