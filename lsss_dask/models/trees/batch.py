"""What the kernels are handed. Numba compiles again for each type of array, so there are few."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lsss_dask.arrays import Bools, Ints, Matrix

BATCH_VALUES = 1 << 21  # converted at a time, which bounds the copies made of the input


def batch_rows(X: Matrix, most_rows: int, multiple: int) -> Iterator[slice]:
    """Runs of rows that hold up to about `BATCH_VALUES` stored values each."""
    n_rows = X.shape[0]
    size = min(most_rows, BATCH_VALUES * n_rows // max(X.size, n_rows, 1))
    size = multiple * max(1, size // multiple)
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def pack(tree_sets: Bools) -> Ints:
    """A sets x trees table of membership, as one bit per tree."""
    padded = np.pad(tree_sets, [(0, 0), (0, -tree_sets.shape[1] % 64)])
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view(np.int64)


def check_rows(X: Matrix, n_rows: int, n_features: int) -> None:
    """Raise ValueError unless `X` has this shape, since the kernels check no bounds."""
    if X.shape != (n_rows, n_features):
        raise ValueError(f"expected {n_rows} rows of {n_features} features")


def check_sets(tree_sets: Ints, chosen: Ints, n_rows: int, n_trees: int) -> None:
    if tree_sets.shape[1:] != (-(-n_trees // 64),) or tree_sets.dtype != np.int64:
        raise ValueError(f"tree_sets must be packed from {n_trees} trees")
    if chosen.shape != (n_rows,):
        raise ValueError(f"expected a set of trees for each of {n_rows} rows")
    if n_rows and not 0 <= chosen.min() <= chosen.max() < len(tree_sets):
        raise IndexError(f"there are only {len(tree_sets)} sets of trees")


def read_only(array: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A C-ordered, read-only view, of a copy if need be."""
    view = np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY"]).view()
    view.flags.writeable = False
    return view


def frozen(value: Any) -> Any:
    """Nested named tuples with every array read-only, as some are after crossing a cluster."""
    if isinstance(value, tuple):
        return type(value)(*map(frozen, value))
    return read_only(value) if np.ndim(value) else value


def aligned_zeros(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % 64)
