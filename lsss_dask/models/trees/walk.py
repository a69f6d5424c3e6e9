"""Walk many rows down one tree at a time, for forests too large to decide every split."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.compiled import kernel, subroutine
from lsss_dask.models.trees.batch import BATCH_VALUES, Batch, frozen, read_only
from lsss_dask.models.trees.nodes import Nodes

GROUP = 128  # rows that descend together; they and one tree stay in cache
LEVELS = 6  # descended between two looks at which rows have arrived

# `test` is twice the column, plus one if NaN goes right. A leaf sends every row left, to itself,
# and keeps its outcome in place of a right child.
NODE = np.dtype([("test", "u4"), ("threshold", "f4"), ("children", "u4", 2)], align=True)


class Walk(NamedTuple):
    features: Ints  # those in use, which become the columns
    table: NDArray[Any]  # of NODE
    roots: Ints
    shares: Floats


def compile_walk(nodes: Nodes) -> Walk:
    is_split, roots = nodes.feature >= 0, nodes.bounds[:-1]
    features, column = np.unique(nodes.feature.clip(0), return_inverse=True)
    children = nodes.children + np.repeat(roots, np.diff(nodes.bounds))[:, None]
    table = np.empty(len(is_split), NODE)
    table["test"] = 2 * column + (nodes.missing_goes_right & is_split)
    table["threshold"] = np.where(is_split, nodes.threshold, np.inf)
    table["children"][:, 0] = np.where(is_split, children[:, 0], np.arange(len(table)))
    table["children"][:, 1] = np.where(is_split, children[:, 1], nodes.outcome)
    return Walk(features, table, roots, nodes.shares)


def run_walk(walk: Walk, batches: Iterable[tuple[Matrix, Batch]]) -> None:
    """Fill in the scores of each batch."""
    walk = frozen(walk)
    size = max(BATCH_VALUES // len(walk.features), 1)  # sparse rows grow when made dense
    for X, batch in batches:
        X = X if X.shape[1] == len(walk.features) else X[:, walk.features]
        for first in range(0, X.shape[0], size):
            block = X[first : first + size]
            block = read_only(block.toarray() if sp.issparse(block) else block, np.float32)
            part = Batch._make(field[first : first + size] for field in batch)
            scratch = np.empty((4, len(block)), np.uint32)
            _score_block(block, bool(np.isnan(block).any()), walk, part, scratch)


@kernel
def _score_block(X: Floats, any_missing: bool, walk: Walk, batch: Batch, scratch: Ints) -> None:
    codes, tree_sets, scores, matched = batch
    outcomes, set_sizes = scratch[0], scratch[1]
    for row in range(len(X)):
        scores[row] = matched[row] = set_sizes[row] = 0
    for tree in range(len(walk.roots)):
        for first in range(0, len(X), GROUP):
            group, root = X[first : first + GROUP], walk.roots[tree]
            _descend(group, any_missing, walk.table, root, scratch[2:], outcomes[first:])
        for row in range(len(X)):
            share = walk.shares[outcomes[row], codes[row]]
            in_set = tree_sets[row, tree >> 6] >> (tree & 63) & 1
            scores[row] += share
            matched[row] += share * in_set
            set_sizes[row] += in_set
    for row in range(len(X)):
        scores[row] = (len(walk.roots) - scores[row]) / len(walk.roots)
        matched[row] = (set_sizes[row] - matched[row]) / set_sizes[row]


@subroutine
def _descend(
    X: Floats, any_missing: bool, table: NDArray[Any], root: int, scratch: Ints, outcomes: Ints
) -> None:
    """Find each row's outcome. No branch depends on a value, so the rows' loads overlap."""
    rows, places, n_walking = scratch[0], scratch[1], len(X)
    for row in range(n_walking):
        rows[row], places[row] = row, root
    while n_walking:
        for _ in range(LEVELS):
            for index in range(n_walking):
                node = table[places[index]]
                value = X[rows[index], node.test >> 1]
                goes_right = value > node.threshold
                if any_missing:
                    goes_right |= (value != value) & (node.test & 1 == 1)
                places[index] = node.children[np.uint64(goes_right)]
        n_before, n_walking = n_walking, 0
        for index in range(n_before):
            row, place = rows[index], places[index]
            outcomes[row] = table[place].children[1]
            rows[np.uint64(n_walking)], places[np.uint64(n_walking)] = row, place
            n_walking += table[place].children[0] != place
