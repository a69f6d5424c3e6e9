"""A small range on a large offset, such as seconds since 1970, made to survive float32."""

import numpy as np

from lsss_dask.arrays import Floats

_FEWEST_STEPS = 1 << 12  # of float32, across the middle half of a column's values


def offsets_of(X: Floats) -> dict[int, float]:
    """A round value near the middle of each column whose differences float32 would blur."""
    offsets = {}
    for column in np.flatnonzero(((X.astype(np.float32) != X) & ~np.isnan(X)).any(axis=0)).tolist():
        values = np.unique(X[~np.isnan(X[:, column]), column])
        low, middle, high = values[[len(values) // 4, len(values) // 2, 3 * len(values) // 4]]
        if len(values) > 1 and high - low < _FEWEST_STEPS * np.spacing(np.float32(abs(middle))):
            step = 2 ** np.ceil(np.log2(high - low))  # a model must not quote one row's value
            offsets[column] = float(np.round(middle / step) * step)
    return offsets
