"""The checks that features pass before any model or compiled code reads them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Matrix
from lsss_dask.errors import InputError

LARGEST_VALUE = float(np.finfo(np.float32).max)  # scikit-learn's trees work in float32


def checked_features(X: Matrix, name: str, first_row: int) -> Matrix:
    """`X` as float32 or float64, finite or NaN, and if sparse a well-formed CSR matrix."""
    if sp.issparse(X):
        X = _checked_csr(X, name, first_row)
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float32 if X.dtype.itemsize <= 2 else np.float64)
    if is_too_large(X.data if sp.issparse(X) else X):
        rows, columns = (abs(X) > LARGEST_VALUE).nonzero()
        raise InputError(
            f"{name} has an infinite or too large feature value ({X[rows[0], columns[0]]}) "
            f"in row {first_row + rows[0]}, column {columns[0]}; use NaN for a missing value"
        )
    return X


def is_too_large(values: Any) -> bool:
    """Whether any value is infinite or too large for float32.

    A sum of squares clears most data in one pass. fmax and fmin skip NaN, and copy nothing.
    """
    if values.flags.c_contiguous and np.vdot(values, values) < LARGEST_VALUE:
        return False
    return bool(values.size) and bool(
        np.fmax.reduce(values, axis=None) > LARGEST_VALUE
        or np.fmin.reduce(values, axis=None) < -LARGEST_VALUE
    )


def _checked_csr(X: Matrix, name: str, first_row: int) -> Matrix:
    try:
        X.check_format(full_check=True)
    except ValueError as error:
        raise InputError(
            f"{name} is not a valid CSR matrix in the rows from {first_row}: {error}"
        ) from None
    # Rebuilding narrows the indices to the int32 that scikit-learn's forests insist on.
    X = sp.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def widened(X: Matrix, n_features: int) -> Matrix:
    """A sparse `X` with columns of zeros added."""
    if X.shape[1] == n_features:
        return X
    return sp.csr_matrix((X.data, X.indices, X.indptr), (X.shape[0], n_features))


def as_numbers(X: Any, name: str) -> Matrix:
    """An array of `X`, in which None and masked values are NaN."""
    try:
        if np.ma.isMaskedArray(X):
            return np.ma.filled(X.astype(np.float64), np.nan)
        X = np.asarray(X)
        return X.astype(np.float64) if X.dtype == object else X
    except (ValueError, TypeError) as error:
        raise InputError(
            f"X of {name} is not a matrix of numbers ({error}); pass text in a DataFrame"
        ) from None


def require_numbers(dtype: np.dtype[Any], name: str) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"X of {name} holds {dtype}; features must be numbers")
