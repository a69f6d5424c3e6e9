"""A k-d tree for many points in few dimensions. SciPy orders the points, and a kernel searches.

Node i has the children 2i and 2i + 1, each with half of its points and their bounding box. Leaves
are large, and are scanned with vector instructions.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import kernel, subroutine
from lsss_dask.divergence.kernels import insert_sorted

_LARGEST_LEAF = 64


@dataclass(frozen=True)
class BoxTree:
    order: Ints  # of the points, in which neighbours are close together
    leaves: Floats  # by (leaf, coordinate, point), filled up with infinity
    boxes: Floats  # by (node, lower or upper corner, coordinate)

    @classmethod
    def of(cls, points: Floats) -> Self:
        points = points.astype(np.float64, copy=False)
        order = KDTree(points, _LARGEST_LEAF // 2, compact_nodes=False).indices
        edges = np.array([0, len(points)])
        while np.diff(edges).max() > _LARGEST_LEAF:
            edges = np.sort(np.r_[edges, (edges[:-1] + edges[1:]) // 2])
        points, n_leaves = points[order], len(edges) - 1
        places = edges[:-1, None] + np.arange(_LARGEST_LEAF)
        padded = np.vstack([points, np.full(points.shape[1], np.inf)])
        leaves = padded[np.where(places < edges[1:, None], places, -1)].transpose(0, 2, 1)
        boxes = np.zeros((2 * n_leaves, 2, points.shape[1]))
        for corner, extreme in enumerate((np.minimum, np.maximum)):
            boxes[n_leaves:, corner] = extreme.reduceat(points, edges[:-1])
            for n in n_leaves >> np.arange(1, n_leaves.bit_length()):
                children = boxes[2 * n : 4 * n, corner]
                boxes[n : 2 * n, corner] = extreme(children[::2], children[1::2])
        return cls(order, np.ascontiguousarray(leaves), boxes)

    def kth_distances(self, queries: Floats, k: int) -> Floats:
        """Return each query's distance to its k-th neighbour; quickest in a tree's `order`."""
        squares = np.empty(len(queries))
        _search(queries.astype(np.float64, "C"), self.leaves, self.boxes, k, squares)
        return np.sqrt(squares)


@kernel
def _search(queries: Floats, leaves: Floats, boxes: Floats, k: int, found: Floats) -> None:
    nearest, squares = np.empty(k), np.empty(_LARGEST_LEAF)
    nodes, gaps = np.empty(128, np.int64), np.empty(128)  # a stack, with the nearest box on top
    for i in range(len(queries)):
        nearest[:], nodes[0], gaps[0], top = np.inf, 1, 0.0, 0
        while top >= 0:
            node = nodes[top]
            if gaps[top] >= nearest[k - 1]:
                top -= 1
            elif node >= len(leaves):
                top -= 1
                _scan(queries, i, leaves, node - len(leaves), squares, nearest)
            else:
                left, right = (
                    _gap(queries, i, boxes, 2 * node),
                    _gap(queries, i, boxes, 2 * node + 1),
                )
                nearer = 2 * node + (right < left)
                nodes[top], gaps[top] = nearer ^ 1, max(left, right)
                top += 1
                nodes[top], gaps[top] = nearer, min(left, right)
        found[i] = nearest[k - 1]


@subroutine
def _gap(queries: Floats, i: int, boxes: Floats, node: int) -> float:
    """The squared distance from query `i` to a node's box."""
    total = 0.0
    for f in range(queries.shape[1]):
        side = max(boxes[node, 0, f] - queries[i, f], queries[i, f] - boxes[node, 1, f], 0.0)
        total += side * side
    return total


@subroutine
def _scan(
    queries: Floats, i: int, leaves: Floats, leaf: int, squares: Floats, nearest: Floats
) -> None:
    squares[:] = 0
    for f in range(queries.shape[1]):
        at = queries[i, f]
        for j in range(leaves.shape[2]):
            squares[j] += (leaves[leaf, f, j] - at) * (leaves[leaf, f, j] - at)
    n_nearer, farthest = 0, nearest[len(nearest) - 1]
    for j in range(len(squares)):  # gathered first, with no branch to mispredict
        square = squares[j]
        squares[n_nearer] = square
        n_nearer += square < farthest
    for j in range(n_nearer):
        insert_sorted(nearest, squares[j])
