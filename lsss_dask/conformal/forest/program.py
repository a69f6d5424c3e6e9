"""Turn a fitted forest into a straight-line program over masks. docs/kernel.md has the pictures.

A mask holds one bit for each row of a tile. All masks sit in one array, in this order:

    no row | every row | one per label | each column's tables | outputs | temporaries
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import kernel

NO_ROW, EVERY_ROW, FIRST_LABEL = range(3)
MISSING_BIT = 15  # a rank has 16 bits, and the top one marks NaN
MOST_THRESHOLDS = 2**MISSING_BIT - 1  # in one column; a feature with more gets several columns

# The fields of a column: a feature, its run of sorted thresholds, and where its masks go.
FEATURE, START, STOP, LOW_BITS, MISSING_MASK, LOW_TABLE, HIGH_TABLE, END = range(8)
# The fields of a step, all mask numbers: result = right where the split's test holds, else left.
HIGH, LOW, MISSING, LEFT, RIGHT, RESULT = range(6)
# The fields of a tree with impure leaves: which output bits number them, and their rows in `shares`.
TREE, FIRST_BIT, N_BITS, FIRST_SHARE = range(4)


class Program(NamedTuple):
    """Output bit t says that tree t voted for the row's label; later bits number impure leaves."""

    columns: Ints
    thresholds: Floats
    steps: Ints
    impure_trees: Ints
    shares: Floats  # impure leaves x labels; each tree's first row is zeros, for its pure leaves
    n_trees: int
    first_output: int
    n_output_words: int
    n_masks: int


def compile_trees(trees: Sequence[Any]) -> Program:
    """The program for scikit-learn's `tree_` objects."""
    first_table = FIRST_LABEL + trees[0].max_n_classes + 1
    columns, thresholds, tests = _tabulate_splits(trees, first_table)
    first_output = int(columns[:, END].max(initial=first_table))
    outputs, impure_trees, shares = _plan_outputs(trees)
    n_output_words = max(outputs) // 64 + 1
    first_temporary = first_output + 64 * n_output_words

    parts = []
    for bit, (index, leaf_masks) in outputs.items():
        tree = trees[index]
        children = np.column_stack([tree.children_left, tree.children_right])
        nodes, free = np.empty((2, tree.node_count), np.int64)
        operands = np.empty((tree.node_count, 3), np.uint32)
        n = _reduce(children, leaf_masks, first_temporary, free, nodes, operands)
        operands[n - 1, -1] = first_output + bit
        parts.append(np.hstack([tests[index][nodes[:n]], operands[:n]]))
    steps = np.concatenate(parts)
    n_masks = max(first_temporary, int(steps[:, RESULT].max()) + 1)
    sizes = len(trees), first_output, n_output_words, n_masks
    return Program(columns, thresholds, steps, impure_trees, shares, *sizes)


def _tabulate_splits(trees: Sequence[Any], first_mask: int) -> tuple[Ints, Floats, list[Ints]]:
    """The columns, their thresholds, and for each tree its nodes' HIGH, LOW and MISSING masks."""
    feature, threshold, missing_go_left = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "missing_go_to_left")
    )
    splits = np.flatnonzero(feature >= 0)
    feature, threshold = feature[splits], _round_down(threshold[splits])
    values, value_index = np.unique(threshold, return_inverse=True)
    _, example, position = np.unique(
        feature * len(values) + value_index, return_index=True, return_inverse=True
    )
    columns = _lay_out_columns(feature[example], first_mask)

    column = np.repeat(np.arange(len(columns)), columns[:, STOP] - columns[:, START])[position]
    least_rank_to_go_right = position - columns[column, START] + 1
    high, low = np.divmod(least_rank_to_go_right, 1 << columns[column, LOW_BITS])
    tests = np.zeros((len(missing_go_left), 3), np.uint32)
    tests[splits, HIGH] = columns[column, HIGH_TABLE] + high
    tests[splits, LOW] = columns[column, LOW_TABLE] + low
    tests[splits, MISSING] = np.where(
        missing_go_left[splits], NO_ROW, columns[column, MISSING_MASK]
    )
    ends = np.cumsum([tree.node_count for tree in trees])
    return columns, threshold[example], np.split(tests, ends[:-1])


def _round_down(thresholds: Floats) -> Floats:
    """A float32 exceeds a float64 exactly when it exceeds the float32 at or just below it."""
    nearest = thresholds.astype(np.float32)
    return np.nextafter(nearest, np.float32(-np.inf), out=nearest, where=nearest > thresholds)


def _lay_out_columns(features: Ints, first_mask: int) -> Ints:
    """The columns for a sorted list that names the feature of every threshold."""
    place_in_feature = np.arange(len(features)) - np.searchsorted(features, features)
    start = np.flatnonzero(place_in_feature % MOST_THRESHOLDS == 0)
    count = np.diff(start, append=len(features))
    low_bits = np.frexp(count)[1].astype(np.int64) // 2  # half of a rank's bits
    n_low, n_high = 1 << low_bits, (count >> low_bits) + 2
    end = first_mask + np.cumsum(1 + n_low + n_high)
    masks = end - n_high - n_low - 1, end - n_high - n_low, end - n_high, end
    return np.column_stack([features[start], start, start + count, low_bits, *masks])


def _plan_outputs(trees: Sequence[Any]) -> tuple[dict[int, tuple[int, Ints]], Ints, Floats]:
    """Each output bit's tree and the mask at each of its leaves; the impure trees; their shares."""
    outputs, impure_trees = {}, []
    shares = [np.zeros((0, trees[0].max_n_classes + 1))]
    bit, n_shares = len(trees) + -len(trees) % 64, 0  # the votes have their words to themselves
    for index, tree in enumerate(trees):
        proportions = tree.value[:, 0]
        pure, label = np.nonzero(proportions == 1)
        votes = np.full(tree.node_count, NO_ROW, np.int32)
        votes[pure] = FIRST_LABEL + label
        outputs[index] = index, votes

        impure = (tree.children_left < 0) & (votes == NO_ROW)
        if n_bits := int(impure.sum()).bit_length():
            if bit % 64 + n_bits > 64:  # keep each number within one word
                bit += -bit % 64
            numbers = np.cumsum(impure) * impure
            for place in range(n_bits):
                digits = np.where(numbers >> place & 1, EVERY_ROW, NO_ROW)
                outputs[bit + place] = index, digits.astype(np.int32)
            impure_trees.append((index, bit, n_bits, n_shares))
            shares.append(np.pad(proportions[impure], [(1, 0), (0, 1)]))
            bit, n_shares = bit + n_bits, n_shares + len(shares[-1])
    return outputs, np.array(impure_trees, np.int64).reshape(-1, 4), np.concatenate(shares)


@kernel
def _reduce(
    children: Ints, masks: Ints, first_temporary: int, free: Ints, nodes: Ints, operands: Ints
) -> int:
    """List the steps that carry the leaves' `masks` up to the root, and return their number.

    Step i belongs to `nodes[i]`, and `operands[i]` are its LEFT, RIGHT and RESULT.
    A node whose two sides agree needs no step.
    """
    n_steps, n_free, unused = 0, 0, first_temporary
    for node in range(len(masks) - 1, -1, -1):  # children come after their parent
        left = right = masks[node]
        if children[node, 0] >= 0:
            left, right = masks[children[node, 0]], masks[children[node, 1]]
        if left == right and node > 0:
            masks[node] = left
            continue
        for operand in (left, right):
            if operand >= first_temporary:
                free[n_free] = operand
                n_free += 1
        if n_free:
            n_free -= 1
            masks[node] = free[n_free]
        else:
            masks[node] = unused
            unused += 1
        nodes[n_steps] = node
        operands[n_steps, 0], operands[n_steps, 1], operands[n_steps, 2] = left, right, masks[node]
        n_steps += 1
    return n_steps
