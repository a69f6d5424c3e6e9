import numpy as np

from lsss_dask.learning.calibration import _widening


def test_widened_intervals_hold_in_a_period_with_a_level_of_its_own():
    rng, periods = np.random.default_rng(0), np.arange(200) // 40
    covered = []
    for levels in rng.normal(0, 3, (400, 6)):
        errors, later = levels[periods] + rng.normal(size=200), levels[5] + rng.normal(size=50)
        width = np.quantile(abs(errors), 0.9)
        covered.append([np.mean(abs(later) < k * width) for k in (1, _widening(errors, periods))])
    plain, widened = np.mean(covered, axis=0)
    assert plain < 0.85 < 0.88 < widened < 0.95


def test_periods_that_are_alike_widen_nothing():
    errors = np.random.default_rng(0).normal(size=200)
    assert 1 <= _widening(errors, np.arange(200) // 40) < 1.03
