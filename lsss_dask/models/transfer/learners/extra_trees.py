"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), grown in one call of a kernel.

On a few hundred rows, scikit-learn spends nine tenths of each tree's time checking its arguments.
"""

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.compiled import kernel, subroutine
from lsss_dask.models.trees import Trees
from lsss_dask.models.trees.ensemble import set_table


def grow_extra_trees(
    X: Floats,
    outputs: Floats,
    bags: Floats,
    n_tried: int,
    least_rows: int,
    rng: np.random.Generator,
) -> Trees:
    """A tree for each row of `bags`, which weighs the rows. A leaf holds the mean of each output.

    A split is the best, by squared error, of one random cut in each of `n_tried` columns.
    """
    room = int((2 * (np.count_nonzero(bags, axis=1) // least_rows) + 1).sum())
    left, feature = np.full((2, room), -1)
    threshold, weight, gain = np.zeros((3, room))
    missing_right, means = np.zeros(room, bool), np.zeros((room, outputs.shape[1]))
    level, roots = outputs.mean(axis=0, dtype=float), np.empty(len(bags), np.int64)
    columns, centred = np.array(X.T, float, order="C"), np.array(outputs - level, float, order="C")
    n_nodes = 0
    for tree, bag in enumerate(np.asarray(bags, float)):
        roots[tree] = n_nodes
        nodes = (left, feature, threshold, missing_right, weight, gain, means)
        n_nodes = _grow(
            columns, centred, bag, n_tried, least_rows, int(rng.integers(2**62)), n_nodes, *nodes
        )
    left = left[:n_nodes]
    return Trees(
        n_features=X.shape[1],
        roots=roots,
        left=left,
        right=np.where(left < 0, -1, left + 1),
        feature=feature[:n_nodes],
        threshold=threshold[:n_nodes],
        missing_right=missing_right[:n_nodes],
        category_set=np.full(n_nodes, -1),
        categories=set_table([]),
        weight=weight[:n_nodes],
        gain=gain[:n_nodes],
        values=means[:n_nodes][left < 0] + level,
    )


@kernel
def _grow(
    columns: Floats,
    outputs: Floats,
    bag: Floats,
    n_tried: int,
    least_rows: int,
    seed: int,
    root: int,
    left: Ints,
    feature: Ints,
    threshold: Floats,
    missing_right: Bools,
    weight: Floats,
    gain: Floats,
    means: Floats,
) -> int:
    """Write one tree's nodes from `root` on, breadth first, and return the next free node."""
    rows, order = np.flatnonzero(bag), np.arange(len(columns))
    starts, stops = np.zeros(2 * len(rows) + 1, np.int64), np.full(2 * len(rows) + 1, len(rows))
    state, sums = np.full(1, seed, np.uint64), np.empty(outputs.shape[1])
    node, n_nodes = root, root + 1
    while node < n_nodes:
        start, stop = starts[node - root], stops[node - root]
        own, is_pure = rows[start:stop], True
        for row in own:
            weight[node] += bag[row]
            for j in range(len(sums)):
                means[node, j] += bag[row] * outputs[row, j]
                is_pure &= outputs[row, j] == outputs[own[0], j]
        for j in range(len(sums)):
            means[node, j] /= weight[node]
        n_left_to_try = 0 if is_pure or len(own) < 2 * least_rows else n_tried
        for place in range(len(order)):
            if not n_left_to_try:
                break
            other = place + int(_uniform(state) * (len(order) - place))
            order[place], order[other] = order[other], order[place]
            values = columns[order[place]]
            cut, nan_right = _random_cut(values, own, state), _uniform(state) < 0.5
            if cut != cut:
                continue
            n_left_to_try -= 1
            found = _gain(
                values,
                cut,
                nan_right,
                own,
                outputs,
                bag,
                means[node],
                weight[node],
                least_rows,
                sums,
            )
            if found > gain[node]:
                gain[node], feature[node] = found, order[place]
                threshold[node], missing_right[node] = cut, nan_right
        if gain[node] > 0:
            middle = start + _partition(
                own, columns[feature[node]], threshold[node], missing_right[node]
            )
            left[node], child = n_nodes, n_nodes - root
            starts[child], stops[child], starts[child + 1], stops[child + 1] = (
                start,
                middle,
                middle,
                stop,
            )
            n_nodes += 2
        node += 1
    return n_nodes


@subroutine
def _uniform(state: Ints) -> float:
    """The next number of a linear congruential generator, with Knuth's constants."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(state[0] >> np.uint64(11)) / 2.0**53


@subroutine
def _random_cut(values: Floats, rows: Ints, state: Ints) -> float:
    """A threshold within the rows' values, or NaN if these do not differ."""
    low, high, any_missing = np.inf, -np.inf, False
    for row in rows:
        value = values[row]
        any_missing |= value != value
        low, high = value if value < low else low, value if value > high else high
    if low < high or (low == high and any_missing):
        return low + _uniform(state) * (high - low)
    return np.nan


@subroutine
def _goes_right(value: float, cut: float, nan_right: bool) -> bool:
    return (value > cut) | (nan_right & (value != value))


@subroutine
def _gain(
    values: Floats,
    cut: float,
    nan_right: bool,
    rows: Ints,
    outputs: Floats,
    bag: Floats,
    mean: Floats,
    total: float,
    least_rows: int,
    sums: Floats,
) -> float:
    """How much a cut lowers the squared error, or 0 if a side has too few rows."""
    n_right, right = 0, 0.0
    sums[:] = 0
    for row in rows:
        goes = _goes_right(values[row], cut, nan_right)
        n_right, right = n_right + goes, right + goes * bag[row]
        for j in range(len(sums)):
            sums[j] += goes * bag[row] * (outputs[row, j] - mean[j])
    if min(n_right, len(rows) - n_right) < least_rows or right >= total:
        return 0.0
    squares = 0.0
    for each in sums:
        squares += each * each
    return squares * total / (right * (total - right))


@subroutine
def _partition(rows: Ints, values: Floats, cut: float, nan_right: bool) -> int:
    """Move the rows that go left to the front, and return their number."""
    n_left = 0
    for place in range(len(rows)):
        if not _goes_right(values[rows[place]], cut, nan_right):
            rows[place], rows[n_left] = rows[n_left], rows[place]
            n_left += 1
    return n_left
