"""Raw features, made fit for a linear model."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import validate_data

from lsss_dask.arrays import Floats, Matrix, to_dense
from lsss_dask.standardising import Standardiser, nonzero_sizes

_DENSE_SHARE = 0.25  # with fewer nonzero cells than this, zero means "absent", and stays zero


class LinearFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fill in NaN, one-hot encode category codes, and scale rows to a mean square length of 1.

    Columns are standardised, unless most cells are zero (as in text): then they are only
    shrunk where their values are large. The values decide this, not how they are stored.
    """

    def __init__(self, categorical: Sequence[int] = ()) -> None:
        self.categorical = categorical

    def fit(self, X: Matrix, y: object = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Matrix, y: object = None) -> Matrix:
        numbers, codes = self._split(X, reset=True)
        self.encoder_ = OneHotEncoder(handle_unknown="ignore").fit(codes) if codes.size else None
        filled = numbers.count_nonzero() if sp.issparse(numbers) else np.count_nonzero(numbers)
        self.standardiser_: Standardiser | None = None
        if filled >= _DENSE_SHARE * np.prod(numbers.shape):
            self.standardiser_ = Standardiser.of(numbers := to_dense(numbers))
            square_length = float(np.sum(~np.isnan(numbers) & (self.standardiser_.sd > 0)))
        else:
            sizes, counts = nonzero_sizes(_sparse(numbers))
            self.scale_ = np.maximum(sizes, 1)
            square_length = float(counts @ (sizes / self.scale_) ** 2)
        self.length_ = np.sqrt(square_length / len(codes) + codes.shape[1]) or 1.0
        return self._join(numbers, codes)

    def transform(self, X: Matrix) -> Matrix:
        return self._join(*self._split(X, reset=False))

    def _split(self, X: Matrix, reset: bool) -> tuple[Matrix, Floats]:
        X = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan"
        )
        if not len(self.categorical):
            return X, np.empty((X.shape[0], 0))
        is_code = np.isin(np.arange(X.shape[1]), self.categorical)
        return X[:, ~is_code], to_dense(X[:, is_code])

    def _join(self, numbers: Matrix, codes: Floats) -> Matrix:
        if self.standardiser_:
            numbers = self.standardiser_(to_dense(numbers)) / self.length_
        else:
            numbers = _sparse(numbers)
            numbers.data /= (self.scale_ * self.length_)[numbers.indices]
        if self.encoder_ is None:
            return numbers
        one_hot = self.encoder_.transform(codes) / self.length_
        return sp.hstack([sp.csr_matrix(numbers), one_hot], format="csr")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _sparse(X: Matrix) -> Matrix:
    """A CSR copy that stores neither zeros nor NaN."""
    X = sp.csr_matrix(X, copy=True)
    X.data[np.isnan(X.data)] = 0
    X.eliminate_zeros()
    return X
