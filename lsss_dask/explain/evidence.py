"""How strong the evidence for a difference is, and how strong it must be.

Evidence is minus the logarithm of a cautious p-value: half a likelihood-ratio statistic, or half a
squared z. The first stays near or above the exact tail even for a handful of rows, where the
chi-squared approximation raises false alarms.
"""

from typing import Any

import numpy as np
from scipy.special import xlogy

from lsss_dask.arrays import Floats
from lsss_dask.explain.bins import FIRST_ORDINARY, Binned, Sides

TINY = 1e-12
_FALSE_ALARM_RATE = 0.001  # for each family of tests, over all its columns and sources
_FEWEST_SUBJECTS = 10  # that can show how alike a subject's rows are


def threshold(n_tests: float) -> float:
    """The evidence that a finding needs, by Bonferroni's rule."""
    return float(np.log(max(n_tests, 1) / _FALSE_ALARM_RATE))


def unequal_shares(a: Any, n_a: Any, b: Any, n_b: Any) -> Floats:
    """The evidence that `a` of `n_a` rows and `b` of `n_b` rows are not the same share."""

    def log_likelihood(part: Floats, whole: Floats) -> Any:
        rest = np.maximum(whole - part, 0)
        return xlogy(part, part) + xlogy(rest, rest) - xlogy(whole, whole)

    return np.asarray(
        log_likelihood(a, n_a) + log_likelihood(b, n_b) - log_likelihood(a + b, n_a + n_b)
    )


def design_effects(rows: Binned) -> Floats:
    """For each column, how many rows are worth one independent row, as they repeat by subject."""
    if rows.subjects is None or len(rows) < 2:
        return np.ones(len(rows.binnings))
    _, subjects, sizes = np.unique(rows.subjects, return_inverse=True, return_counts=True)
    most = (sizes**2).sum() / len(rows)
    if len(sizes) < _FEWEST_SUBJECTS:
        return np.full(len(rows.binnings), most)
    bins = rows.cells[np.argsort(subjects, kind="stable")] % rows.n_bins
    effects = np.zeros(len(rows.binnings))
    for values in (bins, bins < FIRST_ORDINARY):
        centred = values - values.mean(0)
        totals = np.add.reduceat(centred, np.cumsum(sizes) - sizes)
        effects = np.maximum(effects, (totals**2).sum(0) / ((centred**2).sum(0) + TINY))
    # The estimate is itself noisy, so it is raised by two standard errors.
    return np.asarray(np.clip(effects * (1 + np.sqrt(8 / len(sizes))), 1, most))


def matching_weights(sides: Sides, place: int) -> list[Floats]:
    """Weights that make one column alike on both sides, and add up to their effective size."""
    counts = [side.counts[place] + TINY for side in sides]
    common = counts[0] * counts[1] / (counts[0] + counts[1])
    weights = [(common / own)[side.bins(place)] for own, side in zip(counts, sides, strict=True)]
    return [each * each.sum() / (each @ each) for each in weights]
