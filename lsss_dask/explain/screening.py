"""The rows and columns of a large table that get a close look, found from sums alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.explain.evidence import TINY

MOST_ROWS, MOST_COLUMNS = 5000, 96
_MOST_CELLS, _FEWEST_ROWS = 4_000_000, 30
_MOST_CLASSES = 6


def subsample(n_rows: int, most: int) -> Ints:
    """At most so many row numbers, the same every time and in step with no pattern in the rows."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def affordable_rows(X: Matrix, most: int = MOST_ROWS, share: float = 1) -> Ints:
    """The numbers of at most so many rows, and of fewer if they are dense and very wide."""
    if not sp.issparse(X):
        most = min(most, max(int(share * _MOST_CELLS) // X.shape[1], _FEWEST_ROWS))
    return subsample(X.shape[0], most)


def outcomes(y: Any, numeric: bool) -> Floats:
    """Rows x outcomes, centred: the label's rank, or whether it is each commoner class."""
    _, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    if numeric:
        Y = ((np.cumsum(counts) - counts / 2) / len(y))[places, None]
    else:
        commonest = np.argsort(-counts, kind="stable")[: _MOST_CLASSES if len(counts) > 2 else 1]
        Y = places[:, None] == commonest
    return np.asarray(Y - Y.mean(0))


def screened_columns(X: Matrix, contrasts: Sequence[Any]) -> Ints:
    """The columns that correlate most with any of the contrasts, each a matrix with X's rows."""
    if X.shape[1] <= MOST_COLUMNS:
        return np.arange(X.shape[1])
    scores = [np.zeros(X.shape[1]) for _ in contrasts]
    for view in _views(X):
        squares = view.multiply(view) if sp.issparse(view) else view * view
        means = np.asarray(view.mean(0)).ravel()
        sds = np.sqrt(np.maximum(np.asarray(squares.mean(0)).ravel() - means**2, TINY))
        for score, contrast in zip(scores, contrasts, strict=True):
            centred = contrast - contrast.mean(0)
            unit = (centred / (np.linalg.norm(centred, axis=0) + TINY)).astype(np.float32)
            np.maximum(score, np.abs(view.T @ unit).max(1) / sds, out=score)
    ranks = np.min([np.argsort(np.argsort(-score, kind="stable")) for score in scores], axis=0)
    return np.sort(np.argsort(ranks, kind="stable")[:MOST_COLUMNS])


def _views(X: Matrix) -> Sequence[Matrix]:
    """Matrices in whose column means a shift, other units, or gaps and zeros would show."""
    if sp.issparse(X):
        sizes = X.astype(np.float32)
        sizes.data = np.arcsinh(np.nan_to_num(sizes.data))
        return sizes, (X != 0).astype(np.float32)
    some = np.sort(X[subsample(len(X), 101)], axis=0)
    low, middle, high = some[[len(some) // 8, len(some) // 2, -1 - len(some) // 8]]
    views = middle < X, (low > X) | (high < X), np.isnan(X) | (X == 0)
    return [view.astype(np.float32) for view in views]
