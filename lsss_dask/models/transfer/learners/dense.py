"""Kernels for dense features, on tiles by (tile, feature, row), a vector of rows at once.

They are our own loops, since BLAS may round a row differently in a different batch.
"""

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import kernel
from lsss_dask.models.trees.simd import load_from, store_at

TILE = 64  # rows

_LEVEL_SCALE = 1.4  # a balanced pair of levels then varies as much as a number does


@kernel
def encode(
    by_column: Floats,
    columns: Ints,
    centre: Floats,
    scale: Floats,
    bend: Floats,
    codes: Floats,
    tiles: Floats,
) -> None:
    """Fill the tiles as `Features` describes. `by_column` is columns x rows."""
    n_numbers = len(centre)
    for j in range(len(columns)):
        for tile in range(len(tiles)):
            x, encoded = by_column[columns[j], tile * TILE : (tile + 1) * TILE], tiles[tile, j]
            if j < n_numbers:
                mean, factor, curvature = centre[j], scale[j], bend[j]
                for row in range(len(x)):
                    value = (x[row] - mean) * factor
                    bounded = np.float32(min(max(value, -1e6), 1e6) if value == value else 0.0)
                    encoded[row] = bounded / np.sqrt(np.float32(1) + curvature * bounded * bounded)
            else:
                code = codes[j - n_numbers]
                for row in range(len(x)):
                    encoded[row] = _LEVEL_SCALE * (x[row] == code)
            for row in range(len(x), TILE):
                encoded[row] = 0


@kernel
def apply_layer(tiles: Floats, weights: Floats, bias: Floats, out: Floats) -> None:
    """Fill `out` with max(0, inputs @ weights + bias)."""
    n_inputs, n_units = weights.shape
    whole, zeros = n_inputs - n_inputs % 4, np.zeros(TILE, np.float32)
    for tile in range(len(tiles)):
        x, units = tiles[tile], out[tile].reshape(-1)
        for unit in range(n_units):
            sums = load_from(zeros, 0, TILE) + bias[unit]
            for j in range(0, whole, 4):  # in pairs, so that few additions wait for another
                a = load_from(x, j * TILE, TILE) * weights[j, unit]
                b = load_from(x, (j + 1) * TILE, TILE) * weights[j + 1, unit]
                c = load_from(x, (j + 2) * TILE, TILE) * weights[j + 2, unit]
                d = load_from(x, (j + 3) * TILE, TILE) * weights[j + 3, unit]
                sums = sums + ((a + b) + (c + d))
            for j in range(whole, n_inputs):
                sums = sums + load_from(x, j * TILE, TILE) * weights[j, unit]
            store_at(units, unit * TILE, sums)
        for place in range(len(units)):
            units[place] = max(units[place], np.float32(0))


@kernel
def add_product(tiles: Floats, weights: Floats, margins: Floats) -> None:
    """Add features @ weights to `margins`, which are rows x outputs."""
    sums = np.empty(TILE)
    for tile in range(len(tiles)):
        own = margins[tile * TILE : (tile + 1) * TILE]
        for output in range(weights.shape[1]):
            for row in range(TILE):
                sums[row] = 0
            for j in range(len(weights)):
                weight = weights[j, output]
                for row in range(TILE):
                    sums[row] += tiles[tile, j, row] * weight
            for row in range(len(own)):
                own[row, output] += sums[row]
