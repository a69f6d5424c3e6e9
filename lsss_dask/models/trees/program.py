"""Turn trees into a straight-line program over masks. docs/performance.md has the pictures.

The program gives each row some 64-bit words. Each bit is an output: a digit of the number of a
leaf, or the answer that a tree's leaves give to a question of yes or no.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Ints, earlier_alike
from lsss_dask.compiled import kernel
from lsss_dask.models.trees.ensemble import Trees
from lsss_dask.models.trees.numbering import FIRST_LEAF, N_BITS, SHIFT, WORD, Numbering
from lsss_dask.models.trees.search import Search
from lsss_dask.models.trees.splits import (
    EVERY_ROW,
    HIGH,
    LEFT,
    LOW,
    MISSING,
    NO_ROW,
    RESULT,
    RIGHT,
    Splits,
    make_steps,
)

STRANDS = 8  # trees whose steps take turns


class Program(NamedTuple):
    columns: Ints
    search: Search
    steps: Ints
    stops: Ints  # where the steps of each word end
    n_labels: int
    first_output: int
    n_masks: int


def assemble(splits: Splits, words: list[Ints], n_labels: int = 0) -> Program:
    """The program that takes the steps in `words`, for one word after another."""
    steps = np.concatenate([splits.category_steps, *words])
    stops = len(splits.category_steps) + np.cumsum([len(word) for word in words])
    n_masks = max(splits.first_output + 64, int(steps[:, RESULT].max(initial=0))) + 1
    return Program(
        splits.columns, splits.search, steps, stops, n_labels, splits.first_output, n_masks
    )


def leaf_number_steps(trees: Trees, splits: Splits, numbering: Numbering) -> list[Ints]:
    """For each word, the steps that spell out leaf numbers: one a split, and one a digit."""
    fields, first_temporary = numbering.fields, splits.first_output + 64
    first_digits = splits.first_output + fields[:, SHIFT]
    tree, steps = _gray_code_steps(trees, splits, numbering, first_digits)

    # A binary digit is the Gray code's, toggled by the binary digit above.
    carrying, lower = np.nonzero(np.arange(1, 64) < fields[:, [N_BITS]])
    digit = first_digits[carrying] + fields[carrying, N_BITS] - 1 - lower
    no_tests = np.full((len(digit), 3), NO_ROW)
    carries = make_steps(no_tests, digit, digit, np.full_like(digit, first_temporary), digit - 1)

    tree = np.concatenate([tree, carrying])
    order = np.argsort(tree, kind="stable")
    steps, tree = np.concatenate([steps, carries])[order], tree[order]
    stops = np.cumsum(np.bincount(fields[tree, WORD], minlength=numbering.n_words))[:-1]
    words = zip(np.split(steps, stops), np.split(tree, stops), strict=True)
    return [_interleaved(*word, first_temporary) for word in words][fields[0, WORD] :]


def _interleaved(steps: Ints, tree: Ints, first_temporary: int) -> Ints:
    """The steps of several trees in turn, with temporaries of their own.

    A step waits for the one before it in its tree, so the processor overlaps only those of others.
    """
    strand = (tree % STRANDS).astype(steps.dtype)
    apart = first_temporary + (steps - first_temporary) * STRANDS + strand[:, None]
    steps = np.where(steps >= first_temporary, apart, steps)
    return steps[np.argsort(earlier_alike(strand), kind="stable")]


def _gray_code_steps(
    trees: Trees, splits: Splits, numbering: Numbering, first_digits: Ints
) -> tuple[Ints, Ints]:
    """Each split's tree and step, from the root down.

    A split parts the leaves from `first` to `stop` at `middle`. The rows whose leaf is at least
    `middle` are those at least at `first` if they go right, and at `stop` if not. In a Gray code,
    passing `middle` toggles one digit: the place of its lowest bit.
    """
    before, below, depth = numbering.before, numbering.below, numbering.depth
    nodes = np.flatnonzero((trees.left >= 0) & (below[trees.left] * below[trees.right] > 0))
    nodes = nodes[np.lexsort([depth[nodes], numbering.position[nodes]])]
    tree = trees.node_tree[nodes]
    first, middle = before[nodes], before[trees.right[nodes]]
    start = numbering.fields[tree, FIRST_LEAF] + tree  # n leaves have n + 1 boundaries
    at_least = np.full(below[trees.roots].sum() + trees.n_trees, NO_ROW)
    at_least[start] = EVERY_ROW
    at_least[start + middle] = result = splits.first_output + 64 + depth[nodes]
    digit = first_digits[tree] + np.frexp(middle & -middle)[1] - 1
    left, right = at_least[start + first + below[nodes]], at_least[start + first]
    return tree, make_steps(splits.tests[nodes], left, right, result, digit)


def answer_steps(trees: Trees, splits: Splits, leaf_masks: Ints) -> Iterator[Ints]:
    """For each word, the steps that give a row its bit of its leaf's mask in each of 64 trees."""
    children = np.column_stack([trees.left, trees.right])
    masks, bounds = leaf_masks.astype(np.int64), np.append(trees.roots, len(children))
    for first in range(0, trees.n_trees, 64):
        part = bounds[first : first + 65].astype(np.int64)
        steps = np.zeros((part[-1] - part[0], 7), np.uint32)
        free = np.empty(len(steps), np.int64)
        count = _carry_up(part, children, splits.tests, masks, splits.first_output, free, steps)
        steps, first_temporary = steps[:count], splits.first_output + 64
        is_root = steps[:, RESULT] < first_temporary
        yield _interleaved(steps, np.cumsum(is_root) - is_root, first_temporary)


@kernel
def _carry_up(
    bounds: Ints,
    children: Ints,
    tests: Ints,
    masks: Ints,
    first_output: int,
    free: Ints,
    steps: Ints,
) -> int:
    """List the steps that carry leaves' `masks` up to each tree's root; return their number.

    A split whose two sides agree needs no step. `free` is a stack of temporaries to reuse.
    """
    count, first_temporary = 0, first_output + 64
    for tree in range(len(bounds) - 1):
        n_free, unused = 0, first_temporary
        for node in range(bounds[tree + 1] - 1, bounds[tree] - 1, -1):
            left = right = masks[node]
            if children[node, 0] >= 0:
                left, right = masks[children[node, 0]], masks[children[node, 1]]
            if left == right and node > bounds[tree]:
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
        steps[count - 1, RESULT] = first_output + tree
    return count
