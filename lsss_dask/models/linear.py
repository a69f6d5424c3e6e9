"""Raw features, made fit for a linear model."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.validation import validate_data

from lsss_dask.arrays import Floats, Matrix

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
        self.centre_: Floats | None = None
        if filled >= _DENSE_SHARE * np.prod(numbers.shape):
            self.centre_, self.scale_, square_length = _moments(_dense(numbers))
        else:
            self.scale_, square_length = _magnitudes(_sparse(numbers))
        self.length_ = np.sqrt(square_length + codes.shape[1]) or 1.0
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
        return X[:, ~is_code], _dense(X[:, is_code])

    def _join(self, numbers: Matrix, codes: Floats) -> Matrix:
        factors = 1 / (self.scale_ * self.length_)
        if self.centre_ is None:
            numbers = _sparse(numbers)
            numbers.data *= factors[numbers.indices]
        else:
            numbers = (_dense(numbers) - self.centre_) * factors
            numbers[np.isnan(numbers)] = 0
        if self.encoder_ is None:
            return numbers
        one_hot = self.encoder_.transform(codes) / self.length_
        return sp.hstack([sp.csr_matrix(numbers), one_hot], format="csr")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _dense(X: Matrix) -> Matrix:
    return X.toarray() if sp.issparse(X) else X


def _sparse(X: Matrix) -> Matrix:
    """A CSR copy that stores neither zeros nor NaN."""
    X = sp.csr_matrix(X, copy=True)
    X.data[np.isnan(X.data)] = 0
    X.eliminate_zeros()
    return X


def _moments(X: Floats) -> tuple[Floats, Floats, float]:
    """Each column's mean and spread, and the mean square length of a standardised row."""
    missing = np.isnan(X)
    known = np.maximum(len(X) - missing.sum(axis=0), 1)
    centred = np.where(missing, 0, X)
    mean = centred.sum(axis=0) / known
    centred -= mean
    centred[missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / known)
    varies = spread > 1e-12 * np.abs(mean)  # what is left of a constant column is rounding
    return mean, np.where(varies, spread, np.inf), float(known[varies].sum() / len(X))


def _magnitudes(X: Matrix) -> tuple[Floats, float]:
    """Each column's typical nonzero size, at least 1, and the mean square length after scaling."""
    squares = np.bincount(X.indices, X.data**2, X.shape[1])
    mean_square = np.maximum(squares / np.maximum(np.bincount(X.indices, None, X.shape[1]), 1), 1)
    return np.sqrt(mean_square), float((squares / mean_square).sum() / X.shape[0])
