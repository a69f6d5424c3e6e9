"""Columns that differ between the target's rows and their copies, as a change of unit does."""

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.data.rows import Rows
from lsss_dask.learning.overlap.columns import Columns, n_distinct_in
from lsss_dask.standardising import Standardiser

_PROBES, _PAIRS_SCORED, _COLUMNS_SCORED, _CLOSEST_PAIRS = 200, 4_000_000, 12, 8
_EXACT_IN_SD, _RESTATED_CORRELATION = 1e-3, 0.995


def restated_columns(columns: Columns, target: Rows, source: Rows, in_any_way: bool) -> list[int]:
    """Return the columns that alone keep the closest pairs of rows from being twins.

    On one side each is a linear function of the other, blank, or one value such as a site. Once
    other rows are known to be copies, it may have been edited `in_any_way`.
    """
    if not len(target):
        return []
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
    return list(columns.used[differ]) if same_classes and (in_any_way or are_restated) else []


def _closest_pairs(ours: Floats, theirs: Floats) -> tuple[Ints, Ints]:
    """Return the closest pairs of rows, as an index into each side.

    Distance is the product of the gaps in the finest columns, which a few wide gaps hardly change.
    """
    finest = np.argsort(-n_distinct_in(ours), kind="stable")[:_COLUMNS_SCORED]
    scale = Standardiser.of(ours)
    mean, sd = scale.mean[finest], np.where(scale.sd > 0, scale.sd, 1)[finest]
    a, b = (((side[:, finest] - mean) / sd).astype(np.float32) for side in (ours, theirs))
    by_column = np.ascontiguousarray(b.T)
    gaps, ones = np.empty_like(by_column), np.ones_like(by_column[0])
    distances, nearest = np.empty(len(a)), np.empty(len(a), np.intp)
    for i, row in enumerate(a):  # in place, so that the gaps stay in the processor's cache
        np.abs(np.subtract(by_column, row[:, None], out=gaps), out=gaps)
        gaps += _EXACT_IN_SD
        products = np.fmin(gaps, ones, out=gaps).prod(axis=0)
        distances[i], nearest[i] = products.min(), products.argmin()
    own = np.argsort(distances, kind="stable")[:_CLOSEST_PAIRS]
    return own, nearest[own]


def _is_restated(ours: Floats, theirs: Floats) -> bool:
    both = np.array([ours, theirs])[:, np.isfinite(ours + theirs)]
    if not (both.size and np.ptp(both, axis=1).all()):
        return True
    return bool(abs(np.corrcoef(both)[0, 1]) > _RESTATED_CORRELATION)
