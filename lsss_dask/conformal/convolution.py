"""Equation 1 of the LSSS paper, evaluated exactly from two histograms of scores on a grid.

It equals the chance that as many rows as the target has, drawn from the pooled rows, sum to at
most the target's sum: a convolution with one binomial factor per level of the grid.
"""

import math

import numpy as np

from lsss_dask.arrays import Ints, counts_up_to
from lsss_dask.conformal.inversion import tail_by_inversion
from lsss_dask.conformal.recurrence import tail_by_recurrence
from lsss_dask.conformal.tilting import Coins, tilt


def log_p_convolution(target_counts: Ints, source_counts: Ints) -> float:
    """The natural log of the set p-value. Both histograms count rows at levels 0, 1, 2, ..."""
    if target_counts.sum() > source_counts.sum():
        # Draw the smaller set: a high sum for the source is a low one on the mirrored grid.
        target_counts, source_counts = source_counts[::-1], target_counts[::-1]
    levels = np.flatnonzero(target_counts + source_counts)
    target = target_counts[levels].astype(np.int64)
    pooled = target + source_counts[levels].astype(np.int64)
    levels -= levels[0]
    levels //= max(1, np.gcd.reduce(levels))

    below = int((target - counts_up_to(pooled, target.sum())) @ levels)
    above = int((counts_up_to(pooled[::-1], target.sum())[::-1] - target) @ levels)
    if above == 0:
        return 0.0
    coins = tilt(levels, target, pooled)
    return min(0.0, coins.log_scale + math.log(_tail(coins, (below, above))))


def _tail(coins: Coins, room: tuple[int, int]) -> float:
    usual = coins.usual_tail
    tail = tail_by_inversion(coins, room, negligible=1e-13 * usual)
    if tail > 1e-2 * usual:
        return tail
    # The target's sum lies in a wide gap between likely sums, where inversion loses digits.
    exact = tail_by_recurrence(coins)
    if exact is not None:
        return exact
    return max(tail_by_inversion(coins, room, negligible=1e-18 * usual), 1e-16 * usual)
