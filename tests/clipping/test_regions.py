"""The mixture that finds a site's region, against the process that made its labels."""

import numpy as np
import pytest
from scipy import stats

from lsss_dask.clipping.dependence import Dependence
from lsss_dask.clipping.label_models import Line
from lsss_dask.clipping.regions import SiteRows, fit_region


def three_classes(rng, n=1500):
    consensus = rng.dirichlet([0.3] * 3, n) * 0.97 + 0.01
    y = (rng.random((n, 1)) > consensus.cumsum(axis=1)).sum(axis=1)
    return rng.normal(size=(n, 5)).astype(np.float32), consensus, y


def test_the_confusion_and_the_region_are_recovered():
    features, consensus, y = three_classes(np.random.default_rng(0))
    wrong = features[:, 0] + features[:, 1] > 0.5
    y = np.where(wrong, (y + 1) % 3, y)
    region, log_bayes_factor = fit_region(SiteRows(features, consensus, y, np.ones(len(y))), 3)
    assert log_bayes_factor > 100
    assert ((region.prior_log_odds(features) > 0) == wrong).mean() > 0.97
    np.testing.assert_allclose(region.faulty.matrix, np.roll(np.eye(3), 1, axis=1), atol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_labels_drawn_from_the_consensus_give_no_evidence(seed):
    features, consensus, y = three_classes(np.random.default_rng(seed), 300)
    assert fit_region(SiteRows(features, consensus, y, np.ones(len(y))), 3)[1] < 3


def test_the_larger_part_of_a_site_may_be_the_shifted_one():
    rng = np.random.default_rng(0)
    features, consensus = rng.normal(size=(600, 3)).astype(np.float32), rng.normal(size=(600, 1))
    wrong = features[:, 2] > -0.7
    y = consensus[:, 0] + 0.3 * rng.normal(size=600) + 2 * wrong
    region, _ = fit_region(SiteRows(features, consensus, y, np.ones(600)), 0)
    assert ((region.log_odds(features, consensus, y) > 0) == wrong).mean() > 0.99
    assert (region.faulty.offset, region.faulty.slope) == pytest.approx((2, 1), abs=0.1)


def test_a_lines_density_is_students_up_to_a_constant():
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    excess = Line(1, -2, 0.7).log_density(x[:, None], y) - stats.t.logpdf(y, 4, 1 - 2 * x, 0.7)
    np.testing.assert_allclose(excess, -stats.t.logpdf(0, 4))


@pytest.mark.parametrize("copies", [1, 12])
def test_the_design_effect_counts_copies(copies):
    rng = np.random.default_rng(0)
    points, elsewhere = rng.normal(size=(2, 1200, 8)).astype(np.float32)
    originals = rng.permutation(1200) // copies
    errors = rng.normal(size=(1200, 1))[originals]
    found = Dependence.of(errors, points[originals] + 0.01 * points, elsewhere)
    assert found.design_effect == pytest.approx(copies, rel=0.1)
    assert found.neighbour_correlation == pytest.approx(float(copies > 1), abs=0.15)
