from itertools import combinations

import numpy as np
import pytest

from lsss_dask.selection.report.curves import instance_curve, subset_curve


def by_enumeration(target, source):
    """Equation 1: the share of draws from the pooled scores that sum to at most the target's."""
    sums = [sum(draw) for draw in combinations([*target, *source], len(target))]
    return np.mean(np.array(sums) <= sum(target))


@pytest.mark.parametrize("seed", range(8))
def test_both_curves_are_equation_1(seed):
    rng = np.random.default_rng(seed)
    target, source = rng.integers(0, 6, 4), np.sort(rng.integers(0, 9, 1 + 2 * seed))
    histograms = [np.bincount(scores, minlength=9) for scores in (target, source)]

    sizes, values = subset_curve(*histograms)
    assert (sizes[0], sizes[-1]) == (1, len(source))
    assert values == pytest.approx([by_enumeration(target, source[:size]) for size in sizes])

    sizes, values = instance_curve(*histograms)
    of_each_row = np.repeat(values, np.diff(sizes, prepend=0))
    assert of_each_row == pytest.approx([by_enumeration(target, [score]) for score in source])


def test_a_steep_fall_among_a_trillion_rows_is_resolved_by_few_points():
    target, source = np.array([2000, 2000, 0]), np.array([3, 3, 4]) * 10**11
    sizes, values = subset_curve(target, source)
    assert len(sizes) <= 32
    assert np.abs(np.diff(values)).max() < 0.4
    # Where the subset's mean score is the target's, the sum is as likely above as below.
    assert np.interp(6e11, sizes, values) == pytest.approx(0.5, abs=0.05)
