"""The space in which distances are measured: features on one scale, and not too many of them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Floats, Ints, Matrix, to_dense
from lsss_dask.standardising import Standardiser, nonzero_sizes

WIDEST = 64  # more coordinates than this are projected
PROJECTED = 32

_WIDEST_DENSE = 256  # sparse features are treated as dense ones up to here
_MOST_CATEGORIES = 32  # of a text column; rarer values count as one
_VALUES_IN_CACHE = 1 << 17
_FARTHEST = 50  # in standard deviations
_WINSORISED = 0.005  # of a column at each end, so that one typo does not shrink the rest


@dataclass(frozen=True)
class Sphere:
    """Stereographic projection onto a sphere whose equator is the data's typical radius.

    In many dimensions a point near the centre is closer to every row than their own neighbours
    are, so a tight cluster there looks like dense data everywhere. A sphere has no centre. The map
    is one to one and keeps small shapes, so density ratios and divergences do not change.
    """

    centre: Floats
    radius: float

    @classmethod
    def around(cls, points: Floats) -> Self:
        centre = points.mean(axis=0, dtype=float)
        radius = np.sqrt(np.square(points - centre).sum(axis=1).mean())
        return cls(centre.astype(np.float32), float(radius) or 1.0)

    def lift(self, points: Floats) -> Floats:
        """Return the points on the sphere, which takes one more coordinate."""
        points = np.ascontiguousarray((points - self.centre) / np.float32(self.radius))
        height = 2 / (1 + np.square(points).sum(axis=1, keepdims=True))
        return np.hstack([points * height, height])

    @staticmethod
    def unrolled(points: Floats) -> Floats:
        """Undo `lift`: return flat points, centred and in units of the radius."""
        return points[:, :-1] / points[:, -1:]


@dataclass(frozen=True)
class Space:
    """Maps rows to float32 points on a sphere, each regardless of the rows that come with it."""

    columns: Ints  # the numeric features that vary
    centre: Floats | None  # None for wide sparse features, which keep their zeros
    factor: Floats
    flag_columns: Ints  # each (column, code) becomes a coordinate: its size for that code, else 0
    flag_codes: Floats
    flag_sizes: Floats
    axes: Floats | None = None
    sphere: Sphere | None = None

    @classmethod
    def fit(cls, X: Matrix, text_columns: Collection[int], seed: int, spanning: Bools) -> Self:
        """Scale by all of `X`, and if need be find principal axes from its `spanning` rows."""
        space = cls(*_scaling(X, text_columns), *_flags(X, text_columns))
        if space.n_coordinates > WIDEST:
            space = replace(space, axes=_principal_axes(space._scaled(X[spanning]), seed))
        return replace(space, sphere=Sphere.around(space._flat(X)))

    @property
    def n_coordinates(self) -> int:
        """The number of coordinates before any projection."""
        return len(self.columns) + len(self.flag_columns)

    def __call__(self, X: Matrix) -> Floats:
        assert self.sphere is not None
        return self.sphere.lift(self._flat(X))

    def _flat(self, X: Matrix) -> Floats:
        step = max(_VALUES_IN_CACHE // X.shape[1], 16)
        if not sp.issparse(X) and len(X) > step:
            return np.concatenate([self._flat(X[i : i + step]) for i in range(0, len(X), step)])
        scaled = self._scaled(X)
        if self.axes is None:
            return to_dense(scaled)
        if sp.issparse(scaled):
            return np.asarray(scaled @ self.axes)
        from lsss_dask.divergence.kernels import project  # opening a result needs no Numba

        points = np.zeros((len(scaled), self.axes.shape[1]), np.float32)
        project(scaled, self.axes, points)
        return points

    def _scaled(self, X: Matrix) -> Matrix:
        flags = (to_dense(X[:, self.flag_columns]) == self.flag_codes) * self.flag_sizes
        numbers = X if len(self.columns) == X.shape[1] else X[:, self.columns]
        if self.centre is None:
            numbers = sp.csr_matrix(numbers, copy=True)
            numbers.data = _bounded(numbers.data * self.factor[numbers.indices])
            numbers = _of_unit_length(numbers)
            return sp.hstack([numbers, flags], "csr", np.float32) if flags.size else numbers
        numbers = to_dense(numbers) - self.centre
        numbers = _bounded(np.multiply(numbers, self.factor, out=numbers))
        return np.hstack([numbers, flags]) if flags.size else numbers


def _principal_axes(X: Matrix, seed: int) -> Floats:
    """Return (features, axes), computed in float64 so that float32 hides how BLAS rounded."""
    from sklearn.utils.extmath import randomized_svd

    axes = randomized_svd(X.astype(float), min(PROJECTED, *X.shape), n_iter=3, random_state=seed)[2]
    return np.ascontiguousarray(axes.T, np.float32)


def _scaling(X: Matrix, text_columns: Collection[int]) -> tuple[Ints, Floats | None, Floats]:
    """Return the numeric columns that vary, their centres and their factors."""
    if sp.issparse(X) and X.shape[1] > _WIDEST_DENSE:
        centre, spread = None, _tf_idf_divisors(X)
    else:
        moments = Standardiser.of(to_dense(X), winsorise=_WINSORISED)
        centre, spread = moments.mean, moments.sd
    columns = np.setdiff1d(np.flatnonzero(spread), list(text_columns))
    return columns, None if centre is None else centre[columns], 1 / spread[columns]


def _tf_idf_divisors(X: Matrix) -> Floats:
    """Return what to divide each column by, or 0 if it is empty.

    Counts and measurements are divided by their usual size and weighted by their rarity, as in
    tf-idf. Values below 1 are taken to be such weights already.
    """
    usual, counts = nonzero_sizes(X)
    return np.where(usual < 1, counts > 0, usual / np.log1p(X.shape[0] / np.maximum(counts, 1)))


def _flags(X: Matrix, text_columns: Collection[int]) -> tuple[Ints, Floats, Floats]:
    """Return the column, code and size of each one-hot coordinate.

    A text column gets a variance of about 1 in all, and its rare values lie farther out.
    """
    flags = []
    for column in sorted(text_columns):
        values = to_dense(X[:, [column]])
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        if len(commonest) > 1:
            sizes = np.sqrt(len(values) / counts / (len(commonest) - 1))
            flags += [(column, codes[i], sizes[i]) for i in commonest]
    columns, codes, sizes = np.array(flags, float).reshape(-1, 3).T
    return columns.astype(np.intp), codes.copy(), sizes.astype(np.float32)


def _bounded(values: Floats) -> Floats:
    """Return the values clipped, as float32. A missing one becomes 0, its column's mean."""
    bounded = np.empty(values.shape, np.float32)
    values.clip(-_FARTHEST, _FARTHEST, out=bounded)
    bounded[np.isnan(bounded)] = 0
    return bounded


def _of_unit_length(X: Matrix) -> Matrix:
    """Scale rows to unit length in place, or documents would be compared mostly by length."""
    lengths = np.sqrt(X.power(2) @ np.ones(X.shape[1], np.float32))
    X.data /= np.repeat(np.maximum(lengths, 1e-30), np.diff(X.indptr))
    return X
