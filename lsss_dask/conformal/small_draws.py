"""The characteristic function of a small draw's sum, worked out for each number of rows drawn.

Few rows leave no frequency of `K` negligible, and then it is quicker not to transform `K` at all.
"""

import numpy as np

from lsss_dask.arrays import Bools, Complexes, Ints
from lsss_dask.conformal.tilting import Coins

MOST_DRAWN = 64

# Newton's identities alternate in sign, and magnify rounding by exp(sum of squared odds) at worst.
_LARGEST_CHANCE = 0.08
_MOST_POWERS = 19  # after which those odds are below rounding


def n_drawn(coins: Coins) -> int:
    """The number of rows in a draw."""
    return int(coins.count + coins.rows[coins.sign < 0].sum())


def products_per_frequency(coins: Coins) -> int:
    """A bound on the work of `at_count`."""
    return n_drawn(coins) * int(_MOST_POWERS + coins.rows[_is_likely(coins)].sum())


def at_count(coins: Coins, frequencies: Ints, circle: Complexes) -> Complexes:
    """The expectation of `exp(i * frequency * T)` over `K == count`, at each frequency.

    `circle` has the roots of unity, one for each step of the period.
    """
    likely, period = _is_likely(coins), len(circle)
    by_count = _unlikely_rows(coins, ~likely, frequencies, period)
    to_come = int(coins.rows[likely].sum())
    for level in np.flatnonzero(likely):
        turn, chance = circle[frequencies * coins.offset[level] % period], coins.chance[level]
        if coins.sign[level] > 0:
            drawn, left = chance * turn, 1 - chance
        else:  # `T` counts the rows that such a level leaves behind
            drawn, left = 1 - chance, chance * turn.conj()
        for _ in range(coins.rows[level]):
            useful = by_count[-to_come - 1 :]  # fewer rows could not be made up any more
            one_more = useful[:-1] * drawn
            useful *= left
            useful[1:] += one_more
            to_come -= 1
    return np.asarray(by_count[-1])


def _is_likely(coins: Coins) -> Bools:
    return np.asarray((coins.sign < 0) | (coins.chance > _LARGEST_CHANCE))


def _unlikely_rows(coins: Coins, levels: Bools, frequencies: Ints, period: int) -> Complexes:
    """These levels' part, by (rows drawn, frequency), from Newton's identities."""
    rows, chance, offset = coins.rows[levels], coins.chance[levels], coins.offset[levels]
    by_count = np.zeros((n_drawn(coins) + 1, len(frequencies)), complex)
    by_count[0] = np.exp(rows @ np.log1p(-chance))
    odds = chance / (1 - chance)
    terms, power_sums = rows * odds, []
    for count in range(1, len(by_count)):
        if np.abs(terms).sum() > 1e-19:
            on_circle = np.bincount(-count * offset % period, terms, period)
            power_sums.append(np.fft.rfft(on_circle)[frequencies])
            terms = -terms * odds
        for power, sums in enumerate(power_sums, 1):
            by_count[count] += sums * by_count[count - power]
        by_count[count] *= 1 / count
    return by_count
