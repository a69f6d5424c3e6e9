"""Rows that are not independent: finding near copies, and what they cost a mean in precision."""

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints, Matrix, stack_rows, to_dense
from lsss_dask.standardising import Standardiser

_PROBES, _MOST_COORDINATES = 128, 24
_RADII = 0.3 / 2 ** np.arange(0, 7, 0.5)  # as shares of the usual distance between rows
_LEAST_SHARE_COPIED = 0.1
_FEWEST_SUBJECTS = 10
_ROWS_AT_A_TIME = 20_000
_MOST_COPIES = 200  # of a row, on average; denser clumps are kinds of row, not repeats


def design_effect(values: Floats, subjects: Ints | None) -> float:
    """The variance of the mean of `values`, over what it would be for independent rows."""
    deviations = values - values.mean()
    if subjects is None or not deviations.any():
        return 1.0
    totals = np.bincount(np.unique(subjects, return_inverse=True)[1], deviations)
    correction = len(totals) / max(len(totals) - 3, 1)  # as Student's t has, for few subjects
    return max(correction * float(totals @ totals / (deviations @ deviations)), 1.0)


def near_copies(X: Matrix, categorical: list[int], strata: Ints) -> Ints | None:
    """A subject for each row, which its near copies share; None if the rows look independent.

    Copies show as a gap: doubling a small radius finds hardly any more pairs. Rows of few or coarse
    columns coincide by chance, so there must also be far more pairs than with shuffled columns.
    """
    rng = np.random.default_rng(0)
    features = _scaled(X, categorical)
    radius = _radius_of_copies(features, rng)
    subjects = _exact_copies(features) if radius is None else _linked(_projected(features), radius)
    if subjects is None:
        return None
    sizes = np.bincount(subjects)
    # A class that is one tight cluster is no subject: leaving it out would leave nothing to learn.
    enough = len(sizes) >= max(_FEWEST_SUBJECTS, 3 * len(np.unique(strata)))
    return subjects if enough and 4 * sizes.max() <= len(subjects) else None


def nearest_copies(X: Matrix, others: Matrix, categorical: list[int]) -> Ints:
    """For each of the `others`, a row of `X` that is as near as its own near copies are, or -1."""
    from scipy.spatial import KDTree

    n, nearest = X.shape[0], np.full(others.shape[0], -1)
    radius = _radius_of_copies(_scaled(X, categorical), np.random.default_rng(0))
    for first in range(0, len(nearest), step := max(n, _ROWS_AT_A_TIME)) if radius else ():
        both = stack_rows([X, others[first : first + step]])
        points = _projected(_scaled(both, categorical, n))
        found = KDTree(points[:n]).query(points[n:], eps=0.3, distance_upper_bound=radius)[1]
        nearest[first : first + step] = np.where(found < n, found, -1)
    return nearest


def _scaled(X: Matrix, categorical: list[int], n_measured: int | None = None) -> Matrix:
    if sp.issparse(X):
        X = X.astype(np.float64)
        X.data = np.nan_to_num(X.data)
        lengths = np.sqrt(np.ravel(X.power(2).sum(axis=1)))
        return sp.diags(1 / np.maximum(lengths, 1e-30)) @ X
    X = X.astype(np.float64)
    X[:, categorical] = np.sin(X[:, categorical] * 12.9898)  # neighbouring codes are not near
    return Standardiser.of(X[:n_measured])(X)


def _projected(X: Matrix) -> Floats:
    """Project at random to a few dimensions. The gap allows for the change in distances."""
    if X.shape[1] <= _MOST_COORDINATES:
        return to_dense(X)
    X = X[:, np.unique(X.indices)] if sp.issparse(X) else X
    axes = np.random.default_rng(0).standard_normal((X.shape[1], _MOST_COORDINATES))
    return np.asarray(X @ axes / np.sqrt(_MOST_COORDINATES))


def _radius_of_copies(X: Matrix, rng: np.random.Generator) -> float | None:
    probes = rng.permutation(X.shape[0])[:_PROBES]
    points = _projected(X)
    usual = np.sqrt(2 * points.var(axis=0).sum())
    radii = _RADII * usual
    rows, distances = _close_pairs(points, probes, 2 * radii[0])
    for radius in radii:
        near = distances <= radius
        copied = len(np.unique(rows[near])) >= _LEAST_SHARE_COPIED * len(probes)
        gap = np.count_nonzero(distances <= 2 * radius) <= 1.2 * near.sum()
        if copied and gap and near.sum() <= _MOST_COPIES * len(probes):
            if sp.issparse(X):
                return float(radius)
            by_chance, _ = _close_pairs(_projected(rng.permuted(X, axis=0)), probes, radius)
            return float(radius) if 20 * len(by_chance) <= near.sum() else None
    return None


def _exact_copies(X: Matrix) -> Ints | None:
    """Number the sets of equal rows, if they are many and no coincidence.

    Few columns leave no gap. But rows that coincide by chance have coarse columns, whose values
    also repeat among the distinct rows; with two fine ones, equal rows are copies.
    """
    if sp.issparse(X):
        return None
    keys = np.einsum("ij,j->i", X, np.random.default_rng(0).standard_normal(X.shape[1]))
    _, first, sets, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    # The largest set may be the rows that have nothing but zeros.
    if sizes[sizes > 1].sum() - sizes.max() < _LEAST_SHARE_COPIED * len(X):
        return None
    n_fine = sum(2 * len(np.unique(column[first])) > len(first) for column in X.T)
    return sets if n_fine >= 2 else None


def _close_pairs(points: Floats, probes: Ints, radius: float) -> tuple[Ints, Floats]:
    """For each other row within `radius` of a probe: which probe, and how far."""
    lengths, found = np.square(points).sum(axis=1), []
    for some in np.array_split(probes, min(len(points) // 16_000 + 1, len(probes))):
        squares = lengths[some, None] + lengths - 2 * points[some] @ points.T
        squares[np.arange(len(some)), some] = np.inf
        probe, row = np.nonzero(squares <= radius**2)
        found.append((some[probe], squares[probe, row].astype(np.float32)))
    rows, squares = map(np.concatenate, zip(*found, strict=True))
    return rows, np.sqrt(np.maximum(squares, 0))


def _linked(points: Floats, radius: float) -> Ints:
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    distinct, which = np.unique(points.round(9), axis=0, return_inverse=True)
    # Pairs are scarce in the gap, so an approximate search finds the same ones, far sooner.
    first, second = KDTree(distinct).query_pairs(radius, eps=0.3, output_type="ndarray").T
    links = sp.coo_matrix((np.ones(len(first)), (first, second)), (len(distinct),) * 2)
    subjects: Ints = connected_components(links, directed=False)[1][which.ravel()]
    return subjects
