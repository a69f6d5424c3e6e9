"""Give every split a test: three masks that say which rows of a tile go right.

A mask holds one bit for each row of a tile. All masks sit in one array, in this order:

    no row | every row | one per label | each column's tables | one per category split |
    64 outputs | temporaries
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.models.trees.ensemble import Trees, round_down
from lsss_dask.models.trees.search import MISSING_BIT, Search, plan_search

NO_ROW, EVERY_ROW, FIRST_LABEL = range(3)
MOST_THRESHOLDS = 2**MISSING_BIT - 1  # in one column; a feature with more gets several columns

# A column is a feature, the ranks among its thresholds, and the places of its masks.
FEATURE, ZERO_RANK, RANK_BITS, MISSING_MASK, LOW_TABLE, HIGH_TABLE, END = range(7)
# A step is seven masks. RESULT = RIGHT where the first three say that a row goes right, else LEFT;
# then TOGGLED ^= RESULT, unless that is NO_ROW.
HIGH, LOW, MISSING, LEFT, RIGHT, RESULT, TOGGLED = range(7)


class Splits(NamedTuple):
    columns: Ints
    search: Search
    tests: Ints  # nodes x (HIGH, LOW, MISSING)
    category_steps: Ints  # which fill the masks of the category splits
    first_output: int


def make_steps(tests: Ints, left: Ints, right: Ints, result: Ints, toggled: Ints | int) -> Ints:
    steps = np.empty((len(tests), 7), np.uint32)
    steps[:, :LEFT], steps[:, LEFT], steps[:, RIGHT] = tests, left, right
    steps[:, RESULT], steps[:, TOGGLED] = result, toggled
    return steps


def plan_splits(trees: Trees, dtype: DTypeLike, n_labels: int = 0) -> Splits:
    """The tests of all nodes, for rows of float32 or float64."""
    numeric = np.flatnonzero((trees.left >= 0) & (trees.category_set < 0))
    by_set = np.flatnonzero((trees.left >= 0) & (trees.category_set >= 0))
    owner, edges, goes_right = _category_edges(trees, by_set)
    is_first = np.isinf(edges)
    thresholds = np.concatenate([trees.threshold[numeric], edges])
    columns, search, tests = _tabulate(
        np.concatenate([trees.feature[numeric], trees.feature[by_set[owner]]]),
        round_down(thresholds, dtype),
        np.concatenate([trees.missing_right[numeric], is_first]),
        FIRST_LABEL + n_labels,
    )
    first_set = int(columns[:, END].max(initial=FIRST_LABEL + n_labels))
    own = first_set + owner
    steps = make_steps(
        tests[len(numeric) :], np.where(is_first, EVERY_ROW, own), goes_right, own, NO_ROW
    )
    node_tests = np.full((len(trees.left), 3), NO_ROW, np.uint32)
    node_tests[numeric] = tests[: len(numeric)]
    node_tests[by_set, HIGH] = first_set + np.arange(len(by_set)) - 1  # a test takes HIGH + 1 whole
    return Splits(columns, search, node_tests, steps, first_set + len(by_set))


def _category_edges(trees: Trees, nodes: Ints) -> tuple[Ints, Floats, Ints]:
    """A set of codes as thresholds: which of `nodes`, where, and whether rows past it go right.

    Each node's first is infinite, and is passed by NaN alone. The others ascend.
    """
    goes_right = ~trees.categories[trees.category_set[nodes]]
    goes_right = np.pad(goes_right, [(0, 0), (1, 1)], constant_values=True)
    changes = np.diff(goes_right, axis=1, prepend=False)
    goes_right[:, 0] = trees.missing_right[nodes]
    owner, place = np.nonzero(changes)
    # Codes are whole parts, so 0 starts just above -1.
    edges = np.select([place == 0, place == 1], [np.inf, -1], np.nextafter(place - 1.0, 0))
    return owner, edges, np.where(goes_right[owner, place], EVERY_ROW, NO_ROW)


def count_category_steps(trees: Trees) -> int:
    return len(_category_edges(trees, np.flatnonzero(trees.category_set >= 0))[0])


def _tabulate(
    features: Ints, thresholds: Floats, missing_right: Bools, first_mask: int
) -> tuple[Ints, Search, Ints]:
    """The columns, the search among their thresholds, and each comparison's test."""
    features, thresholds, position = _sort_splits(features, thresholds)
    place = (np.arange(len(features)) - np.searchsorted(features, features)) % MOST_THRESHOLDS
    starts, column_of = np.flatnonzero(place == 0), np.cumsum(place == 0) - 1
    counts = np.diff(starts, append=len(features))
    zero_ranks = np.bincount(column_of[thresholds < 0], minlength=len(starts))
    columns = np.column_stack([features[starts], zero_ranks, *_place_tables(counts, first_mask)])

    column, least_rank_to_go_right = column_of[position], place[position] + 1
    high, low = np.divmod(least_rank_to_go_right, 1 << columns[column, RANK_BITS] // 2)
    missing = np.where(missing_right, columns[column, MISSING_MASK], NO_ROW)
    tests = [columns[column, HIGH_TABLE] + high, columns[column, LOW_TABLE] + low, missing]
    return columns, plan_search(thresholds, counts), np.column_stack(tests)


def _sort_splits(features: Ints, thresholds: Floats) -> tuple[Ints, Floats, Ints]:
    """The distinct pairs of feature and threshold in order, and where each given pair is."""
    values, value_index = np.unique(thresholds, return_inverse=True)
    pairs, position = np.unique(features * len(values) + value_index, return_inverse=True)
    return pairs // len(values), values[pairs % len(values)], position


def _place_tables(counts: Ints, first_mask: int) -> tuple[Ints, ...]:
    """The fields from RANK_BITS to END, for columns with these numbers of thresholds."""
    rank_bits = np.frexp(counts)[1].astype(np.int64)
    n_low, n_high = 1 << rank_bits // 2, (counts >> rank_bits // 2) + 2
    end = first_mask + np.cumsum(1 + n_low + n_high)
    return rank_bits, end - n_high - n_low - 1, end - n_high - n_low, end - n_high, end
