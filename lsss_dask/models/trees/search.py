"""Rank values among a column's sorted thresholds, with no branch that depends on a value.

A few thresholds are all compared with every value. For more, a guide cuts the column's range into
equal cells and lists how many thresholds lie before each. That leaves those inside the value's
cell: halve them until `WINDOW` remain (rarely needed), and compare with these at once.
"""

from typing import NamedTuple

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import borrowing
from lsss_dask.models.trees.simd import as_word, load_from, popcount

MISSING_BIT = 15  # a rank has 16 bits, and the top one marks NaN
WINDOW = 8  # thresholds compared with a value at once
FEW = 3 * WINDOW  # thresholds, up to which a guide saves nothing
CELLS_PER_THRESHOLD = 3

START, COUNT, GUIDE, MOST_IN_CELL = range(4)


class Search(NamedTuple):
    thresholds: Floats  # column after column, each followed by a window of infinities
    guides: Ints
    layout: Ints  # columns x (START in thresholds, COUNT, start of GUIDE, MOST_IN_CELL)
    grids: Floats  # columns x (origin, cells per unit)


def plan_search(thresholds: Floats, counts: Ints) -> Search:
    """The search for columns that hold `counts` of the `thresholds` each, in order."""
    stops = np.cumsum(counts)
    layout = np.zeros((len(counts), 4), np.int64)
    layout[:, START] = stops - counts + WINDOW * np.arange(len(counts))
    layout[:, COUNT] = counts
    guides, n_cells = [np.zeros(0, np.uint16)], 0
    grids = np.zeros((len(counts), 2), thresholds.dtype)
    for column in np.flatnonzero(counts > FEW):
        grids[column], in_cell = _grid(thresholds[stops[column] - counts[column] : stops[column]])
        guides.append((np.cumsum(in_cell) - in_cell).astype(np.uint16))
        layout[column, GUIDE], layout[column, MOST_IN_CELL] = n_cells, in_cell.max()
        n_cells += len(in_cell)
    padded = np.insert(thresholds, np.repeat(stops, WINDOW), np.inf)
    return Search(padded, np.concatenate(guides), layout, grids)


@np.errstate(all="ignore")
def _grid(thresholds: Floats) -> tuple[tuple[float, float], Ints]:
    """A grid, and the thresholds in each cell. The outermost few share the end cells.

    Ranks are exact, rounding and overflow included, because `_find_cells` does the same
    arithmetic, and that never puts a larger number in an earlier cell.
    """
    n_cells = CELLS_PER_THRESHOLD * len(thresholds)
    origin, end = thresholds[WINDOW // 2], thresholds[-WINDOW // 2]
    scale = n_cells / (end - origin)
    cells = np.fmin(np.fmax((thresholds - origin) * scale, 0), n_cells - 1)
    return (origin, scale), np.bincount(cells.astype(np.intp), minlength=n_cells)


@borrowing
def rank(values: Floats, search: Search, column: int, counts: Ints, ranks: Ints) -> None:
    """Count the column's thresholds below each value, and flag NaN. `counts` is scratch."""
    layout, grid = search.layout[column], search.grids[column]
    thresholds = search.thresholds[layout[START] : layout[START] + layout[COUNT]]
    padded = search.thresholds[layout[START] :]
    guide = search.guides[layout[GUIDE] : layout[GUIDE] + CELLS_PER_THRESHOLD * layout[COUNT]]
    if len(thresholds) <= FEW:
        _compare_with_all(values, padded, len(thresholds), counts)
        for row in range(len(values)):
            ranks[row] = counts[row]
    elif layout[MOST_IN_CELL] <= WINDOW:
        _find_cells(values, grid[0], grid[1], len(guide), counts)
        for row in range(len(values)):
            ranks[row] = _rank_from(guide[counts[row]], padded, values[row])
    else:
        _find_cells(values, grid[0], grid[1], len(guide), counts)
        for row in range(len(values)):
            counts[row] = guide[counts[row]]
        left = layout[MOST_IN_CELL]
        while left > WINDOW:
            half = (left + 1) // 2
            for row in range(len(values)):
                middle = np.uint64(min(counts[row] + half - 1, len(thresholds)))
                counts[row] += half * (padded[middle] < values[row])
            left //= 2
        for row in range(len(values)):
            ranks[row] = _rank_from(counts[row], padded, values[row])
    for row in range(len(values)):
        ranks[row] |= (values[row] != values[row]) << MISSING_BIT


@borrowing
def _rank_from(first: int, padded: Floats, value: float) -> int:
    """The rank of a value that is known to be in the window from `first`."""
    return int(first + popcount(as_word(load_from(padded, first, WINDOW) < value)))


@borrowing
def _compare_with_all(values: Floats, padded: Floats, n_thresholds: int, counts: Ints) -> None:
    for row in range(len(values)):
        counts[row] = 0
    for first in range(0, n_thresholds, WINDOW):
        for row in range(len(values)):
            count = counts[row]
            for offset in range(WINDOW):
                count += padded[np.uint64(first + offset)] < values[row]
            counts[row] = count


@borrowing
def _find_cells(values: Floats, origin: float, scale: float, n_cells: int, cells: Ints) -> None:
    """Place each value in the grid. NaN is in the first cell."""
    first, last = np.float32(0), np.float32(n_cells - 1)
    for row in range(len(values)):
        cell = (values[row] - origin) * scale
        cell = cell if cell > first else first
        cells[row] = np.int32(cell if cell < last else last)
