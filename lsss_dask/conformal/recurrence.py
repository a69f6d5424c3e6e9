"""The tail of tilted coins, by convolving one level after another.

This adds only positive numbers, so it resolves a tail that the rounding errors of a Fourier
transform would bury. It is much slower than the transform.
"""

import math
from collections.abc import Sequence

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.conformal.tilting import Coins

NEGLIGIBLE = 1e-32
MOST_CELLS = 10_000_000
MOST_ADDITIONS = 500_000_000


def tail_by_recurrence(coins: Coins) -> float | None:
    """The tail, or None if that would take more than about a second."""
    # The two widest levels, which would make the table huge, stay out of it. Measured from the
    # widest, that level adds nothing to T and only has to complete K.
    *others, second, widest = np.argsort(coins.variance).tolist()
    moves = (coins.sign * [np.ones_like(coins.offset), coins.offset - coins.offset[widest]]).T
    goal = np.array([coins.count, coins.total - coins.count * coins.offset[widest]])
    convolved = _convolve(coins, others, moves)
    if convolved is None:
        return None
    table, corner = convolved
    (fewest, completing), (first, chances) = _binomial(coins, widest), _binomial(coins, second)
    if table.size * len(chances) > MOST_ADDITIONS:
        return None

    tail = 0.0
    for heads, chance in enumerate(chances, first):
        count, total = goal - corner - heads * moves[second]
        needed = coins.sign[widest] * (count - np.arange(len(table))) - fewest
        possible = (needed >= 0) & (needed < len(completing))
        by_total = completing[needed[possible]] @ table[possible, : max(total + 1, 0)]
        tail += chance * by_total @ np.exp(coins.slope * (total - np.arange(len(by_total))))
    return float(tail)


def _convolve(coins: Coins, levels: Sequence[int], moves: Ints) -> tuple[Floats, Ints] | None:
    """The joint distribution of K and T over these levels, and the (K, T) of its first cell."""
    table: Floats = np.ones((1, 1))
    corner, additions = np.zeros(2, np.int64), 0
    for level in levels:
        fewest, chances = _binomial(coins, level)
        reach = (len(chances) - 1) * moves[level]
        shape = table.shape + np.abs(reach)
        additions += table.size * len(chances) + shape.prod()
        if shape.prod() > MOST_CELLS or additions > MOST_ADDITIONS:
            return None
        grown = np.zeros(shape)
        for heads, chance in enumerate(chances):
            row, column = heads * moves[level] - np.minimum(reach, 0)
            grown[row : row + table.shape[0], column : column + table.shape[1]] += chance * table
        rows, columns = (np.flatnonzero(grown.max(axis) > NEGLIGIBLE) for axis in (1, 0))
        table = grown[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        corner += fewest * moves[level] + np.minimum(reach, 0) + (rows[0], columns[0])
    return table, corner


def _binomial(coins: Coins, level: int) -> tuple[int, Floats]:
    """A level's smallest count that is not negligible, and the chances from there on."""
    rows, chance = int(coins.rows[level]), float(coins.chance[level])
    mode = int((rows + 1) * chance)
    reach = int(12 * math.sqrt(rows * chance)) + 30
    odds = chance / (1 - chance)
    up = np.arange(mode, min(mode + reach, rows))
    down = np.arange(mode, max(mode - reach, 0), -1)
    above = np.cumprod((rows - up) / (up + 1) * odds)
    below = np.cumprod(down / (rows - down + 1) / odds)
    chances = np.concatenate([below[::-1], [1], above])
    chances /= chances.sum()
    kept = np.flatnonzero(chances > NEGLIGIBLE)
    return mode - len(below) + int(kept[0]), chances[kept]
