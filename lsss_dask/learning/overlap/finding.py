"""Finding the target's own rows in a source, where they would make every score too good.

Two rows are twins if in each column one value is the other, perhaps rounded. In a coarse table rows
have twins by chance, as new rows will too. So the target's twins count as copies only if it has
clearly more of them than rows of the source have among themselves, or if every one of its rows has
a twin. A column that one side has restated, as in another unit, is not compared.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc

from lsss_dask.arrays import Bools, Floats, Ints, occurrences
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.learning.overlap.columns import FLOAT32_NOISE, Columns
from lsss_dask.learning.overlap.restated import restated_columns
from lsss_dask.learning.overlap.twins import Overlap, Sieve

_ROWS_SEARCHED, _ROWS_SURVEYED = 100_000, 2_000
_MOST_TWINS = 2  # of a target row; among more, a copy cannot be told from chance
_FEWEST_LABELS, _TIMES_CHANCE = 10, 10  # equal labels that alone show copies; times chance
_SIGNIFICANCE = 1e-3
_FEWEST_UNMATCHED = 5  # rows that chance must leave without a twin, for finding none to count
_CERTAIN = 1e-9  # far stricter, since its probability assumes that columns are independent


def find_overlap(target: Rows, source: Rows, schema: Schema) -> Overlap | None:
    """Return what marks the target's rows in its sources, or None if these rows show none.

    Both are encoded by the task, and `source` is in random order.
    """
    source, surveyed = source[:_ROWS_SEARCHED], target[:: len(target) // _ROWS_SURVEYED + 1]
    if len(source) < 4:
        return None
    columns = Columns.of(surveyed, source[:_ROWS_SURVEYED], schema)
    if not len(columns.used):
        return None
    overlap = _overlap_in(columns, target, surveyed, source)
    unmatched = surveyed[~overlap.has_twin(surveyed, source)] if overlap else surveyed
    if restated := restated_columns(columns, unmatched, source, in_any_way=bool(overlap)):
        others = Columns.of(surveyed, source[:_ROWS_SURVEYED], schema, restated)
        wider = _overlap_in(others, target, surveyed, source)
        if wider and (not overlap or wider.wanted.all()):  # fewer columns may tell fewer rows apart
            return wider
    return overlap


def copied_labels(target: Floats, source: Floats) -> Floats:
    """Return the source's numeric labels that are the target's, if far more are than by chance.

    Fine labels give copies away even where every feature was transformed.
    """
    ours, theirs = np.unique(target.astype(np.float32)), source.astype(np.float32)
    by_chance = occurrences(theirs, theirs) > 1
    counts = occurrences(ours, theirs)
    n_found, usual = np.count_nonzero(counts), (by_chance.sum() + 1) / (len(theirs) + 1)
    if n_found < max(_FEWEST_LABELS, _TIMES_CHANCE * usual * len(ours)):
        return source[:0]
    return np.unique(source[np.isin(theirs, ours[counts <= _MOST_TWINS])])


def _overlap_in(columns: Columns, target: Rows, surveyed: Rows, source: Rows) -> Overlap | None:
    overlap = Overlap.of(target, columns)
    twins = overlap.twins_of(source)
    counts = np.bincount(twins + 1, minlength=len(overlap.values) + 1)[1:]
    if not counts.any():
        return None
    n_probes = min(len(source) // 4, _ROWS_SURVEYED)
    by_chance = Overlap.of(source[:n_probes], columns).twin_counts(source[n_probes:])
    expected = min(_pair_chance(columns, surveyed, source) * len(counts) * len(source), 1)
    unique = not by_chance.any() and expected ** np.count_nonzero(counts) < _CERTAIN
    own = overlap.cells_of(target)
    if is_contained := not unique and _is_contained(own, overlap.cells_of(source[twins >= 0])):
        overlap = replace(overlap, contained=own[own > 0])
    if unique or is_contained or _beyond_chance(counts, by_chance):
        overlap = replace(overlap, wanted=counts <= (len(source) if unique else _MOST_TWINS))
        ours, theirs = overlap.values[twins[twins >= 0]], columns.values(source[twins >= 0])
        is_exact = np.allclose(ours, theirs, FLOAT32_NOISE, 0, equal_nan=True)
        is_exact &= bool(np.isnan(columns.fills).all())
        is_dense = not (sp.issparse(source.X) or sp.issparse(target.X))
        return replace(
            overlap, sieve=Sieve.of(target.X, columns) if is_exact and is_dense else None
        )
    return None


def _pair_chance(columns: Columns, target: Rows, source: Rows) -> float:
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


def _is_contained(target: Ints, source: Ints) -> bool:
    """Whether the source has the cell of each target row, though chance would leave some out.

    Chao's bound gives how many at least, from the numbers of cells that it has once and twice.
    """
    cells, needed = np.unique(target, return_counts=True)
    found = occurrences(cells, source)
    unmatched = np.sum(found == 1) ** 2 / (2 * np.sum(found == 2) + 2)
    return bool(unmatched >= _FEWEST_UNMATCHED and np.sum(found < needed) <= unmatched / 20)
