"""The characteristic function of a small draw's sum, worked out for each number of rows drawn.

Few rows leave no frequency of `K` negligible, and then it is quicker not to transform `K` at all.
"""

import numpy as np

from lsss_dask.arrays import Bools, Complexes, Floats, Ints
from lsss_dask.compiled import kernel
from lsss_dask.conformal.tilting import Coins

MOST_DRAWN = 64

# Newton's identities alternate in sign, and magnify rounding by exp(sum of squared odds) at worst.
_LARGEST_CHANCE = 0.08
_MOST_POWERS = 19  # after which those odds are below rounding
_FREQUENCIES_AT_A_TIME = 64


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
    period, n_rows, likely = len(circle), n_drawn(coins), _is_likely(coins)
    rows, chance, offset = coins.rows[~likely], coins.chance[~likely], coins.offset[~likely]
    odds = chance / (1 - chance)
    terms, power_sums = rows * odds, []
    while len(power_sums) < n_rows and np.abs(terms).sum() > 1e-19:
        positions = -(len(power_sums) + 1) * offset % period
        power_sums.append(np.fft.rfft(np.bincount(positions, terms, period))[frequencies])
        terms = -terms * odds
    drawn = np.where(coins.sign < 0, 1 - coins.chance, coins.chance)
    left = np.where(coins.sign < 0, coins.chance, 1 - coins.chance)
    each_row = np.repeat(np.flatnonzero(likely), coins.rows[likely])
    found = _draw(
        np.array(power_sums, complex).reshape(len(power_sums), len(frequencies)),
        drawn[each_row],
        left[each_row],
        coins.offset[each_row] % period,
        frequencies,
        circle,
        n_rows,
    )
    # `T` counts the likeliest levels by the rows that they leave behind.
    shift = int((coins.rows * coins.offset)[coins.sign < 0].sum()) % period
    scale = np.exp(rows @ np.log1p(-chance))
    return np.asarray(found * circle[-frequencies * shift % period] * scale)


def _is_likely(coins: Coins) -> Bools:
    return np.asarray((coins.sign < 0) | (coins.chance > _LARGEST_CHANCE))


@kernel
def _draw(
    power_sums: Complexes,
    drawn: Floats,
    left: Floats,
    offset: Ints,
    frequencies: Ints,
    circle: Complexes,
    n_rows: int,
) -> Complexes:
    """Take in the unlikely rows by Newton's identities, then toss each likely one's coin."""
    found = np.empty(len(frequencies), np.complex128)
    turn = np.empty(_FREQUENCIES_AT_A_TIME, np.complex128)
    for first in range(0, len(found), len(turn)):
        width = min(len(turn), len(found) - first)
        by_count = np.zeros((n_rows + 1, width), np.complex128)
        for at in range(width):
            by_count[0, at] = 1
        for count in range(1, n_rows + 1):
            new = by_count[count]
            for power in range(min(count, len(power_sums))):
                sums, fewer = power_sums[power, first:], by_count[count - 1 - power]
                for at in range(width):
                    new[at] += sums[at] * fewer[at]
            for at in range(width):
                new[at] *= 1 / count
        for row in range(len(drawn)):
            for at in range(width):
                turn[at] = drawn[row] * circle[frequencies[first + at] * offset[row] % len(circle)]
            fewest = max(n_rows - (len(drawn) - 1 - row), 0)  # that the other rows could complete
            for count in range(n_rows, fewest - 1, -1):
                new, fewer, stays = by_count[count], by_count[max(count - 1, 0)], left[row]
                for at in range(width):
                    new[at] = stays * new[at] + (turn[at] * fewer[at] if count else 0)
        for at in range(width):
            found[first + at] = by_count[n_rows, at]
    return found
