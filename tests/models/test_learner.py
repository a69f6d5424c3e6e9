import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from lightgbm import LGBMRegressor
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.models.defaults import linear
from lsss_dask.models.learner import Learner
from lsss_dask.models.linear import LinearFeatures
from lsss_dask.models.training import fit, takes_weights
from lsss_dask.tasks.classification import Classification
from lsss_dask.tasks.regression import Regression

X, y = make_classification(200, 6, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(y))


def linear_svm(categorical=()):
    return linear(Classification(classes=()).linear(), categorical)


def test_dense_features_are_standardised_to_unit_rows():
    expected = StandardScaler().fit_transform(X) / np.sqrt(X.shape[1])
    np.testing.assert_allclose(LinearFeatures().fit_transform(X * 1e6 + 5), expected, atol=1e-9)


def test_a_missing_value_counts_as_the_mean():
    holed = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    features = LinearFeatures().fit(holed)
    filled = SimpleImputer().fit_transform(holed)
    np.testing.assert_allclose(features.transform(holed), features.transform(filled), atol=1e-12)


def test_constant_and_empty_columns_are_ignored():
    padded = np.c_[X, np.full(len(X), 0.1), np.full(len(X), np.nan)]
    expected = fit(linear_svm(), X, y).decision_function(X)
    model = fit(linear_svm(), padded, y)
    np.testing.assert_allclose(model.decision_function(np.c_[X, X[:, :2]]), expected, atol=1e-9)


@pytest.mark.parametrize("density", [0.1, 0.9])
def test_storage_does_not_change_the_model(density):
    thinned = X * (np.random.default_rng(0).random(X.shape) < density)
    thinned[0, 0] = np.nan
    dense, sparse = (
        fit(linear_svm(), form, y).decision_function(form)
        for form in (thinned, sp.csr_matrix(thinned))
    )
    np.testing.assert_allclose(dense, sparse)


def test_category_codes_are_not_read_as_numbers():
    codes = np.random.default_rng(0).integers(0, 5, (200, 1)).astype(float)
    odd = codes[:, 0] % 2
    model = pickle.loads(pickle.dumps(fit(clone(linear_svm([0])), codes, odd)))
    assert model.score(codes, odd) == 1
    assert np.isfinite(model.decision_function([[7.0], [np.nan]])).all()


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_the_end_of_nested_pipelines(routing):
    nested = make_pipeline(StandardScaler(), make_pipeline(LogisticRegression()))
    expected = LogisticRegression().fit(StandardScaler().fit_transform(X), y, WEIGHTS)
    with config_context(enable_metadata_routing=routing):
        np.testing.assert_allclose(fit(nested, X, y, WEIGHTS)[-1][-1].coef_, expected.coef_)


def test_weights_pass_through_a_search():
    search = GridSearchCV(LogisticRegression(), {"fit_intercept": [True]}, cv=2)
    expected = LogisticRegression().fit(X, y, WEIGHTS)
    np.testing.assert_allclose(fit(search, X, y, WEIGHTS).best_estimator_.coef_, expected.coef_)


def test_weights_pass_through_a_transformed_target():
    forest = RandomForestRegressor(3, random_state=0)
    expected = clone(forest).fit(X, y * 1.0, WEIGHTS).predict(X)
    model = fit(TransformedTargetRegressor(forest), X, y * 1.0, WEIGHTS)
    np.testing.assert_allclose(model.predict(X), expected)


def test_weights_are_refused_rather_than_dropped():
    neighbours = make_pipeline(StandardScaler(), KNeighborsClassifier())
    assert not takes_weights(neighbours)
    assert fit(neighbours, X, y, np.ones(len(y))).score(X, y) > 0.8
    with pytest.raises(InputError, match="takes no sample weights"):
        fit(neighbours, X, y, WEIGHTS)


def test_fits_in_threads_do_not_share_liblinears_generator():
    wide, labels = make_classification(600, 200, random_state=0)
    dual = LinearSVC(dual=True, C=0.01, tol=0.1, random_state=0)
    expected = fit(dual, wide, labels).coef_
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda e: fit(e, wide, labels), [dual, linear_svm()] * 6))
    for model in models[::2]:
        np.testing.assert_array_equal(model.coef_, expected)


@pytest.mark.parametrize("model", ["boosting", "linear", "forest", LGBMRegressor(n_estimators=5)])
def test_neither_the_unit_of_weights_nor_an_offset_in_the_label_changes_a_model(model):
    def predictions(unit, offset):
        rows = Rows(X, np.round(X[:, 0] * 8) / 8 + offset, {"weight": np.ceil(WEIGHTS) * unit})
        learner = Learner.of("estimator", model, Regression.of(rows.y), Schema(6), 0)
        return learner.for_target(rows).train(rows).predict(rows) - offset

    assert np.abs(predictions(2**-17, 1.7e9) - predictions(1, 0)).mean() < 0.01
