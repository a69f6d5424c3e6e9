import math
from dataclasses import astuple
from functools import reduce

import numpy as np
import pytest
from scipy import stats

from lsss_dask.conformal.ranksum import MOST_DISTINCT, RankSummary


def scipy_log_p(target, source):
    return math.log(stats.mannwhitneyu(source, target, True, "greater", method="asymptotic").pvalue)


def merged(target, blocks):
    return reduce(RankSummary.merge, (RankSummary.of(target, block) for block in blocks))


@pytest.mark.parametrize("decimals", [0, 1, 3, 12])
@pytest.mark.parametrize("shift", [-0.1, 0.0, 0.3])
def test_agrees_with_scipy(decimals, shift):
    rng = np.random.default_rng(decimals)
    target = np.sort(rng.normal(size=70).round(decimals))
    source = rng.normal(shift, size=3000).round(decimals)
    summary = merged(target, np.array_split(source, 7))
    assert summary.log_p(target) == pytest.approx(scipy_log_p(target, source), abs=1e-12)
    wins = np.mean(np.sign(source[:, None] - target) + 1) / 2
    assert summary.effect_size(target) == pytest.approx(wins)


def test_many_values_keep_their_heavy_ties_in_bounded_space_and_any_order():
    rng = np.random.default_rng(0)
    target = np.sort(np.r_[rng.random(40) + 0.3, np.zeros(10)])
    source = rng.permutation(np.r_[rng.random(150_000), np.ones(200_000), -np.zeros(9000)])
    whole = RankSummary.of(target, source)
    assert len(whole.other_counts) == MOST_DISTINCT
    assert whole.log_p(target) == pytest.approx(scipy_log_p(target, source), rel=1e-4)
    for blocks in (np.array_split(source, 9)[::-1], [source[:5], source[:0], source[5:]]):
        np.testing.assert_equal(astuple(merged(target, blocks)), astuple(whole))


def test_equal_scores_are_no_evidence():
    assert RankSummary.of(np.ones(3), np.ones(9)).log_p(np.ones(3)) == 0


def test_a_trillion_rows_do_not_overflow():
    target = np.repeat([0.0, 1.0], [60, 40])
    summary = RankSummary.of(target, np.array([0.0, 1.0]))
    for _ in range(40):
        summary = summary.merge(summary)
    assert summary.n_source == 2**41
    # Against so many fair coins, 40 heads in 100 is two standard deviations.
    assert summary.log_p(target) == pytest.approx(stats.norm.logsf(2))
