"""How strong the evidence for a difference is, and how strong it must be.

Evidence is minus the logarithm of a cautious p-value: half a likelihood-ratio statistic, or half a
squared z. The first stays near or above the exact tail even for a handful of rows, where the
chi-squared approximation raises false alarms.
"""

from typing import Any

import numpy as np

from lsss_dask.arrays import Floats, Ints
from lsss_dask.explain.bins import MISSING, N_BINS, N_ORDINARY, SPECIAL, Binned, Sides, in_regions

_FALSE_ALARMS = 0.001  # for each family of tests, over all its columns and sources
_TINY = 1e-12


def needed(n_tests: float) -> float:
    """Bonferroni's rule."""
    return float(np.log(max(n_tests, 1) / _FALSE_ALARMS))


def unequal_shares(a: Any, n_a: Any, b: Any, n_b: Any) -> Floats:
    """The evidence that `a` of `n_a` rows and `b` of `n_b` rows are not the same share."""

    def fit(part: Floats, whole: Floats | float) -> Floats:
        share = np.clip(part / np.maximum(whole, _TINY), _TINY, 1 - _TINY)
        return part * np.log(share) + (whole - part) * np.log1p(-share)

    return fit(a, n_a) + fit(b, n_b) - fit(a + b, n_a + n_b)


def unequal_spread(sides: Sides, a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """For each column, the evidence that two tables of counts differ, and by what share of rows."""
    n_a, n_b = a.sum(1, keepdims=True), b.sum(1, keepdims=True)
    in_a, in_b = in_regions(a), in_regions(b)
    meaningful = sides[0].meaningful
    evidence = (unequal_shares(in_a, n_a, in_b, n_b) * meaningful).max(1)
    ordered = meaningful[:, -1]
    evidence = np.maximum(evidence, ordered * _unequal_ranks(a[:, :N_ORDINARY], b[:, :N_ORDINARY]))
    n_a, n_b = np.maximum(n_a, _TINY), np.maximum(n_b, _TINY)
    gaps = (np.abs(in_a / n_a - in_b / n_b) * meaningful).max(1)
    # Summed over categories, less what chance alone would give.
    chance = np.sqrt((a + b) / (n_a + n_b) * (1 / n_a + 1 / n_b))
    moved = np.maximum(np.abs(a / n_a - b / n_b) - chance, 0).sum(1) / 2
    return evidence, np.maximum(gaps, moved * ~ordered)


def _unequal_ranks(a: Floats, b: Floats) -> Floats:
    """The rank-sum test, which sees a slight shift best. Not where a few rows could carry it."""
    both = a + b
    n_a, n_b = a.sum(1) + _TINY, b.sum(1) + _TINY
    ranks = (both.cumsum(1) - both / 2) / (n_a + n_b)[:, None] - 0.5
    variance = (both * ranks**2).sum(1) / (n_a + n_b)
    gap = (a * ranks).sum(1) / n_a - (b * ranks).sum(1) / n_b
    evidence: Floats = gap**2 / (2 * np.maximum(variance, 1 / 16) * (1 / n_a + 1 / n_b))
    return evidence + 1  # one test, where the other bound pays for every region


def unequal_gaps(sides: Sides, a: Floats, b: Floats) -> tuple[Floats, int]:
    """The evidence from missing values and codes alone, and how many columns have any."""
    a_gaps, b_gaps = a[:, [SPECIAL, MISSING]], b[:, [SPECIAL, MISSING]]
    a_gaps[:, 0] *= sides[0].meaningful[:, -1]
    b_gaps[:, 0] *= sides[0].meaningful[:, -1]
    evidence = unequal_shares(a_gaps, a.sum(1)[:, None], b_gaps, b.sum(1)[:, None])
    return evidence.max(1), int(np.count_nonzero(a_gaps + b_gaps))


def design_effects(rows: Binned) -> Floats:
    """For each column, how many rows are worth one independent row, as they repeat by subject."""
    if rows.subjects is None or len(rows) < 2:
        return np.ones(len(rows.binnings))
    _, subjects, sizes = np.unique(rows.subjects, return_inverse=True, return_counts=True)
    most = (sizes**2).sum() / len(rows)
    if len(sizes) < 10:  # too few to tell how alike a subject's rows are
        return np.full(len(rows.binnings), most)
    order, bins = np.argsort(subjects, kind="stable"), rows.cells % N_BINS
    alike = np.zeros(len(rows.binnings))
    for values in (bins[order] * 1.0, (bins[order] >= SPECIAL) * 1.0):
        values -= values.mean(0)
        totals = np.add.reduceat(values, np.cumsum(sizes) - sizes)
        alike = np.maximum(alike, (totals**2).sum(0) / ((values**2).sum(0) + _TINY))
    # The estimate is itself noisy, so it is raised by two standard errors.
    return np.asarray(np.clip(alike * (1 + np.sqrt(8 / len(sizes))), 1, most))


def matching_weights(a: Ints, b: Ints) -> tuple[Floats, Floats]:
    """Weights that give two sides the same shares of each stratum, and add up to their worth."""
    counts = [np.bincount(strata, minlength=N_BINS) + _TINY for strata in (a, b)]
    common = counts[0] * counts[1] / (counts[0] + counts[1])
    first, second = (common / counts[0])[a], (common / counts[1])[b]
    return first * first.sum() / (first @ first), second * second.sum() / (second @ second)
