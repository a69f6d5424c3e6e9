"""Compiled loops whose result for a row depends on that row alone, to the bit.

BLAS rounds differently for batches of different shapes, which would let the chunking decide
the fate of a row near a threshold. These loops always add in the same order.
"""

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import kernel, subroutine

_LANES = 128


def nearest_distances(queries: Floats, references: Floats, k: int) -> Floats:
    """Each query's distances to its `k` nearest references, ascending: (queries, k), float32."""
    squares = np.empty((len(queries), k), np.float32)
    # Copies, because each layout and read-only flag would be compiled anew.
    _search(queries.astype(np.float32, "C"), references.astype(np.float32, "C"), squares)
    return np.sqrt(squares, out=squares)


@kernel
def project(X: Floats, axes: Floats, product: Floats) -> None:
    """Add `X @ axes` to `product`, four features at a time."""
    whole = X.shape[1] // 4 * 4
    for i in range(len(X)):
        x, row = X[i], product[i]
        for f in range(whole, len(x)):
            for j in range(len(row)):
                row[j] += x[f] * axes[f, j]
        for f in range(0, whole, 4):
            x0, x1, x2, x3 = x[f], x[f + 1], x[f + 2], x[f + 3]
            a0, a1, a2, a3 = axes[f], axes[f + 1], axes[f + 2], axes[f + 3]
            for j in range(len(row)):
                row[j] += (x0 * a0[j] + x1 * a1[j]) + (x2 * a2[j] + x3 * a3[j])


@kernel
def _search(queries: Floats, references: Floats, nearest: Floats) -> None:
    """Fill `nearest` with squared distances, one query at a time against all references at once."""
    n, width = references.shape
    columns = np.zeros((width, n), np.float32)
    for j in range(n):
        for f in range(width):
            columns[f, j] = references[j, f]
    squares = np.zeros((n + _LANES - 1) // _LANES * _LANES, np.float32)
    lanes = np.zeros(2 * _LANES, np.float32).view(np.int32)
    for j in range(n, len(squares)):
        squares[j] = np.inf
    for i in range(len(queries)):
        _squared_distances(queries[i], columns, squares[:n])
        _smallest(squares, lanes[:_LANES], lanes[_LANES:], nearest[i])


@subroutine
def _squared_distances(query: Floats, columns: Floats, squares: Floats) -> None:
    """Fill `squares` for one query, four features at a time to save loads and stores."""
    q0, c0 = query[0], columns[0]
    for j in range(len(squares)):
        squares[j] = (c0[j] - q0) * (c0[j] - q0)
    odd = 1 + (len(query) - 1) % 4
    for f in range(1, odd):
        q0, c0 = query[f], columns[f]
        for j in range(len(squares)):
            squares[j] += (c0[j] - q0) * (c0[j] - q0)
    for f in range(odd, len(query), 4):
        q0, q1, q2, q3 = query[f], query[f + 1], query[f + 2], query[f + 3]
        c0, c1, c2, c3 = columns[f], columns[f + 1], columns[f + 2], columns[f + 3]
        for j in range(len(squares)):
            a, b, c, d = c0[j] - q0, c1[j] - q1, c2[j] - q2, c3[j] - q3
            squares[j] += (a * a + b * b) + (c * c + d * d)


@subroutine
def _smallest(squares: Floats, lane_minima: Ints, chosen: Ints, nearest: Floats) -> None:
    """Fill `nearest` with the smallest of `squares`, ascending.

    Laid out in rows of _LANES, the k smallest values lie in the k lanes with the smallest minima.
    Vector instructions find those lanes, which leaves few values to look at one by one.
    """
    bits = squares.view(np.int32)  # floats that are not negative sort like their bits
    lane_minima[:] = np.iinfo(np.int32).max
    for start in range(0, len(bits), _LANES):
        row = bits[start : start + _LANES]
        for lane in range(_LANES):
            lane_minima[lane] = min(lane_minima[lane], row[lane])
    bound = _bound_on_smallest(lane_minima, len(nearest))
    nearest[:] = np.inf
    n_chosen = 0
    for lane in range(_LANES):
        chosen[n_chosen] = lane
        n_chosen += lane_minima[lane] <= bound
    for lane in chosen[:n_chosen]:
        for j in range(lane, len(bits), _LANES):
            if bits[j] <= bound:
                insert_sorted(nearest, squares[j])


@subroutine
def _bound_on_smallest(values: Ints, k: int) -> int:
    """A number that at least `k` of the values do not exceed, and few more, by bisection."""
    low, high = 0, np.iinfo(np.int32).max
    for _ in range(15):
        middle, count = np.int32((low + high) // 2), np.int32(0)
        for j in range(len(values)):
            count = np.int32(count + (values[j] <= middle))
        low, high = (low, int(middle)) if count >= k else (int(middle), high)
    return high


@subroutine
def insert_sorted(ascending: Floats, value: float) -> None:
    """Put `value` in its place and drop the largest, with no branch to mispredict."""
    for j in range(len(ascending) - 1, 0, -1):
        ascending[j] = min(ascending[j], max(ascending[j - 1], value))
    ascending[0] = min(ascending[0], value)
