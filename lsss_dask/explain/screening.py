"""The few columns of a wide table that deserve a close look, found from sums alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.explain.bins import thinned

MOST_COLUMNS = 96
_MOST_CELLS = 4_000_000
_MOST_CLASSES = 6


def outcomes(y: Any, numeric: bool) -> Floats:
    """Rows x outcomes, from 0 to 1: the label's rank, or whether it is each commoner class."""
    distinct, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    if numeric:
        return np.asarray((np.cumsum(counts) - counts / 2) / len(y))[places, None]
    return np.asarray(y[:, None] == distinct[_common_classes(counts)], np.float64)


def _common_classes(counts: Ints) -> Ints:
    """Of two classes one says it all."""
    if len(counts) <= 2:
        return np.arange(len(counts))[-1:]
    return np.argsort(-counts, kind="stable")[:_MOST_CLASSES]


def telling_columns(X: Matrix, contrasts: Sequence[Any], most: int = MOST_COLUMNS) -> Ints:
    """The columns that go most with any of the contrasts, each a matrix of rows x outcomes."""
    if X.shape[1] <= most:
        return np.arange(X.shape[1])
    scores = [np.zeros(X.shape[1]) for _ in contrasts]
    for view in _views(X):
        squares = view.multiply(view) if sp.issparse(view) else view * view
        means = np.asarray(view.mean(0)).ravel()
        spread = np.sqrt(np.maximum(np.asarray(squares.mean(0)).ravel() - means**2, 1e-12))
        for score, contrast in zip(scores, contrasts, strict=True):
            centred = contrast - contrast.mean(0)
            unit = (centred / (np.linalg.norm(centred, axis=0) + 1e-12)).astype(np.float32)
            np.maximum(score, np.abs(view.T @ unit).max(1) / spread, out=score)
    places = np.min([np.argsort(np.argsort(-score, kind="stable")) for score in scores], axis=0)
    return np.sort(np.argsort(places, kind="stable")[:most])


def _views(X: Matrix) -> Sequence[Matrix]:
    """Matrices in whose column means a shift, other units, or gaps and zeros would show."""
    if sp.issparse(X):
        sizes = X.astype(np.float32)
        sizes.data = np.arcsinh(np.nan_to_num(sizes.data))
        return sizes, (X != 0).astype(np.float32)
    some = np.sort(X[thinned(len(X), 101)], axis=0)
    low, middle, high = some[[len(some) // 8, len(some) // 2, -1 - len(some) // 8]]
    views = middle < X, (low > X) | (high < X), np.isnan(X) | (X == 0)
    return [view.astype(np.float32) for view in views]


def affordable(X: Matrix, most: int, share: float = 1) -> Ints:
    """The numbers of at most so many rows, and of fewer if they are dense and very wide."""
    if not sp.issparse(X):
        most = min(most, max(int(share * _MOST_CELLS) // X.shape[1], 30))
    return thinned(X.shape[0], most)
