"""Columns that all but give the label away.

Sorted by such a column, neighbouring rows have nearly the same label. That holds whether the
link is monotone or not, and for categories and missing values alike. The measure is a relative of
Chatterjee's coefficient of correlation.
"""

from collections.abc import Sequence

import numpy as np

from lsss_dask.arrays import Floats, to_dense
from lsss_dask.data.rows import Rows
from lsss_dask.explain.evidence import TINY
from lsss_dask.explain.findings import Leak
from lsss_dask.explain.screening import outcomes, screened_columns
from lsss_dask.explain.terms import LABEL, Terms

_FEWEST_ROWS, _MOST_ROWS, _MOST_LISTED = 10, 2000, 3
_CERTAIN = 0.03  # a column that leaves less of the label unexplained is named
# So is one that leaves less than these, if every other leaves several times as much. An easy
# problem has more than one good column.
_SUSPECT_FOR_CLASSES, _SUSPECT_FOR_NUMBERS, _LEAD = 0.22, 0.1, 3.5


def leaks(samples: Sequence[Rows], terms: Terms) -> tuple[Leak, ...]:
    """The columns that predict the label almost perfectly by themselves, in any of the samples."""
    found: dict[int, float] = {}
    for sample in samples:
        for column, left in _suspects(sample, terms).items():
            found[column] = min(left, found.get(column, 1))
    by_name = {terms.name(c): c for c in sorted(found, key=found.__getitem__, reverse=True)}
    columns = sorted(by_name.values(), key=found.__getitem__)[:_MOST_LISTED]
    return tuple(_leak(column, found[column], terms) for column in columns)


def _suspects(sample: Rows, terms: Terms) -> dict[int, float]:
    if sample.y is None or len(sample) < _FEWEST_ROWS:
        return {}
    # Shuffled, so that rows which tie are not neighbours just because the file is sorted.
    order = np.random.default_rng(0).permutation(len(sample))
    if "subject" in sample.extra:  # or whatever tells subjects apart would seem to leak
        order = order[np.sort(np.unique(sample.extra["subject"][order], return_index=True)[1])]
    rows = Rows(sample.X, sample.y)[order[:_MOST_ROWS]]
    numeric = terms.classes is None
    Y = outcomes(rows.y, numeric)
    columns = screened_columns(rows.X, [Y])
    X = rows.X[:, columns]
    left = _unexplained(to_dense(X), Y[:, 0] if numeric else rows.y, numeric)
    best = int(columns[left.argmin()])
    rivals = np.array([terms.name(column) != terms.name(best) for column in columns])
    suspect = _SUSPECT_FOR_NUMBERS if numeric else _SUSPECT_FOR_CLASSES
    limit = _CERTAIN
    if not terms.is_readable(best):  # text is often far better than the rest, or all there is
        limit = _CERTAIN if rivals.any() else 0
    elif left.min() < suspect and left[rivals].min(initial=1) > _LEAD * left.min():
        limit = max(_CERTAIN, left.min())
    return {int(c): float(share) for c, share in zip(columns, left, strict=True) if share <= limit}


def _unexplained(X: Floats, y: Floats, numeric: bool) -> Floats:
    """For each column, how much neighbours' labels differ, as a share of what chance gives."""
    steps = np.diff(y[np.argsort(X.T, axis=1, kind="stable")], axis=1)
    if numeric:
        seen, expected, one_row = (steps**2).sum(1), 2 * len(y) * y.var(), 0.25
    else:
        counts = np.unique(y, return_counts=True)[1]
        seen = np.count_nonzero(steps, axis=1) - (len(counts) - 1)  # each class must start
        expected, one_row = len(y) - (counts**2).sum() / len(y) - (len(counts) - 1), 2
    # One more misplaced row, so that a few rows do not convict a column by luck.
    return np.asarray(np.minimum((seen + one_row) / max(expected, TINY), 1))


def _leak(column: int, left: float, terms: Terms) -> Leak:
    sentence = (
        f"{terms.quoted(column)} alone all but gives {terms.quoted(LABEL)} away; if it will not "
        "be known when you predict, drop it and run again, since every figure here rests on it."
    )
    return Leak(terms.name(column), round(1 - left, 3), sentence)
