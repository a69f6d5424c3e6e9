"""Shapley values of trees, where an absent column follows each split by its training weights.

These are Lundberg's path-dependent TreeSHAP values, found in another way. Let each column be
present with probability t. The chance of reaching a leaf is then a polynomial in t, and a
column's Shapley value is the integral over t of the derivative by its own presence (Owen, 1972).
Gauss-Legendre quadrature gives that exactly, from half as many points as a path has columns. Every
row visits every node, so the inner loops run over rows, and none of them branches.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import kernel, subroutine
from lsss_dask.models.trees import Trees

_ROWS_AT_ONCE = 128  # their state along a path stays in the processor's cache
_LEAST_SHARE = 1e-9  # of a split's weight, for a side that no training row took


class _Nodes(NamedTuple):
    """An entry for each node. `column`, `earlier` and `share` describe the split above it."""

    left: Ints
    right: Ints
    parent: Ints
    depth: Ints
    column: Ints  # that is credited
    earlier: Ints  # the nearest node above that a split on the same column leads to, or the root
    share: Floats  # of the weight that passes all of that column's splits down to here
    leaf: Ints  # its number, at a leaf


class _Edge(NamedTuple):
    """The step into a node."""

    passed: Floats  # by row: 1 if it took this way at all the column's splits above, or else 0
    passes: Floats  # and at this one too
    earlier_share: float
    share: float


class _Splits(NamedTuple):
    feature: Ints
    threshold: Floats
    missing_right: Ints
    category_set: Ints
    categories: Ints


class TreeShap:
    """Shapley values by column. `owners` gives each feature's; a column's are present together."""

    def __init__(self, trees: Trees, owners: Ints) -> None:
        trees.check()
        splits, n_nodes = np.flatnonzero(trees.left >= 0), len(trees.left)
        left, right = trees.left.astype(np.int64), trees.right.astype(np.int64)
        parent, column = np.full((2, n_nodes), -1)
        share, weight = np.ones(n_nodes), trees.weight.clip(np.finfo(np.float32).tiny)
        for side in (left[splits], right[splits]):
            parent[side], column[side] = splits, owners[trees.feature[splits]]
            share[side] = weight[side] / (weight[left[splits]] + weight[right[splits]])
        depth, earlier, n_columns = np.zeros((3, n_nodes), np.int64)
        leaf, reach = np.cumsum(left < 0) - 1, np.ones(n_nodes)
        self._nodes = _Nodes(
            left, right, parent, depth, column, earlier, share.clip(_LEAST_SHARE), leaf
        )
        _trace_paths(self._nodes, n_columns, reach)
        self._roots = trees.roots.astype(np.int64)
        self._n_points = np.maximum.reduceat(n_columns + 1, self._roots) // 2
        self._splits = _Splits(
            trees.feature.astype(np.int64),
            trees.threshold.astype(np.float64),
            trees.missing_right.astype(np.uint8),
            trees.category_set.astype(np.int64),
            trees.categories.astype(np.uint8),
        )
        self._values, self._width = np.array(trees.values, np.float64, order="C"), owners.max() + 1
        #: By output: the trees' sum when every column is absent.
        self.expected: Floats = reach[left < 0] @ self._values

    def __call__(self, X: Floats, slopes: Floats) -> Floats:
        """Return rows x columns, for each row's own weighted sum (`slopes`) of the outputs."""
        parts = np.zeros((len(X), self._width))
        rules, height = _quadrature(int(self._n_points.max())), int(self._nodes.depth.max()) + 1
        for first in range(0, len(X), _ROWS_AT_ONCE):
            rows = np.s_[first : first + _ROWS_AT_ONCE]
            features, weights = (np.array(A[rows].T, np.float64, order="C") for A in (X, slopes))
            found = np.zeros((self._width, weights.shape[1]))
            state = np.zeros((2, height, rules.shape[2], weights.shape[1]))
            trees = (self._roots, self._n_points, self._nodes, self._splits, self._values)
            _add_trees(*trees, rules, features, weights, state, found)
            parts[rows] = found.T
        return parts


@cache
def _quadrature(most_points: int) -> Floats:
    """Return Gauss-Legendre rules on (0, 1), by (number of points, point or weight, point)."""
    rules = np.zeros((most_points + 1, 2, most_points))
    for n in range(1, most_points + 1):
        points, weights = np.polynomial.legendre.leggauss(n)
        rules[n, :, :n] = (points + 1) / 2, weights / 2
    return rules


@kernel
def _trace_paths(nodes: _Nodes, n_columns: Ints, reach: Floats) -> None:
    """Fill in what depends on the nodes above. Until then, `share` is of one split alone."""
    for node in range(len(reach)):
        parent = nodes.parent[node]
        if parent < 0:
            continue
        above = parent
        while nodes.parent[above] >= 0 and nodes.column[above] != nodes.column[node]:
            above = nodes.parent[above]
        nodes.depth[node], nodes.earlier[node] = nodes.depth[parent] + 1, above
        n_columns[node] = n_columns[parent] + (nodes.parent[above] < 0)
        reach[node] = reach[parent] * nodes.share[node]
        nodes.share[node] *= nodes.share[above]


@kernel
def _add_trees(
    roots: Ints,
    n_points: Ints,
    nodes: _Nodes,
    splits: _Splits,
    values: Floats,
    rules: Floats,
    X: Floats,
    slopes: Floats,
    state: Floats,
    parts: Floats,
) -> None:
    """Walk each tree depth first. Rows are the last axis of every array that has them."""
    n_rows, height = X.shape[1], state.shape[1]
    reach, below = state[0], state[1]  # by depth and point: the chance to get here, and its value
    passes, goes_right = np.ones((height, n_rows)), np.empty((height, n_rows))
    value = np.empty(n_rows)
    reach[0] = 1.0
    for tree in range(len(roots)):
        node, n, descending = roots[tree], n_points[tree], True
        while n and (descending or node != roots[tree]):
            depth, parent, is_leaf = nodes.depth[node], nodes.parent[node], nodes.left[node] < 0
            if depth:
                earlier = nodes.earlier[node]
                edge = _Edge(
                    passes[nodes.depth[earlier]],
                    passes[depth],
                    nodes.share[earlier],
                    nodes.share[node],
                )
                credited = parts[nodes.column[node]]
                if descending:
                    _follow(edge, goes_right[depth - 1], node == nodes.right[parent])
                if is_leaf:
                    _weigh(values[nodes.leaf[node]], slopes, value)
                for point in range(n):
                    t, weight = rules[n, 0, point], rules[n, 1, point]
                    if is_leaf:
                        _visit_leaf(
                            edge,
                            t,
                            weight,
                            reach[depth - 1, point],
                            value,
                            below[depth - 1, point],
                            credited,
                        )
                    elif descending:
                        _descend(
                            edge,
                            t,
                            reach[depth - 1, point],
                            reach[depth, point],
                            below[depth, point],
                        )
                    else:
                        _ascend(
                            edge, t, weight, below[depth, point], below[depth - 1, point], credited
                        )
            if descending and not is_leaf:
                _decide(splits, node, X, goes_right[depth])
                node = nodes.left[node]
            elif node == nodes.left[parent]:
                node, descending = nodes.right[parent], True
            else:
                node, descending = parent, False


@subroutine
def _decide(splits: _Splits, node: int, X: Floats, goes_right: Floats) -> None:
    x, threshold = X[splits.feature[node]], splits.threshold[node]
    missing_right, chosen = splits.missing_right[node] == 1, splits.category_set[node]
    if chosen < 0:
        for row in range(len(x)):
            goes_right[row] = (x[row] > threshold) | ((x[row] != x[row]) & missing_right)
        return
    goes_left = splits.categories[chosen]
    for row in range(len(x)):
        if -1 < x[row] < len(goes_left):
            goes_right[row] = 1 - goes_left[int(x[row])]
        else:
            goes_right[row] = x[row] == x[row] or missing_right


@subroutine
def _follow(edge: _Edge, goes_right: Floats, is_right: bool) -> None:
    for row in range(len(goes_right)):
        edge.passes[row] = edge.passed[row] * (goes_right[row] if is_right else 1 - goes_right[row])


@subroutine
def _weigh(outputs: Floats, slopes: Floats, value: Floats) -> None:
    for row in range(len(value)):
        value[row] = outputs[0] * slopes[0, row]
    for output in range(1, len(outputs)):
        if outputs[output]:
            for row in range(len(value)):
                value[row] += outputs[output] * slopes[output, row]


@subroutine
def _chances(edge: _Edge, t: float) -> tuple[float, float, float]:
    """The chance to take the edge: if the row left the column's path above, here, or not at all."""
    before = t + (1 - t) * edge.earlier_share
    absent = (1 - t) * edge.share
    return edge.share / edge.earlier_share, absent / before, (t + absent) / before


@subroutine
def _slopes(edge: _Edge, t: float, weight: float) -> tuple[float, float]:
    """What the edge adds to the log chance's derivative: if the row leaves here, or does not."""
    before = (1 - edge.earlier_share) / (t + (1 - t) * edge.earlier_share)
    now = (1 - edge.share) / (t + (1 - t) * edge.share)
    return weight * (-1 / (1 - t) - before), weight * (now - before)


@subroutine
def _descend(edge: _Edge, t: float, above: Floats, reach: Floats, below: Floats) -> None:
    gone, leaving, staying = _chances(edge, t)
    for row in range(len(above)):
        chance = leaving if edge.passed[row] else gone
        reach[row] = above[row] * (staying if edge.passes[row] else chance)
        below[row] = 0.0


@subroutine
def _ascend(
    edge: _Edge, t: float, weight: float, below: Floats, above: Floats, credited: Floats
) -> None:
    leaving, staying = _slopes(edge, t, weight)
    for row in range(len(above)):
        credited[row] += below[row] * (staying if edge.passes[row] else leaving * edge.passed[row])
        above[row] += below[row]


@subroutine
def _visit_leaf(
    edge: _Edge,
    t: float,
    weight: float,
    reach: Floats,
    value: Floats,
    above: Floats,
    credited: Floats,
) -> None:
    gone, leaving, staying = _chances(edge, t)
    if_leaving, if_staying = _slopes(edge, t, weight)
    for row in range(len(above)):
        passed, passes = edge.passed[row], edge.passes[row]
        chance = leaving if passed else gone
        worth = reach[row] * value[row] * (staying if passes else chance)
        credited[row] += worth * (if_staying if passes else if_leaving * passed)
        above[row] += worth
