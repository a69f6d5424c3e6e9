"""The numbers behind Figure 1 of the LSSS paper, from two histograms of scores on one grid."""

import math

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.conformal.convolution import log_p_convolution

_MOST_POINTS = 32
_INVISIBLE_AREA = 5e-4  # as a share of the plot


def subset_curve(target: Ints, source: Ints) -> tuple[Ints, Floats]:
    """Some sizes, and for each the set p-value of that many lowest-scoring source rows.

    The curve is flat but for a short fall, so each new point halves the least certain interval.
    """
    running = np.cumsum(source)
    n_rows = int(running[-1])

    def p_value(size: int) -> float:
        return math.exp(log_p_convolution(target, np.diff(np.minimum(running, size), prepend=0)))

    points = {size: p_value(size) for size in {max(n_rows * i // 4, 1) for i in range(5)}}
    while True:
        sizes = np.array(sorted(points))
        values = np.array([points[size] for size in sizes])
        room = (np.diff(sizes) - 1) / n_rows * np.abs(np.diff(values))
        if len(points) == _MOST_POINTS or room.max(initial=0) < _INVISIBLE_AREA:
            return sizes, values
        middle = int(sizes[room.argmax() :][:2].sum()) // 2
        points[middle] = p_value(middle)


def instance_curve(target: Ints, source: Ints) -> tuple[Ints, Floats]:
    """Return a step curve: numbers of lowest-scoring rows, and the last row's p-value at each."""
    no_better = np.cumsum(target[::-1])[::-1]
    occupied = source > 0
    return np.cumsum(source)[occupied], (no_better[occupied] + 1) / (target.sum() + 1)
