"""The search for twins of the target's rows: rows that agree with one in every column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints, earlier_alike, occurrences
from lsss_dask.data.rows import Rows
from lsss_dask.learning.overlap.columns import FLOAT32_NOISE, Columns

_CELLS_AT_A_TIME = 1 << 20
_NEIGHBOURS = 3


@dataclass(frozen=True)
class Sieve:
    """One weighted sum of a dense row, by which nearly all but exact copies are told apart."""

    weights: Floats
    sums: Floats  # of the target's rows, in order, and then infinity
    tolerance: float

    @classmethod
    def of(cls, X: Floats, columns: Columns) -> Self:
        weights = np.zeros(X.shape[1] + 1, np.float32)  # the last is for a label
        weights[columns.used] = np.random.default_rng(0).uniform(1, 2, len(columns.used))
        weights[columns.used] /= columns.reach
        X, weights = np.where(np.isnan(X), 0, X), weights[:-1]
        sizes = np.abs(X).max(axis=0) + np.abs(columns.schema.uncentred(0 * X[:1])[0])
        tolerance = FLOAT32_NOISE * (4 + X.shape[1]) * float(sizes @ weights)
        return cls(weights, np.append(np.sort(X @ weights), np.inf), tolerance)

    def passing(self, X: Floats) -> Ints:
        sums = (X @ self.weights).astype(float)
        if np.isnan(sums).any():
            sums[:] = np.where(np.isnan(X), 0, X) @ self.weights
        nearest = self.sums.take(np.searchsorted(self.sums, sums - self.tolerance), mode="clip")
        return np.flatnonzero(~(nearest > sums + self.tolerance))


@dataclass(frozen=True)
class Overlap:
    """An index of the target's rows. Call it with encoded source rows to mark their copies."""

    columns: Columns
    values: Floats  # of the distinct target rows
    tree: Any  # of their points
    wanted: Bools
    sieve: Sieve | None = None  # if no copy in the sample was rounded or filled in
    contained: Ints | None = None  # the target's `cells_of`, if the sample has a row for each

    @classmethod
    def of(cls, rows: Rows, columns: Columns) -> Self:
        from scipy.spatial import KDTree

        values = columns.values(rows)
        points, first = np.unique(columns.points(values), axis=0, return_index=True)
        return cls(columns, values[first], KDTree(points), np.ones(len(first), bool))

    def __call__(self, rows: Rows) -> Bools:
        places = self.sieve.passing(rows.X) if self.sieve else slice(None)
        twins, marked = self.twins_of(Rows(rows.X, rows.y)[places]), np.zeros(len(rows), bool)
        marked[places] = (twins >= 0) & self.wanted[twins]
        return marked

    def in_sample(self, rows: Rows) -> Bools:
        """Mark the sample's copies. Of many rows that are alike, one for each of the target's."""
        if self.contained is None:
            return self(rows)
        cells = self.cells_of(rows)
        return self(rows) | (earlier_alike(cells) < occurrences(cells, self.contained))

    def has_twin(self, target: Rows, source: Rows) -> Bools:
        return np.asarray(self.twin_counts(source)[self.twins_of(target)] > 0)

    def __dask_tokenize__(self) -> Any:
        return self.values, self.wanted, self.sieve is None

    def twins_of(self, rows: Rows) -> Ints:
        """Each row's twin among `values`, or -1."""
        twins, step = np.full(len(rows), -1), _CELLS_AT_A_TIME // len(self.columns.used) + 1
        for first in range(0, len(rows), step):
            values = self.columns.values(Rows(rows.X, rows.y)[first : first + step])
            found = self.tree.query(
                self.columns.points(values), _NEIGHBOURS, p=np.inf, distance_upper_bound=1.001
            )
            for nearest in found[1].T[::-1]:
                near = np.flatnonzero(nearest < len(self.values))
                same = self.columns.agree(self.values[nearest[near]], values[near]).all(axis=1)
                twins[first + near[same]] = nearest[near[same]]
        return twins

    def cells_of(self, rows: Rows) -> Ints:
        """A number that twins share if their labels agree too; 0 for a row without a twin."""
        twins = self.twins_of(rows) + 1
        classes = 0 if self.columns.with_label else rows.y.astype(np.int64)
        return np.where(twins > 0, twins + classes * len(self.values), 0)

    def twin_counts(self, rows: Rows) -> Ints:
        """How many twins each of `values` has among the rows."""
        return np.bincount(self.twins_of(rows) + 1, minlength=len(self.values) + 1)[1:]
