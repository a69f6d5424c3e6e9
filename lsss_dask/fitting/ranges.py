"""Where the rows that a model learnt from lie, so that new data far from them can be noticed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.data.schema import Schema
from lsss_dask.fitting.marginals import Marginals
from lsss_dask.names import numbered

_MOST_ROWS, _MOST_CELLS, _MOST_NAMED = 20_000, 1_000_000, 5
_SLACK = 0.1  # of a range's width, on each side
_SELDOM_MISSING = 0.1
_MANY_FAR, _MOST_OUTSIDE, _FEWEST_OUTSIDE = 0.01, 0.5, 10


@dataclass(frozen=True)
class Ranges:
    """For each column. Sparse data has none: a word that is new is simply ignored."""

    low: Floats
    high: Floats
    far: Floats  # how much farther out a value is worth a note, however few rows have it
    complete: Bools  # whether it was seldom missing
    marginals: Marginals | None = None  # version 0.2.0 stored none

    @classmethod
    def of(cls, parts: Sequence[Matrix], schema: Schema) -> Self | None:
        """`parts` are the target's rows and a random sample of the sources'."""
        if schema.sparse:
            return None
        ends = np.array([_ends(X[:: len(X) // _MOST_ROWS + 1]) for X in parts if len(X)])
        low, high = np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])
        width = np.where(high > low, high - low, np.inf)  # a model ignores a constant
        low, high, far = low - _SLACK * width, high + _SLACK * width, width
        for column, values in schema.categories.items():
            low[column], high[column], far[column] = 0, len(values) - 1, np.inf
        own = next(X[:: X.size // _MOST_CELLS + 1] for X in parts if len(X))
        complete = np.isnan(own).mean(axis=0) < _SELDOM_MISSING
        return cls(low, high, far, complete, Marginals.of(own, schema.categories))

    def count(self, X: Matrix) -> Ints:
        """By column: all rows, those outside the range, those far outside, and the missing."""
        X = X.toarray() if sp.issparse(X) else X
        beyond = np.maximum(self.low - X, X - self.high)
        found = (np.ones(X.shape, bool), beyond > 0, beyond > self.far, np.isnan(X) & self.complete)
        return np.array([each.sum(axis=0) for each in found])

    @staticmethod
    def notes(counts: Ints, schema: Schema) -> Iterator[str]:
        """From the sum of `count` over the new data."""
        names = schema.feature_names or numbered(schema.n_features)
        shares = counts[1:] / counts[0]
        outside, missing = (counts[[1, 3]] >= _FEWEST_OUTSIDE) & (shares[[0, 2]] > _MOST_OUTSIDE)
        found = [
            (shares[0 if outside[j] else 1, j], j, "values far outside those")
            for j in np.flatnonzero(outside | (shares[1] > _MANY_FAR)).tolist()
        ]
        found += [(shares[2, j], j, "") for j in np.flatnonzero(missing).tolist()]
        for share, column, what in sorted(found, reverse=True)[:_MOST_NAMED]:
            what = "categories other than those" if what and column in schema.categories else what
            problem = (
                f"{what} that the model learnt from" if what else "no value, unlike the target"
            )
            yield (
                f"In {share:.0%} of the new rows, column {names[column]!r} has {problem}. "
                "Check its units and spelling; predictions for those rows may be poor."
            )


def _ends(X: Matrix) -> Floats:
    """Each column's lowest and highest values, but for one in a thousand."""
    ordered, known = np.sort(X, axis=0), np.count_nonzero(~np.isnan(X), axis=0)
    places = np.array([known // 1000, np.maximum(known - 1 - known // 1000, 0)])
    return np.take_along_axis(ordered, places, axis=0).astype(np.float64)
