"""Columns on one scale, for linear models and for distances."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lsss_dask.arrays import Floats, Matrix

_COLUMNS_AT_ONCE = 64  # bounds the float64 copy


@dataclass(frozen=True)
class Standardiser:
    """Each column's mean and standard deviation, over the values that are not NaN."""

    mean: Floats
    sd: Floats  # 0 for a column that is constant or empty

    @classmethod
    def of(cls, X: Floats, winsorise: float = 0.0) -> Self:
        """Measure dense columns, after drawing in the share `winsorise` of values at each end."""
        mean, sd = np.zeros((2, X.shape[1]))
        for first in range(0, X.shape[1], _COLUMNS_AT_ONCE):
            some = slice(first, first + _COLUMNS_AT_ONCE)
            columns = np.array(X[:, some].T, np.float64, order="C")
            mean[some], sd[some] = _moments(_winsorised(columns, winsorise))
        return cls(mean, sd)

    @property
    def factor(self) -> Floats:
        """1 / sd, or 0 for a column that does not vary."""
        return np.reciprocal(np.where(self.sd > 0, self.sd, np.inf))

    def __call__(self, X: Floats) -> Floats:
        """Return z-scores, with 0 for a missing value."""
        scores: Floats = (X - self.mean) * self.factor
        scores[np.isnan(scores)] = 0
        return scores


def nonzero_sizes(X: Matrix) -> tuple[Floats, Floats]:
    """Return the root mean square of each CSR column's nonzero values, and how many it has."""
    known = np.abs(X.data) > 0
    columns, values = X.indices[known], X.data[known].astype(np.float64)
    counts = np.bincount(columns, minlength=X.shape[1]).astype(np.float64)
    return np.sqrt(np.bincount(columns, values**2, X.shape[1]) / np.maximum(counts, 1)), counts


def _winsorised(columns: Floats, share: float) -> Floats:
    """Clip each column, in place, unless that would make it constant, as with a rare flag."""
    for column in columns if share else ():
        values = np.sort(column[~np.isnan(column)])
        beyond = int(share * len(values))
        if len(values) and values[beyond] < values[-1 - beyond]:
            column.clip(values[beyond], values[-1 - beyond], out=column)
    return columns


def _moments(columns: Floats) -> tuple[Floats, Floats]:
    missing = np.isnan(columns)
    counts = np.maximum(columns.shape[1] - missing.sum(axis=1), 1)
    # Measuring from one of a column's own values leaves a constant column exactly 0.
    origin = np.nan_to_num(np.fmin.reduce(columns, axis=1, initial=np.nan))
    columns -= origin[:, None]
    columns[missing] = 0
    mean = columns.sum(axis=1) / counts
    columns -= mean[:, None]
    columns[missing] = 0
    return origin + mean, np.sqrt(np.einsum("ij,ij->i", columns, columns) / counts)
