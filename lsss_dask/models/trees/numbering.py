"""Number each tree's leaves from left to right, and give the numbers a place in a row's words."""

from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Bools, Ints
from lsss_dask.models.trees.ensemble import Trees

# A tree's field is some bits of one 64-bit word. Its leaf 0 is the ensemble's FIRST_LEAF.
WORD, SHIFT, N_BITS, FIRST_LEAF = range(4)
SPARE_BITS = 2  # below the first field, so that one shift gives a number times four


class Numbering(NamedTuple):
    """The numbers of each tree's counted leaves. Any other leaf gets that of a neighbour."""

    before: Ints  # for each node, the counted leaves to its left in its tree
    below: Ints  # and those under it
    depth: Ints  # the splits above it that have counted leaves on both sides
    position: Ints  # a counted leaf's number through the whole ensemble
    fields: Ints  # one per tree
    n_words: int


def number_leaves(trees: Trees, counted: Bools, first_word: int = 0) -> Numbering:
    """Number the leaves whose nodes are `counted`, in fields from `first_word` on."""
    levels = _splits_by_level(trees)
    below = counted.astype(np.int64)
    for splits in reversed(levels):
        below[splits] = below[trees.left[splits]] + below[trees.right[splits]]
    before, depth = np.zeros_like(below), np.zeros_like(below)
    for splits in levels:
        left, right = trees.left[splits], trees.right[splits]
        before[left], before[right] = before[splits], before[splits] + below[left]
        depth[left] = depth[right] = depth[splits] + (below[left] * below[right] > 0)
    fields, n_words = _place_fields(below[trees.roots].tolist(), first_word)
    position = before + fields[trees.node_tree, FIRST_LEAF]
    return Numbering(before, below, depth, position, fields, n_words)


def _splits_by_level(trees: Trees) -> list[Ints]:
    levels, nodes = [], trees.roots
    while len(splits := nodes[trees.left[nodes] >= 0]):
        levels.append(splits)
        nodes = np.concatenate([trees.left[splits], trees.right[splits]])
    return levels


def _place_fields(counts: list[int], word: int) -> tuple[Ints, int]:
    """The fields of trees with these numbers of leaves, and the words up to the last one."""
    fields, shift, first_leaf = [], SPARE_BITS, 0
    for count in counts:
        n_bits = count.bit_length()  # a field of all ones is left to mean "no leaf"
        if shift + n_bits > 64:
            word, shift = word + 1, SPARE_BITS
        fields.append((word, shift if n_bits else 0, n_bits, first_leaf))
        shift, first_leaf = shift + n_bits, first_leaf + count
    return np.array(fields, np.int64), word + 1


def read_fields(words: Ints, fields: Ints) -> Ints:
    """Trees x rows: the positions of the leaves that `words` (words x rows) name."""
    word, shift, n_bits, first_leaf = fields.T[:, :, None]
    positions: Ints = (words[word[:, 0]] >> shift & (1 << n_bits) - 1) + first_leaf
    return positions


def blank_fields(tree_sets: Ints, fields: Ints) -> Ints:
    """Words x sets: all ones in the fields of the trees that are not in each packed set."""
    blanks = np.zeros((fields[-1, WORD] + 1, len(tree_sets)), np.int64)
    outside = np.ascontiguousarray(~tree_sets.T)
    for tree, (word, shift, n_bits, _) in enumerate(fields):
        blanks[word] |= (outside[tree >> 6] >> (tree & 63) & 1) * ((1 << n_bits) - 1 << shift)
    return blanks
