"""The space in which distances are measured: features on one scale, and not too many of them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Floats, Ints, Matrix
from lsss_dask.divergence.kernels import project

WIDEST = 64  # more coordinates than this are projected
PROJECTED = 32

_WIDEST_DENSE = 256  # sparse features are treated as dense ones up to here
_MOST_CATEGORIES = 32  # of a text column; rarer values count as one
_FARTHEST = 50  # in standard deviations


@dataclass(frozen=True)
class Space:
    """Maps rows to float32 points. A row's point does not depend on the rows that come with it."""

    columns: Ints  # the numeric features that vary
    centre: Floats | None  # None for wide sparse features, which keep their zeros
    factor: Floats
    flag_columns: Ints  # each (column, code) becomes a coordinate that is 0 or 1
    flag_codes: Floats
    axes: Floats | None = None

    @classmethod
    def fit(cls, X: Matrix, text_columns: Collection[int], seed: int, spanning: Bools) -> Self:
        """Scale by all of `X`, and if need be find principal axes from its `spanning` rows."""
        space = cls(*_scaling(X, text_columns), *_flags(X, text_columns))
        if space.n_coordinates <= WIDEST:
            return space
        return replace(space, axes=principal_axes(space._scaled(X[spanning]), PROJECTED, seed))

    @property
    def n_coordinates(self) -> int:
        """Before any projection."""
        return len(self.columns) + len(self.flag_columns)

    def __call__(self, X: Matrix) -> Floats:
        scaled = self._scaled(X)
        if self.axes is None:
            return _dense(scaled)
        if sp.issparse(scaled):
            return np.asarray(scaled @ self.axes)
        points = np.zeros((len(scaled), self.axes.shape[1]), np.float32)
        project(scaled, self.axes, points)
        return points

    def _scaled(self, X: Matrix) -> Matrix:
        flags = _dense(X[:, self.flag_columns]) == self.flag_codes
        numbers = X if len(self.columns) == X.shape[1] else X[:, self.columns]
        if self.centre is None:
            numbers = sp.csr_matrix(numbers, copy=True)
            numbers.data = _bounded(numbers.data * self.factor[numbers.indices])
            return sp.hstack([numbers, flags], "csr", np.float32) if flags.size else numbers
        numbers = _dense(numbers) - self.centre
        numbers = _bounded(np.multiply(numbers, self.factor, out=numbers))
        return np.hstack([numbers, flags]) if flags.size else numbers


def principal_axes(X: Matrix, n_axes: int, seed: int) -> Floats:
    """(features, axes), worked out in float64 so that float32 hides how BLAS rounded."""
    from sklearn.utils.extmath import randomized_svd

    axes = randomized_svd(X.astype(float), min(n_axes, *X.shape), n_iter=3, random_state=seed)[2]
    return np.ascontiguousarray(axes.T, np.float32)


def _scaling(X: Matrix, text_columns: Collection[int]) -> tuple[Ints, Floats | None, Floats]:
    wide_sparse = sp.issparse(X) and X.shape[1] > _WIDEST_DENSE
    if wide_sparse:
        columns, spread = _typical_sizes(X)
    else:
        columns, (centre, spread) = np.arange(X.shape[1]), _moments(_dense(X))
    used = (spread > 0) & ~np.isin(columns, list(text_columns))
    return columns[used], None if wide_sparse else centre[used], 1 / spread[used]


def _moments(X: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation, with its extremes drawn in: one typo must not shrink it."""
    moments = np.zeros((2, X.shape[1]))
    for column, values in enumerate(X.T):
        values = np.sort(values).astype(float)
        values = values[: np.searchsorted(values, np.inf)]  # NaN sorts last
        if len(values) and values[0] < values[-1]:
            low, high = values[len(values) // 200], values[-1 - len(values) // 200]
            values = values.clip(low, high) if low < high else values
            moments[:, column] = values.mean(), values.std()
    return moments[0], moments[1]


def _typical_sizes(X: Matrix) -> tuple[Ints, Floats]:
    """The columns in use, and the root mean square of each one's nonzero values."""
    known = np.abs(X.data) > 0
    columns, places, counts = np.unique(X.indices[known], return_inverse=True, return_counts=True)
    return columns, np.sqrt(np.bincount(places, X.data[known].astype(float) ** 2) / counts)


def _flags(X: Matrix, text_columns: Collection[int]) -> tuple[Ints, Floats]:
    pairs = []
    for column in sorted(text_columns):
        values = _dense(X[:, [column]])
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        commonest = codes[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        pairs += [(column, code) for code in commonest if len(codes) > 1]
    columns, codes = np.array(pairs, float).reshape(-1, 2).T
    return columns.astype(np.intp), codes.copy()


def _bounded(values: Floats) -> Floats:
    """As float32. A missing value becomes 0, which is its column's mean."""
    bounded = np.empty(values.shape, np.float32)
    values.clip(-_FARTHEST, _FARTHEST, out=bounded)
    bounded[np.isnan(bounded)] = 0
    return bounded


def _dense(X: Matrix) -> Floats:
    return np.asarray(X.toarray() if sp.issparse(X) else X)
