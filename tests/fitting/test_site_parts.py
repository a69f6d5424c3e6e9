"""The pure parts of a fit for every site, and of a fit from a model."""

import numpy as np
import pytest
import scipy.sparse as sp

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.fitting.seen_rows import SeenRows
from lsss_dask.fitting.site_scores import SiteScore, new_site_score, worst_first
from lsss_dask.fitting.sites.folds import deal, learn_without, with_holdout
from lsss_dask.learning.sample import SourceSample
from lsss_dask.tasks.regression import Regression
from lsss_dask.validation.estimates import Estimate

SCHEMA = Schema(4)


def site(value, error=0.01, metric="auc"):
    estimate = Estimate(metric, value, error, 0, 0)
    return SiteScore(str(value), 100, estimate, estimate)


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_few_and_each_leaves_rows_to_learn_from(seed):
    rng = np.random.default_rng(seed)
    sizes = np.ceil(rng.lognormal(4, seed / 4, rng.integers(2, 30))).astype(int)
    folds = deal(sizes, 1000, seed)
    assert 2 <= len(np.bincount(folds)) <= 4
    assert np.bincount(folds).all()


def test_small_sites_do_not_lose_the_large_ones():
    folds = deal(np.array([*[20] * 10, 5000, 5000, 5000]), 1000, 0)
    assert not set(folds[:10]) & set(folds[10:])


def sample_of(X, sites, **extra):
    extra |= {"source": sites, "stratum": 0 * sites, "stands_for": np.ones(len(X))}
    return SourceSample(Rows(X, X.sum(axis=1), extra), (0, 1, 2))


def test_a_fold_s_source_has_none_of_its_rows_subjects_or_copies():
    X, sites = np.random.default_rng(0).normal(size=(600, 4)), np.arange(600) % 3
    subjects = np.arange(1, 601, dtype="u8")
    X[1], subjects[2] = X[0], subjects[0]
    sample = sample_of(X, sites, subject=subjects)
    fold = learn_without(0, np.arange(3), sample, SCHEMA, lambda sample, name: sample)
    np.testing.assert_array_equal(fold.learnt.rows.X, X[3:][sites[3:] > 0])


def test_sites_that_share_their_subjects_are_tested_on_other_subjects():
    X, sites = np.random.default_rng(0).normal(size=(600, 4)), np.arange(600) % 3
    sample = sample_of(X, sites, subject=np.arange(600, dtype="u8") // 6 + 1)
    sample = with_holdout(sample, Regression.of(X[:, 0]), np.arange(3), 0)
    fold = learn_without(0, np.arange(3), sample, SCHEMA, lambda sample, name: sample)
    tested = sample.rows.extra["subject"][sample.rows.extra["tested"]]
    assert (len(fold.learnt), len(tested)) == (400, 150)
    assert not np.isin(fold.for_testing.rows.extra["subject"], tested).any()


def test_the_worst_loss_is_the_largest():
    unmeasured = SiteScore("none", 2, None, None)
    sites = worst_first([site(1.0, metric="mae"), unmeasured, site(2.0, metric="mae")])
    assert [each.name for each in sites] == ["2.0", "1.0", "none"]


@pytest.mark.parametrize(("n_sites", "error"), [(2, 0.01), (5, 0.01), (8, 0.05), (200, 0.04)])
def test_the_range_holds_a_new_site_s_true_score(n_sites, error):
    rng, held, widths = np.random.default_rng(0), [], []
    for _ in range(200):
        new, *others = rng.beta(60, 20, n_sites + 1)
        found = new_site_score([site(v + error * rng.normal(), error) for v in others])
        held.append(found.low <= new <= found.high)
        widths.append(found.high - found.low)
    assert 0.8 < np.mean(held) < 0.995
    assert n_sites < 200 or np.mean(widths) == pytest.approx(0.189, abs=0.02)  # the beta's own


def share_seen(X, new):
    return SeenRows.of(Rows(X), SCHEMA).among(Rows(new), SCHEMA)[0]


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_matrix])
def test_seen_rows_are_told_from_new_ones(form):
    X, new = np.random.default_rng(0).normal(size=(2, 3000, 4)).round(3).clip(0)
    X[:, 3], new[:, 3] = np.random.default_rng(1).normal(size=(2, 3000))
    X[::7, 0] = np.nan
    assert share_seen(X, form(X[:10])) == 1
    assert share_seen(X, form(np.r_[X[:500], new[:500]])) == pytest.approx(0.5, abs=0.06)
    assert not any(share_seen(X, form(part)) for part in np.split(new, 30))


@pytest.mark.parametrize("n_values", [2, 5, 8, 12])
def test_new_rows_of_a_coarse_table_are_not_taken_for_seen(n_values):
    X, new = np.random.default_rng(0).integers(n_values, size=(2, 3000, 4)).astype(float)
    assert share_seen(X, new) == 0
