"""DeepLIFT's rescale rule: a curved step passes on each part times the slope of its secant."""

from collections.abc import Callable

import numpy as np

from lsss_dask.arrays import Floats


def secant(function: Callable[[Floats], Floats], values: Floats, reference: Floats) -> Floats:
    """Return the slopes of an elementwise function from `reference` to `values`."""
    step, least = values - reference, 1e-7 * abs(reference) + 1e-11
    step = np.where(abs(step) < least, least, step)  # where they meet, it is the tangent's
    return (function(reference + step) - function(reference + 0 * step)) / step


def adding_up(parts: Floats, totals: Floats) -> Floats:
    """Return the parts with what they lack of each row's total shared out by their sizes."""
    sizes = abs(parts)
    sizes[~sizes.any(axis=1)] = 1
    lacking = (totals - parts.sum(axis=1)) / sizes.sum(axis=1)
    return np.asarray(parts + sizes * lacking[:, None])
