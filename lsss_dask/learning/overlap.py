"""Finding the target's own rows in a source, where they would make every score too good.

Two rows are twins if in each column one value is the other, perhaps rounded. In a coarse table rows
have twins by chance, as new rows will too. So the target's twins count as copies only if it has
clearly more of them than rows of the source have among themselves. A column that one side has
restated, as in another unit, is not compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc

from lsss_dask.arrays import Bools, Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.standardising import Standardiser

_ROWS_SEARCHED, _ROWS_SURVEYED = 100_000, 2_000
_CELLS_AT_A_TIME = 1 << 20
_WIDEST_COMPARED = 1_000  # sparse rows that are wider are compared by two sums
_MOST_AXES, _NEIGHBOURS = 8, 3
_MOST_TWINS = 2  # of a row that is told apart; more of them drown out a copy
_SIGNIFICANCE = 1e-3
_CERTAIN = 1e-9  # far smaller, as it is for a chance that takes columns to be independent
_FLOAT32_NOISE = 2.0**-22
_REACH_IN_SD, _LEAST_REACH = 0.3, 0.0501  # how far rounding may have moved a value
_SD_OF_COUNTS = 30  # whole numbers that vary more may have been rounded too
_FAR = 1e6
_PROBES, _PAIRS_SCORED, _COLUMNS_SCORED, _CLOSEST_PAIRS = 200, 4_000_000, 12, 8
_EXACT_IN_SD, _RESTATED_CORRELATION = 1e-3, 0.995


@dataclass(frozen=True)
class _Columns:
    """The values by which rows are compared, and a few coordinates in which twins lie close."""

    schema: Schema
    with_label: bool  # a class is left out: dropping only rows that agree would bias the rest
    used: Ints
    mean: Floats
    reach: Floats
    hash_weights: Floats  # of whole numbers, which must be equal; 0 for other columns
    axes: Ints

    @classmethod
    def of(cls, target: Rows, source: Rows, schema: Schema, without: Sequence[int] = ()) -> Self:
        with_label = target.y.dtype.kind == "f"
        ours, theirs = (_values(rows, schema, with_label) for rows in (target, source))
        empty = np.isnan(ours).all(axis=0) | np.isnan(theirs).all(axis=0)
        used = np.setdiff1d(np.flatnonzero(~empty), [*schema.learnt, *without]).astype(np.intp)
        ours = ours[:, used]
        scale = Standardiser.of(ours)
        coded = np.isin(used, list(schema.categories))
        whole = coded | (~(ours % 1 > 0).any(axis=0) & (scale.sd < _SD_OF_COUNTS))
        reach = np.where(whole, 0.5, np.maximum(_REACH_IN_SD * scale.sd, _LEAST_REACH))
        n_distinct = _n_distinct(ours) * ~whole
        axes = np.argsort(-n_distinct, kind="stable")[: min(np.count_nonzero(~whole), _MOST_AXES)]
        weights = np.random.default_rng(0).integers(1, 1 << 24, len(used)) * whole
        return cls(schema, with_label, used, scale.mean, reach, weights.astype(float), axes)

    def values(self, rows: Rows) -> Floats:
        return _values(rows, self.schema, self.with_label)[:, self.used]

    def points(self, values: Floats) -> Floats:
        """Coordinates in which twins differ by at most 1."""
        whole = np.flatnonzero(self.hash_weights)
        hashes = np.nan_to_num(np.rint(values[:, whole]), nan=-_FAR) @ self.hash_weights[whole]
        scaled = (values[:, self.axes] - self.mean[self.axes]) / self.reach[self.axes]
        return np.column_stack([2 * hashes, np.nan_to_num(scaled, nan=_FAR)])

    def agree(self, ours: Floats, theirs: Floats) -> Bools:
        """Mark the cells in which one value is the other, or the other rounded."""
        noise = _FLOAT32_NOISE * np.abs(ours)
        gap = np.abs(ours - theirs) - noise
        unit = 10 ** np.ceil(np.log10(np.maximum(2 * gap, 1e-30)))  # the finest that could do it
        is_round = [
            np.abs(v - unit * np.rint(v / unit)) <= noise + unit / 1e4 for v in (ours, theirs)
        ]
        rounded = (unit <= 2 * self.reach) & (is_round[0] | is_round[1])
        return np.asarray((gap <= 0) | rounded | (np.isnan(ours) & np.isnan(theirs)))


@dataclass(frozen=True)
class _Sieve:
    """One weighted sum of a dense row, by which nearly all but exact copies are told apart."""

    weights: Floats
    sums: Floats  # of the target's rows, in order, and then infinity
    tolerance: float

    @classmethod
    def of(cls, X: Floats, columns: _Columns) -> Self:
        weights = np.zeros(X.shape[1] + 1, np.float32)  # the last is for a label
        weights[columns.used] = np.random.default_rng(0).uniform(1, 2, len(columns.used))
        weights[columns.used] /= columns.reach
        X, weights = np.where(np.isnan(X), 0, X), weights[:-1]
        sizes = np.abs(X).max(axis=0) + np.abs(columns.schema.uncentred(0 * X[:1])[0])
        tolerance = _FLOAT32_NOISE * (4 + X.shape[1]) * float(sizes @ weights)
        return cls(weights, np.append(np.sort(X @ weights), np.inf), tolerance)

    def passing(self, X: Floats) -> Ints:
        sums = (X @ self.weights).astype(float)
        if np.isnan(sums).any():
            sums[:] = np.where(np.isnan(X), 0, X) @ self.weights
        nearest = self.sums.take(np.searchsorted(self.sums, sums - self.tolerance), mode="clip")
        return np.flatnonzero(~(nearest > sums + self.tolerance))


@dataclass(frozen=True)
class Overlap:
    """Call it with encoded source rows to mark those that are copies of the target's."""

    columns: _Columns
    values: Floats  # of the distinct target rows
    tree: Any  # of their points
    wanted: Bools
    sieve: _Sieve | None = None  # if no copy in the sample was rounded

    @classmethod
    def _of(cls, rows: Rows, columns: _Columns) -> Self:
        from scipy.spatial import KDTree

        values = columns.values(rows)
        points, first = np.unique(columns.points(values), axis=0, return_index=True)
        return cls(columns, values[first], KDTree(points), np.ones(len(first), bool))

    def __call__(self, rows: Rows) -> Bools:
        places = self.sieve.passing(rows.X) if self.sieve else slice(None)
        twins, marked = self._twins(Rows(rows.X, rows.y)[places]), np.zeros(len(rows), bool)
        marked[places] = (twins >= 0) & self.wanted[twins]
        return marked

    def __dask_tokenize__(self) -> Any:
        return self.values, self.wanted, self.sieve is None

    def _twins(self, rows: Rows) -> Ints:
        """Each row's twin among `values`, or -1."""
        twins, step = np.full(len(rows), -1), _CELLS_AT_A_TIME // len(self.columns.used) + 1
        for first in range(0, len(rows), step):
            values = self.columns.values(Rows(rows.X, rows.y)[first : first + step])
            found = self.tree.query(
                self.columns.points(values), _NEIGHBOURS, p=np.inf, distance_upper_bound=1.001
            )
            for nearest in found[1].T[::-1]:
                near = np.flatnonzero(nearest < len(self.values))
                same = self.columns.agree(self.values[nearest[near]], values[near]).all(axis=1)
                twins[first + near[same]] = nearest[near[same]]
        return twins

    def _counts(self, rows: Rows) -> Ints:
        """How many twins each of `values` has among the rows."""
        return np.bincount(self._twins(rows) + 1, minlength=len(self.values) + 1)[1:]


def find_overlap(target: Rows, source: Rows, schema: Schema) -> Overlap | None:
    """Return what marks the target's rows in its sources, or None if these rows show none.

    Both are encoded by the task, and `source` is in random order.
    """
    source, surveyed = source[:_ROWS_SEARCHED], target[:: len(target) // _ROWS_SURVEYED + 1]
    if len(source) < 4:
        return None
    columns = _Columns.of(surveyed, source[:_ROWS_SURVEYED], schema)
    if not len(columns.used):
        return None
    if restated := _restated(columns, surveyed, source):
        others = _Columns.of(surveyed, source[:_ROWS_SURVEYED], schema, restated)
        if overlap := _overlap_in(others, target, surveyed, source):
            return overlap
    return _overlap_in(columns, target, surveyed, source)


def _restated(columns: _Columns, target: Rows, source: Rows) -> list[int]:
    """Return the columns that alone keep the closest pairs of rows from being twins.

    On one side each is a linear function of the other, blank, or one value such as a site.
    """
    target = target[:: len(target) // _PROBES + 1]
    source = source[: _PAIRS_SCORED // max(len(target), len(columns.used))]
    ours, theirs = columns.values(target), columns.values(source)
    own, other = _closest_pairs(ours, theirs)
    differ = ~columns.agree(ours[own], theirs[other]).all(axis=0)
    if not 0 < differ.mean() <= 0.5:
        return []
    # Pairs that were picked for being close in a column would make it seem related.
    own, other = _closest_pairs(ours[:, ~differ], theirs[:, ~differ])
    same_classes = columns.with_label or np.array_equal(target.y[own], source.y[other])
    are_restated = all(map(_is_restated, ours[own].T[differ], theirs[other].T[differ]))
    return list(columns.used[differ]) if same_classes and are_restated else []


def _closest_pairs(ours: Floats, theirs: Floats) -> tuple[Ints, Ints]:
    """By the product of the finest columns' gaps, which a few wide ones hardly change."""
    gaps, scale = np.ones((len(ours), len(theirs)), np.float32), Standardiser.of(ours)
    for j in np.argsort(-_n_distinct(ours), kind="stable")[:_COLUMNS_SCORED]:
        a, b = (np.float32((v[:, j] - scale.mean[j]) / (scale.sd[j] or 1)) for v in (ours, theirs))
        gaps *= np.fmin(np.abs(np.subtract.outer(a, b)) + _EXACT_IN_SD, 1)
    own = np.argsort(gaps.min(axis=1), kind="stable")[:_CLOSEST_PAIRS]
    return own, gaps[own].argmin(axis=1)


def _is_restated(ours: Floats, theirs: Floats) -> bool:
    both = np.array([ours, theirs])[:, np.isfinite(ours + theirs)]
    if not (both.size and np.ptp(both, axis=1).all()):
        return True
    return bool(abs(np.corrcoef(both)[0, 1]) > _RESTATED_CORRELATION)


def _n_distinct(values: Floats) -> Ints:
    return np.asarray((np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0))


def _overlap_in(columns: _Columns, target: Rows, surveyed: Rows, source: Rows) -> Overlap | None:
    overlap = Overlap._of(target, columns)
    twins = overlap._twins(source)
    counts = np.bincount(twins + 1, minlength=len(overlap.values) + 1)[1:]
    if not counts.any():
        return None
    n_probes = min(len(source) // 4, _ROWS_SURVEYED)
    by_chance = Overlap._of(source[:n_probes], columns)._counts(source[n_probes:])
    expected = min(_pair_chance(columns, surveyed, source) * len(counts) * len(source), 1)
    unique = not by_chance.any() and expected ** np.count_nonzero(counts) < _CERTAIN
    if unique or _beyond_chance(counts, by_chance):
        overlap = replace(overlap, wanted=counts <= (len(source) if unique else _MOST_TWINS))
        ours, theirs = overlap.values[twins[twins >= 0]], columns.values(source[twins >= 0])
        is_exact = np.allclose(ours, theirs, _FLOAT32_NOISE, 0, equal_nan=True)
        is_dense = not (sp.issparse(source.X) or sp.issparse(target.X))
        return replace(
            overlap, sieve=_Sieve.of(target.X, columns) if is_exact and is_dense else None
        )
    return None


def _pair_chance(columns: _Columns, target: Rows, source: Rows) -> float:
    """The chance that two rows are twins, if the columns were independent."""
    some = np.arange(_ROWS_SURVEYED)
    pairs = target[some % len(target)], source[some % len(source)]
    agreeing = columns.agree(*map(columns.values, pairs)).sum(axis=0)
    return float(np.prod((agreeing + 1) / (len(some) + 1)))


def _beyond_chance(counts: Ints, by_chance: Ints) -> bool:
    """Whether far more target rows have a twin or two, or far fewer have none, than by chance."""

    def exceeds(ours: Bools, theirs: Bools, factor: float) -> bool:
        usual = (theirs.sum() + np.sqrt(theirs.sum()) + 1) / len(theirs)  # erring high
        is_large = ours.mean() > factor * usual
        return bool(is_large and bdtrc(ours.sum() - 1, len(ours), usual) < _SIGNIFICANCE)

    few = [(each > 0) & (each <= _MOST_TWINS) for each in (counts, by_chance)]
    return exceeds(few[0], few[1], 2.5) or exceeds(by_chance == 0, counts == 0, 10)


def _values(rows: Rows, schema: Schema, with_label: bool) -> Floats:
    X = rows.X
    if sp.issparse(X) and X.shape[1] > _WIDEST_COMPARED:
        weights = np.random.default_rng(0).integers(1, 1 << 24, X.shape[1]).astype(float)
        X = np.column_stack([(X != 0) @ weights % 29, abs(X) @ weights / (1 << 24)])
    else:
        X = X.toarray() if sp.issparse(X) else schema.uncentred(X)
    return np.column_stack([X, *[rows.y] * with_label]).astype(np.float64, copy=False)
