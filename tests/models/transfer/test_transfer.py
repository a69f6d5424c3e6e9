"""The model's promises, on generated sites whose truth is known."""

import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn.metrics import log_loss, r2_score, roc_auc_score

from lsss_dask.data.rows import Rows
from lsss_dask.errors import InputError
from lsss_dask.models import transfer
from lsss_dask.models.transfer import (
    SourceModel,
    TargetModel,
    column_importances,
    likelihood_ratios,
    site_trees,
)
from lsss_dask.store.records import decode, encode
from lsss_dask.tasks.likelihood import Numbers
from transfer_toys import (
    CATEGORICAL,
    adapt,
    documents,
    fit_alone,
    fit_source,
    score,
    source,
    table,
    truth,
)


@cache
def opposed_sites(n_classes):
    """Site 7 is like the target, and site 2 is its opposite."""
    sites = np.repeat([7, 2], 1000)
    X, y = table(2000, n_classes, 0, sign=np.where(sites == 7, 1, -1))
    return fit_source(X, y, sites, n_classes, CATEGORICAL, effort="light"), X, y, sites


def reopened(record, kind):
    plain, arrays = encode(record)
    return decode(plain, arrays.__getitem__, kind)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_like_source_beats_the_target_alone(n_classes):
    target, test = table(40, n_classes, 1), table(2000, n_classes, 2)
    alone = fit_alone(*target, n_classes, CATEGORICAL)
    assert score(adapt(source(n_classes), *target), *test) > score(alone, *test) + 0.05


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_useless_source_costs_little(n_classes):
    X, y = table(1000, n_classes, 0)
    useless = fit_source(X, y[::-1], None, n_classes, CATEGORICAL)
    target, test = table(150, n_classes, 1), table(2000, n_classes, 2)
    alone = fit_alone(*target, n_classes, CATEGORICAL)
    assert score(adapt(useless, *target), *test) > score(alone, *test) - 0.03


@pytest.mark.parametrize("n_classes", [0, 2])
def test_the_like_site_is_followed_and_its_opposite_loses_weight(n_classes):
    fitted, X, y, sites = opposed_sites(n_classes)
    model = adapt(fitted, *table(80, n_classes, 1))
    assert score(model, *table(2000, n_classes, 2)) > (0.75 if n_classes else 0.6)
    ratios = likelihood_ratios(model, fitted, X, y, sites)
    assert np.median(ratios[sites == 7]) == pytest.approx(1, abs=0.15)
    assert np.median(ratios[sites == 2]) < 0.6
    assert 0 <= ratios.min() <= ratios.max() <= 3


def test_probabilities_are_nearly_as_good_as_the_true_ones_at_a_site_with_its_own_level():
    X, rng = table(4300, 2, 1)[0], np.random.default_rng(0)
    true = expit(truth(X) - 2)
    y = (rng.random(len(X)) < true).astype(int)
    predicted = adapt(source(2), X[:300], y[:300]).predict(X[300:])[:, 1]
    assert predicted.mean() == pytest.approx(true.mean(), abs=0.04)
    assert log_loss(y[300:], predicted) < log_loss(y[300:], true[300:]) + 0.05


def test_intervals_cover_their_level():
    X, y = table(2000, 0, 0)
    models = [adapt(source(0, "light"), *table(60, 0, seed)) for seed in range(1, 13)]
    for level in (0.5, 0.9):
        bounds = np.array([model.interval(X, level) for model in models])
        covered = (bounds[..., 0] <= y) & (y <= bounds[..., 1])
        assert covered.mean() == pytest.approx(level, abs=0.04)
    with pytest.raises(InputError, match="60 held-out rows support"):
        models[0].interval(X, 0.999)
    with pytest.raises(InputError, match="between 0 and 1"):
        models[0].interval(X, 90)


@pytest.mark.parametrize("n_subjects", [40, 130])  # left out in turn, and a holdout
def test_held_out_predictions_do_not_know_the_subject(n_subjects):
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(n_subjects), 6)
    X = rng.normal(size=(n_subjects, 6))[subjects] + 0.01 * rng.normal(size=(len(subjects), 6))
    y = rng.normal(size=n_subjects)[subjects]

    def stated(subjects):
        fitted = transfer.fit_alone(Rows(X, y).assign(subject=subjects), Numbers(), effort="light")
        return r2_score(y[fitted.test_rows], fitted.held_out[:, 0])

    assert stated(None) > 0.7
    assert stated(subjects) < 0.2


def test_a_large_target_learns_what_the_source_lacks():
    X, y = table(5000, 0, 1)
    y += 3 * (X[:, 4] * X[:, 5] > 0)
    model, test_rows, _ = transfer.adapt(source(0, "light"), Rows(X[:4000], y[:4000]))
    assert len(test_rows) == 1000
    assert score(model, X[4000:], y[4000:]) > 0.75  # 0.55 without the new effect


def test_a_large_source_is_learnt_in_stages_that_add_up(monkeypatch):
    monkeypatch.setattr(site_trees, "LARGE", 1000)
    monkeypatch.setattr(site_trees, "_STAGE_ROWS", 1500)
    (X, y), (X_test, _) = table(5000, 0, 0), table(1000, 0, 2)
    fitted = fit_source(X, y, np.arange(5000) % 2, 0, CATEGORICAL, threads=2)
    trees_alone = replace(fitted, heads=None).margins(X_test, np.zeros(1000, int))
    assert np.corrcoef(trees_alone[:, 0], truth(X_test))[0, 1] > 0.96
    assert r2_score(truth(X_test), fitted.first_guess(X_test)) > 0.9


def test_text_gains_from_a_like_source_and_ignores_its_opposite():
    target, test = documents(50, 1), documents(1000, 2)
    alone = score(fit_alone(*target, 2), *test)
    like, opposite = (fit_source(*documents(800, 0, sign), None, 2) for sign in (1, -1))
    assert score(adapt(like, *target), *test) > alone + 0.05
    assert score(adapt(opposite, *target), *test) > alone - 0.02


def test_a_few_labels_do_not_spoil_what_a_source_taught_about_text():
    like, test = fit_source(*documents(800, 0), None, 2), documents(1000, 2)
    without = score(transfer.for_new_site(like), *test)
    for n_rows in (1, 4, 14):
        scores = [score(adapt(like, *documents(n_rows, seed)), *test) for seed in range(3, 7)]
        assert np.mean(scores) > without - 0.015


def test_many_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(60, size=3000)
    X = rng.normal(size=(60, 10))[y] + 0.5 * rng.normal(size=(3000, 10))
    model = adapt(fit_source(X[:2000], y[:2000], None, 60), X[2000:2100], y[2000:2100])
    assert (model.predict(X[2100:]).argmax(axis=1) == y[2100:]).mean() > 0.8


def test_a_class_that_the_source_lacks_is_learnt_from_the_target():
    X, y = table(1500, 3, 0)
    fitted = fit_source(X[y < 2], y[y < 2], None, 3, CATEGORICAL, effort="light")
    X_test, y_test = table(2000, 3, 2)
    predicted = adapt(fitted, *table(150, 3, 1)).predict(X_test)
    assert roc_auc_score(y_test == 2, predicted[:, 2]) > 0.75
    assert predicted[:, 2].mean() == pytest.approx((y_test == 2).mean(), abs=0.08)


def test_weights_choose_between_rows_that_disagree():
    signs = np.tile([1, -1, -1], 200)
    X, y = table(600, 0, 1, sign=signs)
    weights = np.where(signs > 0, 1, np.tile([0.01, 0], 300))
    fitted = fit_source(X, y, None, 0, CATEGORICAL, weights, effort="light")
    assert score(adapt(fitted, X, y, weights=weights), *table(1000, 0, 2)) > 0.5


def test_the_unit_and_origin_of_numbers_do_not_matter():
    (X, y), (Xt, yt), (X_test, y_test) = table(600, 0, 0), table(60, 0, 1), table(500, 0, 2)
    scores = []
    for scale, origin in ((1, 0), (1e-9, 0), (1, 1e10)):
        fitted = fit_source(X, y * scale + origin, None, 0, CATEGORICAL)
        model = adapt(fitted, Xt, yt * scale + origin)
        scores.append(score(model, X_test, y_test * scale + origin))
    assert np.ptp(scores) < 0.02


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("n_rows", [1, 2, 10])
@pytest.mark.parametrize("kind", ["table", "constant", "empty text"])
def test_degenerate_rows_give_finite_predictions(n_classes, n_rows, kind):
    X, y = table(n_rows, n_classes, 0)
    if kind == "constant":
        X, y = np.full_like(X, np.nan), np.zeros_like(y)
    elif kind == "empty text":
        X = sp.csr_matrix((n_rows, 400), dtype=np.float32)
    fitted = fit_source(X, y, np.arange(n_rows), n_classes)
    model = adapt(fitted, X, y)
    assert np.isfinite(model.predict(X)).all()
    assert np.isfinite(likelihood_ratios(model, fitted, X, y, np.arange(n_rows) + 5)).all()


def test_new_categories_and_far_values_give_sane_predictions():
    X, y = table(60, 0, 1)
    strange = np.array([[1e30, -1e30, np.nan, 999, 0, 0], [0, 0, 0, -1, 1e38, np.nan]], np.float32)
    assert abs(adapt(source(0), X, y).predict(strange)).max() < 20


@pytest.fixture(scope="module", params=["table", "text"])
def models(request):
    if request.param == "table":
        fitted, target, (X, y) = source(3), table(250, 3, 1), table(300, 3, 2)
    else:
        fitted = fit_source(*documents(400, 0), np.arange(400) % 2, 2)
        target, (X, y) = documents(50, 1), documents(300, 2)
    return fitted, adapt(fitted, *target), X, y


def test_a_row_is_predicted_the_same_in_any_company(models):
    fitted, model, X, y = models
    whole, ratios = model.predict(X), likelihood_ratios(model, fitted, X, y)
    np.testing.assert_allclose(whole.sum(axis=1), 1)
    for part in (slice(0, 0), slice(5, 6), slice(7, 140)):
        np.testing.assert_array_equal(model.predict(X[part]), whole[part])
        again = likelihood_ratios(model, fitted, X[part], y[part])
        np.testing.assert_array_equal(again, ratios[part])


def test_dense_and_sparse_rows_are_predicted_alike(models):
    _, model, X, _ = models
    other = X.toarray() if sp.issparse(X) else sp.csr_matrix(X)
    np.testing.assert_allclose(model.predict(other), model.predict(X))


def test_models_are_stored_without_pickles(models):
    fitted, model, X, y = models
    opened = reopened(model, TargetModel), reopened(fitted, SourceModel)
    expected = likelihood_ratios(model, fitted, X, y)
    np.testing.assert_array_equal(likelihood_ratios(*opened, X, y), expected)


@pytest.mark.slow
def test_predicting_imports_no_learning_library():
    X, y = table(60, 2, 1)
    code = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); model.predict(X); "
        "assert not {'lightgbm', 'sklearn'} & set(sys.modules)"
    )
    sent = pickle.dumps((adapt(source(2), X, y), X))
    subprocess.run([sys.executable, "-c", code], input=sent, check=True)


def test_threads_do_not_change_the_source_model():
    X, y = table(1000, 2, 0)
    sites = np.arange(1000) % 3
    one, two = (fit_source(X, y, sites, 2, CATEGORICAL, threads=n, effort="light") for n in (1, 2))
    np.testing.assert_array_equal(one.margins(X, sites), two.margins(X, sites))


def test_importances_find_the_columns_that_matter():
    X, y = table(150, 0, 1)
    shares = column_importances(adapt(source(0), X, y), X)
    assert shares.sum() == pytest.approx(1)
    assert shares.argmax() == 0
    assert shares[:4].min() > 2 * shares[4:].max()


def test_importances_of_text_find_the_telling_word():
    X, y = documents(200, 0)
    X = sp.hstack([X, 2.0 * y[:, None]], format="csr", dtype=np.float32)
    model = fit_alone(X, y, 2)
    assert column_importances(model, X).argmax() == 600
    assert column_importances(model, X, owners=np.r_[:600, 7]).argmax() == 7


def test_more_rows_help_until_unseen_rows_are_predicted_like_seen_ones():
    assert source(0).more_rows_would_help
    assert not replace(source(0), training_loss=source(0).loss).more_rows_would_help
