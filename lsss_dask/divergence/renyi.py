"""Rényi divergence from samples, by the k-nearest-neighbour estimator.

Póczos and Schneider, "On the estimation of alpha-divergences", 2011. With L the log of the
density ratio p(x) / q(x), the divergence is log(mean(exp((alpha - 1) L))) / (alpha - 1), where the
mean is over the sample from P. The estimator supplies L.
"""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Ints, to_dense
from lsss_dask.errors import InputError
from lsss_dask.settings import require_whole

ALPHA, K = 0.8, 8

_WIDEST_FOR_A_TREE = 8  # columns; measured by benchmarks/neighbours.py
_SMALL_SEARCH = 10**8  # differences of coordinates; a tree is done before the kernel has loaded
_VALUES_IN_CACHE, _QUERIES = 1 << 16, 1024  # searched at a time


def renyi_divergence(X: Any, Y: Any, alpha: float = ALPHA, k: int = K) -> float:
    """Estimate D_alpha(P || Q) in nats, from rows `X` drawn from P and rows `Y` drawn from Q.

    `alpha` is positive and within `k` of 1, where it gives the Kullback-Leibler divergence.
    Distances are Euclidean, so columns should have comparable scales. Constant columns are
    ignored, and rows that repeat are counted. The estimate can be negative, and falls short of
    the truth as the number of columns grows.
    """
    require_whole("k", k, 1)
    if not (isinstance(alpha, Real) and alpha > 0 and abs(1 - alpha) < k):
        raise InputError(f"alpha must be positive and less than k + 1 = {k + 1}; got {alpha!r}")
    X, Y = _checked(X, "X", k + 1), _checked(Y, "Y", k)
    if X.shape[1] != Y.shape[1]:
        raise InputError(f"X has {X.shape[1]:,} features and Y has {Y.shape[1]:,}")
    pooled = np.concatenate([X, Y])
    pooled = pooled[:, np.ptp(pooled, axis=0) > 0]
    if not pooled.size:
        return 0.0
    n, smooth = len(X), _dequantised(pooled - np.median(pooled, axis=0))
    smooth /= np.abs(smooth).max()  # so that squares fit in float32
    within, across = _search_many(smooth[:n], smooth[n:], k)
    ratios = _by_distance(within, across, len(Y) / (n - 1), pooled.shape[1], alpha, k)
    first_column = np.sort(pooled[:, 0])
    if (first_column[k - 1 :] == first_column[: len(pooled) - k + 1]).any():
        ratios = _count_repeats(ratios, pooled[:n], pooled[n:], slice(None), alpha, k)
    if abs(alpha - 1) < 1e-8:
        return float(ratios.mean())
    return float((np.logaddexp.reduce((alpha - 1) * ratios) - math.log(n)) / (alpha - 1))


def summands(X: Floats, Y: Floats, dimension: float) -> Floats:
    """The terms of the mean, at the default order, for a few thousand points."""
    return summands_of_each(X, [Y], dimension, slice(None))[0, :]


def summands_of_each(X: Floats, others: Sequence[Floats], dimension: float, rows: slice) -> Floats:
    """`summands` by (other sample, row of `X[rows]`), for other samples that are of one size."""
    n_others = len(others[0])
    k = min(K, len(X) // 2, n_others)
    within = _nearest(X[rows], X, k + 1)[:, -1]
    across = np.array([_nearest(X[rows], Y, k)[:, -1] for Y in others])
    ratios = _by_distance(within, across, n_others / (len(X) - 1), dimension, ALPHA, k)
    for i in np.flatnonzero(~np.isfinite(ratios).all(axis=1)).tolist():
        ratios[i] = _count_repeats(np.nan_to_num(ratios[i]), X, others[i], rows, ALPHA, k)
    # Under P, q / p exceeds n less than once in n rows; one such row must not swamp the mean.
    return np.exp((ALPHA - 1) * np.maximum(ratios, -math.log(len(X))))


def intrinsic_dimension(points: Floats) -> float:
    """The power of its radius by which a ball's contents grow (Levina and Bickel, 2004).

    Real data fills fewer dimensions than it has, and assuming more magnifies noise into bias.
    """
    distinct = np.unique(points[:1024], axis=0)
    if len(distinct) <= 2 * K:
        return 1.0
    logs = np.log(np.maximum(_nearest(distinct, distinct, K + 1)[:, 1:], 1e-30), dtype=float)
    growth = (logs[:, -1:] - logs[:, :-1]).mean()
    return float(1 / max(growth, 1 / points.shape[1]))


def from_mean_summand(mean: Any) -> Any:
    """Return the divergence, given the mean of `summands`."""
    return np.log(np.maximum(mean, np.finfo(float).tiny)) / (ALPHA - 1)


def _by_distance(
    within: Floats, across: Floats, size_ratio: float, dimension: float, alpha: float, k: int
) -> Floats:
    """L from the volumes of the balls that hold k neighbours, with the estimator's correction."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios: Floats = dimension * np.log(across / within, dtype=float)
    log_b = 2 * math.lgamma(k) - math.lgamma(k - alpha + 1) - math.lgamma(k + alpha - 1)
    correction = log_b / (alpha - 1) if abs(alpha - 1) > 1e-5 else 0
    return ratios + math.log(size_ratio) + correction


def _count_repeats(
    ratios: Floats, X: Floats, Y: Floats, rows: slice, alpha: float, k: int
) -> Floats:
    """Return `ratios` with L from frequencies for rows whose k neighbours are all copies."""
    value = _distinct_rows(np.concatenate([X, Y]))
    of_x, of_y = value[: len(X)], value[len(X) :]
    in_x, in_y = (np.bincount(each, minlength=len(value))[of_x[rows]] for each in (of_x, of_y))
    log_p = np.log(np.maximum(in_x - 1, 0.5) / (len(X) - 1))
    log_q = np.log(np.maximum(in_y, 0.5) / len(Y))
    if alpha < 1 - 1e-5:  # a value that Q lacks adds next to nothing to the mean
        log_q[in_y == 0] /= 1 - alpha
    return np.where((in_x > k) | (in_y >= k), log_p - log_q, ratios)


def _distinct_rows(X: Floats) -> Ints:
    """A number for each row, which only its copies share."""
    X = np.ascontiguousarray(X + 0)  # -0.0 becomes 0.0
    return np.unique(X.view(f"V{X.strides[0]}").ravel(), return_inverse=True)[1]


def _dequantised(X: Floats) -> Floats:
    """Spread the values of discrete columns evenly over their cells, so that distances never tie.

    Cells do not overlap, so the divergence stays what it was.
    """
    rng = np.random.default_rng(0)
    for column in X.T:
        values = np.unique(column)
        if 1 < len(values) <= len(column) // 2:
            column += np.diff(values).min() * rng.random(len(column))
    return X


def _nearest(queries: Floats, references: Floats, k: int) -> Floats:
    from lsss_dask.divergence.kernels import nearest_distances  # Numba is slow to import

    return nearest_distances(queries, references, k)


def _search_many(X: Floats, Y: Floats, k: int) -> Floats:
    """Each row's distance to its k-th neighbour in `X` and in `Y`, for samples of any size."""
    searches = (X, k + 1), (Y, k)
    if len(X) * (X.size + Y.size) < 2 * _SMALL_SEARCH:
        from scipy.spatial import KDTree

        return np.maximum([KDTree(each).query(X, [n])[0][:, 0] for each, n in searches], 1e-150)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if X.shape[1] > _WIDEST_FOR_A_TREE:
            found = [_in_parts(pool, partial(_in_slabs, each, n), X) for each, n in searches]
            return np.maximum(found, 1e-20, dtype=float)
        from lsss_dask.divergence.kd_tree import BoxTree

        trees, distances = list(pool.map(BoxTree.of, (X, Y))), np.empty((2, len(X)))
        order = trees[0].order
        for side, tree, (_, n) in zip(distances, trees, searches, strict=True):
            side[order] = _in_parts(pool, partial(tree.kth_distances, k=n), X[order])
    return np.maximum(distances, 1e-150)


def _in_parts(pool: Executor, search: Callable[[Floats], Floats], queries: Floats) -> Floats:
    parts = np.array_split(queries, math.ceil(len(queries) / _QUERIES))
    return np.concatenate(list(pool.map(search, parts)))


def _in_slabs(references: Floats, k: int, queries: Floats) -> Floats:
    slabs = np.array_split(references, math.ceil(references.size / _VALUES_IN_CACHE))
    found = np.hstack([_nearest(queries, slab, k) for slab in slabs if len(slab)])
    return np.sort(found, axis=1)[:, k - 1]


def _checked(rows: Any, name: str, least: int) -> Floats:
    try:
        X = np.asarray(to_dense(rows), float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None
    X = X[:, None] if X.ndim == 1 else X
    if X.ndim != 2:
        raise InputError(f"{name} must be rows x features; its shape is {X.shape}")
    if len(X) < least:
        raise InputError(f"{name} has {len(X):,} rows; with this k it needs at least {least}")
    if not np.isfinite(X).all():
        raise InputError(f"{name} has NaN or infinite values; fill them in or drop those rows")
    return X
