"""The model's arithmetic, against libraries and brute force."""

import pickle
from dataclasses import replace

import lightgbm
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score

from lsss_dask.data.rows import Rows
from lsss_dask.models.transfer.learners import gaussian_process as process
from lsss_dask.models.transfer.learners.extra_trees import grow_extra_trees
from lsss_dask.models.transfer.learners.features import Layer, features_of, product
from lsss_dask.models.transfer.learners.linear import ridge
from lsss_dask.models.transfer.learners.margin import weighted_sum
from lsss_dask.models.transfer.learners.stacking import stack
from lsss_dask.models.transfer.sites import unfold, with_site_column
from lsss_dask.models.transfer.training import Training
from lsss_dask.models.trees import CompiledTrees, read_booster
from lsss_dask.tasks.likelihood import Classes, Numbers
from transfer_toys import source, table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("n_sites", [1, 4, 9])
def test_unfolded_trees_give_lightgbm_s_margin_at_each_site(rng, n_sites):
    X, sites = rng.normal(size=(3000, 3)), rng.integers(9, size=3000)
    y = np.digitize(X[:, 0] * np.cos(sites) + X[:, 1] * (sites % 3) + sites / 9, [0, 1])
    data = lightgbm.Dataset(with_site_column(X, sites), y, categorical_feature=[3])
    settings = {"objective": "multiclassova", "num_class": 3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, data, 6)
    unfolded = unfold(read_booster(booster), n_sites)
    for site, applies in enumerate(unfolded.applies.T):
        trees = unfolded.trees.with_values(unfolded.trees.values * applies[:, None])
        there = with_site_column(X[:200], np.full(200, site))
        expected = booster.predict(there, raw_score=True, num_threads=1)
        np.testing.assert_allclose(CompiledTrees(trees).sums(X[:200]), expected, atol=1e-9)


@pytest.mark.parametrize("subjects", [np.arange(12), np.arange(12) % 5])
def test_held_out_errors_are_those_of_fitting_again(rng, subjects):
    X, y = rng.normal(size=(12, 4)), rng.normal(size=(12, 2))
    precision = process.inverse(X @ X.T + 0.7 * np.eye(12))[0]
    errors = process.held_out_errors(precision, precision @ y, subjects)
    for own in (subjects == subject for subject in set(subjects)):
        again = Ridge(0.7, fit_intercept=False).fit(X[~own], y[~own])
        np.testing.assert_allclose(errors[own], y[own] - again.predict(X[own]), atol=1e-7)


def test_amplitudes_reach_the_peak_of_their_posterior(rng):
    A, B = rng.normal(size=(2, 80, 10)) / 10**0.5
    y, kernels = A @ rng.normal(size=10) + 0.5 * rng.normal(size=80), [A @ A.T, B @ B.T]
    block = process.Block(kernels, np.zeros(80), y, np.ones(80), None)
    found = process.fit_process([block], [0.3, 0.3, 0.8], 1.0, Numbers())

    def cost(logs):
        covariance = np.tensordot(np.exp(2 * logs), [*kernels, np.eye(80)], 1)
        away = logs - np.log([0.3, 0.3, 0.8])
        return away @ away / 2 - multivariate_normal.logpdf(y, cov=covariance)

    peak = minimize(cost, np.zeros(3))
    np.testing.assert_allclose(found.variances**0.5, np.exp(peak.x[:2]), rtol=0.1)
    assert found.log_evidence - 40 * np.log(2 * np.pi) == pytest.approx(-peak.fun, abs=0.05)


def test_a_linear_process_of_classes_is_logistic_regression(rng):
    X = rng.normal(size=(100, 3))
    y = (X[:, :1] + rng.logistic(size=(100, 1)) > 0) * 1.0
    block = process.Block([X @ X.T], np.zeros(100), y[:, 0], np.ones(100), None)
    found = process.fit_process([block], [0.5, 1], 1.0, Classes(2))
    expected = LogisticRegression(C=found.variances[0], fit_intercept=False).fit(X, y[:, 0])
    np.testing.assert_allclose(found.variances * (found.duals @ X), expected.coef_, atol=0.01)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
def test_ridge_agrees_with_scikit_learn(rng, layout):
    X, y, weights = rng.random((60, 20)), rng.normal(size=(60, 2)), rng.random(60)
    coefficients, bias = ridge(layout(X), y, weights, 2.0)
    expected = Ridge(2.0).fit(X, y, weights).predict(X)
    np.testing.assert_allclose(X @ coefficients + bias, expected, atol=0.01)


def test_stacking_without_a_prior_is_logistic_regression_and_drops_what_misleads(rng):
    margins = rng.normal(size=(3, 4000, 1))
    y = (np.tensordot([2, 0.7, -1], margins, 1)[:, 0] + 1 + rng.logistic(size=4000) > 0) * 1
    rows = Rows(margins[0], y).assign(weight=np.ones(4000))
    weights, bias = stack(list(margins), rows, Classes(2), [0.3] * 3, [100] * 3, np.zeros(1))
    expected = LogisticRegression(C=1e9).fit(margins[:2, :, 0].T, y)
    np.testing.assert_allclose(weights, [*expected.coef_[0], 0], atol=0.01)
    np.testing.assert_allclose(bias, expected.intercept_, atol=0.01)


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_extra_trees_hold_their_rows_means_and_predict_as_well_as_scikit_learn_s(rng, n_outputs):
    X = rng.normal(size=(700, 4))
    y = np.sin(2 * X[:, :n_outputs]) + X[:, 3:] ** 2 + rng.normal(0, 0.1, (700, n_outputs))
    X[rng.random(X.shape) < 0.05] = np.nan
    bags = rng.integers(3, size=(60, 300)).astype(float)
    trees = grow_extra_trees(X[:300], y[:300], bags, 3, 2, rng)
    leaves = CompiledTrees(trees).leaves(X)
    for leaf in np.unique(leaves[:, 0]):
        weights = bags[0] * (leaves[:300, 0] == leaf)
        assert np.count_nonzero(weights) >= 2
        np.testing.assert_allclose(trees.values[leaf], np.average(y[:300], 0, weights))
    theirs = ExtraTreesRegressor(
        60, max_features=3, min_samples_leaf=2, bootstrap=True, random_state=0
    )
    expected = r2_score(y[300:], theirs.fit(X[:300], y[:300].squeeze()).predict(X[300:]))
    assert r2_score(y[300:], trees.values[leaves[300:]].mean(axis=1)) > expected - 0.03


def test_margins_with_the_same_splits_merge_even_after_a_round_trip():
    X, _ = table(200, 0, 1)
    margin = source(0).first_guess
    both = weighted_sum([(2, margin), (-0.5, pickle.loads(pickle.dumps(margin)))])
    assert (len(both.trees), len(both.maps)) == (len(margin.trees), len(margin.maps))
    np.testing.assert_allclose(both(X), 1.5 * margin(X), atol=1e-9)


def test_layers_are_matrix_products(rng):
    X = rng.normal(size=(30, 7))
    plain = features_of(Rows(X), Training(Numbers(), (), "full", 0), least_count=2)
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(plain.transform(X), z / np.hypot(1, z / 4), atol=1e-6)
    layer = Layer(rng.normal(size=(7, 5)).astype("f4"), rng.normal(size=5).astype("f4"))
    hidden, last = replace(plain, layers=(layer,)).transform(X), rng.normal(size=(5, 2))
    expected = np.maximum(plain.transform(X) @ layer.weights + layer.bias, 0) @ last
    np.testing.assert_allclose(product(hidden, last), expected, atol=1e-5)
