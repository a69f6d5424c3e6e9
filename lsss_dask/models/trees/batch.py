"""What the kernels are handed. Numba compiles again for each type of array, so there is one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lsss_dask.arrays import Floats, Ints

BATCH_VALUES = 1 << 21  # converted at a time, which bounds the copies made of the input


class Batch(NamedTuple):
    """Everything about some rows except their features. A kernel fills in the last two."""

    codes: Ints
    tree_sets: Ints  # rows x words: a bit for each tree that counts towards `matched`
    scores: Floats
    matched: Floats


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
