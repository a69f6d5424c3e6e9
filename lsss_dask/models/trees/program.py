"""Turn a forest into a straight-line program over masks. docs/kernel.md has the pictures.

A mask holds one bit for each row of a tile. All masks sit in one array, in this order:

    no row | every row | one per label | each column's tables | outputs | temporaries

The outputs come in words of 64: a bit per tree for "voted for the row's label"; then, if there
are impure leaves, a bit per tree for "reached one", and the digits of that leaf's number.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import kernel
from lsss_dask.models.trees.nodes import Nodes
from lsss_dask.models.trees.search import MISSING_BIT, Search, plan_search

NO_ROW, EVERY_ROW, FIRST_LABEL = range(3)
IRRELEVANT = -1  # in place of a mask, at a leaf whose rows will not look at the output
MOST_THRESHOLDS = 2**MISSING_BIT - 1  # in one column; a feature with more gets several columns

# A column is a feature, the ranks among its thresholds, and the places of its masks.
FEATURE, ZERO_RANK, RANK_BITS, MISSING_MASK, LOW_TABLE, HIGH_TABLE, END = range(7)
# A step is six masks: RESULT = RIGHT where the first three say that a row goes right, else LEFT.
HIGH, LOW, MISSING, LEFT, RIGHT, RESULT = range(6)
# A numbering says which outputs number a tree's impure leaves, and the outcome of leaf 0.
FIRST_DIGIT, N_DIGITS, FIRST_OUTCOME = range(3)


class Program(NamedTuple):
    columns: Ints
    search: Search
    steps: Ints
    numberings: Ints  # one per tree
    shares: Floats
    first_output: int
    n_outputs: int
    n_masks: int


def compile_program(nodes: Nodes) -> Program:
    """Every output is a tree's own splits over different leaves, so one kind of step does all."""
    first_table = FIRST_LABEL + nodes.n_classes + 1
    columns, search, tests = _tabulate_splits(nodes, first_table)
    numberings, n_outputs = _number_impure_leaves(nodes)
    first_output = int(columns[:, END].max(initial=first_table))
    first_temporary = first_output + n_outputs

    parts = []
    for tree, output, masks in _outputs(nodes, numberings):
        steps, free = np.empty((len(masks), 6), np.uint32), np.empty_like(masks)
        count = _list_steps(nodes.children[tree], tests[tree], masks, first_temporary, free, steps)
        steps[count - 1, RESULT] = first_output + output
        parts.append(steps[:count].copy())
    steps = np.concatenate(parts)
    n_masks = max(first_temporary, int(steps[:, RESULT].max()) + 1)
    return Program(
        columns, search, steps, numberings, nodes.shares, first_output, n_outputs, n_masks
    )


def _tabulate_splits(nodes: Nodes, first_mask: int) -> tuple[Ints, Search, Ints]:
    """The columns, the search among their thresholds, and each node's HIGH, LOW and MISSING."""
    splits = np.flatnonzero(nodes.feature >= 0)
    features, thresholds, position = _sort_splits(nodes.feature[splits], nodes.threshold[splits])
    place = (np.arange(len(features)) - np.searchsorted(features, features)) % MOST_THRESHOLDS
    starts, column_of = np.flatnonzero(place == 0), np.cumsum(place == 0) - 1
    counts = np.diff(starts, append=len(features))
    zero_ranks = np.bincount(column_of[thresholds < 0], minlength=len(starts))
    columns = np.column_stack([features[starts], zero_ranks, *_place_tables(counts, first_mask)])

    column, least_rank_to_go_right = column_of[position], place[position] + 1
    high, low = np.divmod(least_rank_to_go_right, 1 << columns[column, RANK_BITS] // 2)
    missing = np.where(nodes.missing_goes_right[splits], columns[column, MISSING_MASK], NO_ROW)
    tests = np.zeros((len(nodes.feature), 3), np.uint32)
    tests[splits, HIGH] = columns[column, HIGH_TABLE] + high
    tests[splits, LOW] = columns[column, LOW_TABLE] + low
    tests[splits, MISSING] = missing
    return columns, plan_search(thresholds, counts), tests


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


def _number_impure_leaves(nodes: Nodes) -> tuple[Ints, int]:
    """Each tree's numbering, and how many outputs there are in all."""
    counts = np.add.reduceat(nodes.impure, nodes.bounds[:-1], dtype=np.int64).tolist()
    output = _whole_words(len(counts)) * (2 if any(counts) else 1)
    numberings, outcome = [], nodes.n_classes
    for count in counts:
        n_digits = max(count - 1, 0).bit_length()
        if output % 64 + n_digits > 64:  # keep each number within one word
            output = _whole_words(output)
        numberings.append((output if n_digits else 0, n_digits, outcome))
        output, outcome = output + n_digits, outcome + count
    return np.array(numberings, np.int64), _whole_words(output)


def _whole_words(n_bits: int) -> int:
    return n_bits + -n_bits % 64


def _outputs(nodes: Nodes, numberings: Ints) -> Iterator[tuple[slice, int, Ints]]:
    """For each output: its tree's nodes, its index, and the mask that it takes at each leaf."""
    for index, (first_digit, n_digits, first_outcome) in enumerate(numberings):
        tree = slice(*nodes.bounds[index : index + 2])
        outcome = nodes.outcome[tree]
        impure = outcome >= nodes.n_classes
        yield tree, index, np.where(impure, NO_ROW, FIRST_LABEL + outcome)
        if impure.any():
            yield tree, _whole_words(len(numberings)) + index, np.where(impure, EVERY_ROW, NO_ROW)
        for place in range(n_digits):
            digit = np.where((outcome - first_outcome) >> place & 1, EVERY_ROW, NO_ROW)
            yield tree, first_digit + place, np.where(impure, digit, IRRELEVANT)


@kernel
def _list_steps(
    children: Ints, tests: Ints, masks: Ints, first_temporary: int, free: Ints, steps: Ints
) -> int:
    """List the steps that carry one tree's leaf `masks` up to its root; return their number.

    A split whose two sides agree needs no step. `free` is a stack of temporaries to reuse.
    """
    count, n_free, unused = 0, 0, first_temporary
    for node in range(len(masks) - 1, -1, -1):
        left = right = masks[node]
        if children[node, 0] >= 0:
            left, right = masks[children[node, 0]], masks[children[node, 1]]
        if left == IRRELEVANT or right == IRRELEVANT:
            left = right = max(left, right)
        if left == right and node > 0:
            masks[node] = left
            continue
        for operand in (left, right):
            if operand >= first_temporary:
                free[n_free] = operand
                n_free += 1
        if n_free == 0:
            free[0], n_free, unused = unused, 1, unused + 1
        n_free -= 1
        masks[node] = free[n_free]
        for field in (HIGH, LOW, MISSING):
            steps[count, field] = tests[node, field]
        steps[count, LEFT], steps[count, RIGHT], steps[count, RESULT] = left, right, masks[node]
        count += 1
    return count
