"""The tail of tilted coins, by convolving one level after another.

This adds only positive numbers, so it resolves a tail that the rounding errors of a Fourier
transform would bury. It is much slower than the transform.
"""

import math

import numpy as np

from lsss_dask.arrays import Floats
from lsss_dask.conformal.tilting import Coins

NEGLIGIBLE = 1e-32
MOST_CELLS = 10_000_000
MOST_ADDITIONS = 1_000_000_000


def tail_by_recurrence(coins: Coins) -> float | None:
    """The tail, or None if that would take more than about a second."""
    *others, last = np.argsort(coins.variance)
    # Measured from the widest level, that level adds nothing to T and only has to complete K.
    offset = coins.offset - coins.offset[last]
    total = coins.total - coins.count * int(coins.offset[last])

    table, corner, additions = np.ones((1, 1)), np.zeros(2, np.int64), 0
    for level in others:
        fewest, chances = _binomial(int(coins.rows[level]), float(coins.chance[level]))
        move = coins.sign[level] * np.array([1, offset[level]])
        reach = (len(chances) - 1) * move
        shape = table.shape + np.abs(reach)
        additions += table.size * len(chances) + shape.prod()
        if shape.prod() > MOST_CELLS or additions > MOST_ADDITIONS:
            return None
        grown = np.zeros(shape)
        for heads, chance in enumerate(chances):
            row, column = heads * move - np.minimum(reach, 0)
            grown[row : row + table.shape[0], column : column + table.shape[1]] += chance * table
        rows, columns = (np.flatnonzero(grown.max(axis) > NEGLIGIBLE) for axis in (1, 0))
        table = grown[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        corner += fewest * move + np.minimum(reach, 0) + (rows[0], columns[0])

    fewest, chances = _binomial(int(coins.rows[last]), float(coins.chance[last]))
    needed = coins.sign[last] * (coins.count - corner[0] - np.arange(len(table))) - fewest
    possible = (needed >= 0) & (needed < len(chances))
    slack = total - corner[1] - np.arange(table.shape[1])
    by_total = chances[needed[possible]] @ table[possible]
    return float(by_total[slack >= 0] @ np.exp(coins.slope * slack[slack >= 0]))


def _binomial(rows: int, chance: float) -> tuple[int, Floats]:
    """The smallest count that is not negligible, and the chances from there on."""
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
