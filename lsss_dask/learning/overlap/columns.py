"""The values by which rows are compared, and when two of them agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Bools, Floats, Ints, occurrences
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.settings import WIDE_COLUMNS
from lsss_dask.standardising import Standardiser

FLOAT32_NOISE = 2.0**-22

_MOST_AXES = 8
_REACH_IN_SD, _LEAST_REACH = 0.3, 0.0501  # how far rounding may have moved a value
_SD_OF_COUNTS = 30  # whole numbers that vary more may have been rounded too
_FAR = 1e6


@dataclass(frozen=True)
class Columns:
    """The values by which rows are compared, and a few coordinates in which twins lie close."""

    schema: Schema
    with_label: bool  # not for classes: dropping only rows that agree would bias the rest
    used: Ints
    fills: Floats  # what one side has in place of the other's blanks, or NaN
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
        fills = np.array([_fill(ours[:, j], theirs[:, j]) for j in used])
        ours = np.where(np.isnan(ours[:, used]), fills, ours[:, used])
        scale = Standardiser.of(ours)
        coded = np.isin(used, list(schema.categories))
        whole = coded | (~(ours % 1 > 0).any(axis=0) & (scale.sd < _SD_OF_COUNTS))
        reach = np.where(whole, 0.5, np.maximum(_REACH_IN_SD * scale.sd, _LEAST_REACH))
        n_distinct = n_distinct_in(ours) * ~whole
        axes = np.argsort(-n_distinct, kind="stable")[: min(np.count_nonzero(~whole), _MOST_AXES)]
        weights = np.random.default_rng(0).integers(1, 1 << 24, len(used)) * whole
        return cls(schema, with_label, used, fills, scale.mean, reach, weights.astype(float), axes)

    def values(self, rows: Rows) -> Floats:
        values = _values(rows, self.schema, self.with_label)[:, self.used]
        return np.where(np.isnan(values), self.fills, values)

    def points(self, values: Floats) -> Floats:
        """Coordinates in which twins differ by at most 1."""
        whole = np.flatnonzero(self.hash_weights)
        hashes = np.nan_to_num(np.rint(values[:, whole]), nan=-_FAR) @ self.hash_weights[whole]
        scaled = (values[:, self.axes] - self.mean[self.axes]) / self.reach[self.axes]
        return np.column_stack([2 * hashes, np.nan_to_num(scaled, nan=_FAR)])

    def agree(self, ours: Floats, theirs: Floats) -> Bools:
        """Mark the cells in which one value is the other, or the other rounded."""
        noise = FLOAT32_NOISE * np.abs(ours)
        gap = np.abs(ours - theirs) - noise
        unit = 10 ** np.ceil(np.log10(np.maximum(2 * gap, 1e-30)))  # the finest that could do it
        is_round = [
            np.abs(v - unit * np.rint(v / unit)) <= noise + unit / 1e4 for v in (ours, theirs)
        ]
        rounded = (unit <= 2 * self.reach) & (is_round[0] | is_round[1])
        return np.asarray((gap <= 0) | rounded | (np.isnan(ours) & np.isnan(theirs)))


def n_distinct_in(values: Floats) -> Ints:
    return np.asarray((np.diff(np.sort(values, axis=0), axis=0) > 0).sum(axis=0))


def _fill(ours: Floats, theirs: Floats) -> float:
    """If only one side has blanks, the value that the other has most in excess; or else NaN."""
    whole, gappy = sorted((ours, theirs), key=lambda side: bool(np.isnan(side).any()))
    if np.isnan(whole).any() or not np.isnan(gappy).any():
        return np.nan
    values, counts = np.unique(whole, return_counts=True)
    return float(values[np.argmax(counts / len(whole) - occurrences(values, gappy) / len(gappy))])


def _values(rows: Rows, schema: Schema, with_label: bool) -> Floats:
    X = rows.X
    if sp.issparse(X) and X.shape[1] > WIDE_COLUMNS:  # compared by two sums
        weights = np.random.default_rng(0).integers(1, 1 << 24, X.shape[1]).astype(float)
        X = np.column_stack([(X != 0) @ weights % 29, abs(X) @ weights / (1 << 24)])
    else:
        X = X.toarray() if sp.issparse(X) else schema.uncentred(X)
    return np.column_stack([X, *[rows.y] * with_label]).astype(np.float64, copy=False)
