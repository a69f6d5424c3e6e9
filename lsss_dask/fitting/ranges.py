"""Where the rows that a model learnt from lie, so that new data far from them can be noticed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.data.schema import SCORE, TOPIC, Schema
from lsss_dask.fitting.marginals import Marginals

_MOST_ROWS, _MOST_CELLS = 20_000, 1_000_000
_SLACK = 0.1  # of a range's width, on each side
_SELDOM_MISSING = 0.1


@dataclass(frozen=True)
class Ranges:
    """Each feature's range in training. Sparse data has none: a new word is simply ignored."""

    low: Floats
    high: Floats
    far: Floats  # how much farther out a value is worth a note, however few rows have it
    complete: Bools  # whether it was seldom missing
    marginals: Marginals | None = None
    hashed: tuple[int, ...] = ()  # the features of text and codes, which are 0 if nothing is known

    @classmethod
    def of(cls, parts: Sequence[Matrix], schema: Schema) -> Self | None:
        """Return the ranges of `parts`: the target's rows and a random sample of the sources'."""
        if schema.sparse:
            return None
        ends = np.array([_ends(X[:: len(X) // _MOST_ROWS + 1]) for X in parts if len(X)])
        low, high = np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])
        width = np.where(high > low, high - low, np.inf)  # a model ignores a constant
        low, high, far = low - _SLACK * width, high + _SLACK * width, width
        for column, values in schema.categories.items():
            low[column], high[column], far[column] = 0, len(values) - 1, np.inf
        own = next(X[:: X.size // _MOST_CELLS + 1] for X in parts if len(X))
        hashed = [j for j, (_, part) in schema.derived.items() if part.startswith((TOPIC, SCORE))]
        complete = _missing(own, hashed).mean(axis=0) < _SELDOM_MISSING
        return cls(low, high, far, complete, Marginals.of(own, schema.categories), tuple(hashed))

    def count(self, X: Floats) -> Ints:
        """Return by column the rows outside the range, those far outside, and the missing."""
        beyond = np.maximum(self.low - X, X - self.high)
        found = beyond > 0, beyond > self.far, _missing(X, self.hashed) & self.complete
        return np.asarray(np.sum(found, axis=1))


def _missing(X: Floats, hashed: Sequence[int]) -> Bools:
    missing = np.isnan(X)
    if hashed:
        missing[:, hashed] |= X[:, hashed] == 0
    return missing


def _ends(X: Matrix) -> Floats:
    """Each column's lowest and highest values, but for one in a thousand."""
    ordered, known = np.sort(X, axis=0), np.count_nonzero(~np.isnan(X), axis=0)
    places = np.array([known // 1000, np.maximum(known - 1 - known // 1000, 0)])
    return np.take_along_axis(ordered, places, axis=0).astype(np.float64)
