"""A coarse histogram of each of the target's columns: what typical is, and what has since moved."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lsss_dask.arrays import Bools, Floats, Ints

_N_BINS = 10  # and one more, for missing values
_FEWEST_IN_BIN = 5  # rows, so that no bin's mean is one row's value
_LEAST_MOVED = 0.1  # of the rows
_FALSE_ALARMS = 0.01  # the chance that any column is said to have moved when none has


class Move(NamedTuple):
    feature: int
    share: float  # of the rows that would have to change bins to undo it
    how: str


@dataclass(frozen=True)
class Marginals:
    """Numbers are cut near their deciles. Common categories have a bin each; the rest share one."""

    n_rows: int
    categorical: Bools
    edges: Floats  # features x (bins - 1): between bins, or each bin's code; then NaN
    centres: Floats  # features x bins: the mean, or the code
    shares: Floats  # features x (bins + 1)

    @classmethod
    def of(cls, X: Floats, categorical: Collection[int]) -> Self:
        is_category = np.isin(np.arange(X.shape[1]), list(categorical))
        edges = np.full((X.shape[1], _N_BINS - 1), np.nan)
        for column, own, coded in zip(X.T, edges, is_category, strict=True):
            found = (_common_codes if coded else _cuts)(np.sort(column[~np.isnan(column)]))
            own[: len(found)] = found
        bins = _bins(X, edges, is_category)
        counts, sums = _by_bin(bins), _by_bin(bins, np.nan_to_num(X))
        centres = sums[:, :-1] / counts[:, :-1].clip(1)
        centres[is_category] = np.c_[edges, np.full(len(edges), np.nan)][is_category]
        return cls(len(X), is_category, edges, centres, counts / len(X))

    def count(self, X: Floats) -> Floats:
        """Return features x (bins + 1): the rows in each. Counts of several batches add up."""
        return _by_bin(_bins(X, self.edges, self.categorical))

    def typical_rows(self, n_rows: int) -> Floats:
        """Return made-up rows in which each column has its histogram, whatever the others hold."""
        places = (np.arange(n_rows)[:, None, None] + 0.5) / n_rows
        bins = (places > self.shares.cumsum(axis=1)[:, :-1]).sum(axis=2)
        values = np.c_[self.centres, np.full(len(self.centres), np.nan)]
        return np.random.default_rng(0).permuted(values[np.arange(len(values)), bins], axis=0)

    def moves(self, counts: Floats) -> Iterator[Move]:
        """Yield the features whose new `counts` differ by much, and by more than chance."""
        from scipy.special import chdtrc

        n_new = counts[0].sum()
        change = counts / n_new - self.shares
        pooled = (counts + self.n_rows * self.shares) / (n_new + self.n_rows)
        statistic = (change**2 / pooled.clip(1e-12)).sum(axis=1) / (1 / n_new + 1 / self.n_rows)
        p_values = chdtrc(np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1), statistic)
        moved = abs(change).sum(axis=1) / 2
        for j in np.flatnonzero((moved >= _LEAST_MOVED) & (p_values < _FALSE_ALARMS / len(moved))):
            yield Move(int(j), float(moved[j]), _described(change[j], self.categorical[j]))


def _cuts(ordered: Floats) -> list[float]:
    """Return points between distinct values, near the deciles, with a few rows in each bin."""
    n_rows, starts = len(ordered), np.flatnonzero(np.diff(ordered)) + 1
    if n_rows >= _FEWEST_IN_BIN and not len(starts):  # a constant, which later rows may leave
        value = float(ordered[0])
        return [value + side * 1e-6 * (abs(value) or 1) for side in (-1, 1)]
    starts = starts[(starts >= _FEWEST_IN_BIN) & (starts <= n_rows - _FEWEST_IN_BIN)]
    chosen = [0]
    for decile in np.arange(1, _N_BINS) * n_rows / _N_BINS if len(starts) else ():
        nearest = starts[abs(starts - decile).argmin()]
        if nearest >= chosen[-1] + _FEWEST_IN_BIN:
            chosen.append(nearest)
    return [(float(ordered[start - 1]) + float(ordered[start])) / 2 for start in chosen[1:]]


def _common_codes(ordered: Floats) -> list[float]:
    codes, counts = np.unique(ordered, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: _N_BINS - 1]
    return list(codes[commonest[counts[commonest] >= _FEWEST_IN_BIN]])


def _bins(X: Floats, edges: Floats, categorical: Bools) -> Ints:
    bins = np.zeros(X.shape, np.uint8)
    for edge in edges.T:
        bins += edge < X
    codes, places = X[:, categorical], np.full((len(X), categorical.sum()), _N_BINS - 1)
    for place, code in enumerate(edges[categorical].T):
        places[codes == code] = place
    bins[:, categorical] = places
    bins[np.isnan(X)] = _N_BINS
    return bins


def _by_bin(bins: Ints, values: Floats | None = None) -> Floats:
    shape = bins.shape[1], _N_BINS + 1
    cells = (bins + np.arange(shape[0]) * shape[1]).ravel()
    sums = np.bincount(cells, None if values is None else values.ravel(), shape[0] * shape[1])
    return sums.reshape(shape).astype(float)


def _described(change: Floats, categorical: bool) -> str:
    moved = abs(change).sum() / 2
    if abs(change[-1]) >= moved / 2:
        return "is missing more often" if change[-1] > 0 else "is missing less often"
    if categorical:
        return "has other categories"
    below = np.cumsum(change[:-2])  # how much more of the rows lies below each edge
    if abs(below.sum()) < abs(below).sum() / 2:
        return "is spread otherwise"
    return "is lower" if below.sum() > 0 else "is higher"
