import math

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from lsss_dask import DoubleBootstrap, DynamicTrAdaBoost, TrAdaBoost, TrBagg
from toys import blobs

each_method = pytest.mark.parametrize(
    "method", [TrAdaBoost, DynamicTrAdaBoost, TrBagg, DoubleBootstrap]
)


class Threshold(DummyClassifier):
    """Always predicts whether the one feature is positive, and remembers what it was shown."""

    def fit(self, X, y, sample_weight=None):
        self.rows_, self.weights_ = X.ravel().tolist(), sample_weight
        return super().fit(X, y)

    def predict_proba(self, X):
        return np.c_[X <= 0, X > 0].astype(float)


# Threshold gets the last row of each wrong.
SOURCE = np.array([[-5.0], [5], [6]]), [0, 1, 0]
TARGET = np.array([[-1.0], [-2], [1], [2]]), [0, 0, 1, 0]


@pytest.mark.parametrize("method", [TrAdaBoost, TrBagg, DoubleBootstrap])
def test_passes_scikit_learns_checks(method):
    check_estimator(method(n_estimators=2), on_skip=None)


@pytest.mark.parametrize(("method", "factor"), [(TrAdaBoost, 1), (DynamicTrAdaBoost, 1.5)])
def test_one_round_of_boosting_by_hand(method, factor):
    """The error is 1/4, so the wrong target row triples; that makes it 1/2, and boosting stops."""
    seen = []

    class Spy(Threshold):
        def fit(self, X, y, sample_weight=None):
            seen.append(sample_weight)
            return super().fit(X, y)

    model = method(Spy(), n_estimators=8).fit(*SOURCE, *TARGET)
    decay = 1 / (1 + math.sqrt(2 * math.log(3) / 8))
    expected = np.array([1, 1, 1, 3, factor, factor, factor * decay])
    np.testing.assert_allclose(seen[1], expected / expected.mean())
    assert (len(seen), len(model.estimators_)) == (2, 1)


def test_double_bootstrap_keeps_the_source_rows_that_its_judges_get_right():
    [model] = DoubleBootstrap(Threshold()).fit(*SOURCE, *TARGET).estimators_
    assert model.rows_ == [-1, -2, 1, 2, -5, 5]


def test_trbagg_never_does_worse_on_the_target_than_the_target_alone():
    (Xs, ys), (Xt, yt) = blobs(500), blobs(40, seed=1)
    model = TrBagg(GaussianNB()).fit(Xs, 1 - ys, Xt, yt)
    assert model.score(Xt, yt) >= GaussianNB().fit(Xt, yt).score(Xt, yt)


@each_method
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_like_source_helps_a_tiny_target(method, n_classes):
    source, target, test = (
        blobs(n, seed, n_features=20, n_classes=n_classes) for seed, n in enumerate([600, 15, 2000])
    )
    model = method(LogisticRegression(), n_estimators=6).fit(*source, *target)
    assert model.score(*test) > LogisticRegression().fit(*target).score(*test)


@each_method
@pytest.mark.parametrize(
    "estimator",
    [DecisionTreeClassifier(), KNeighborsClassifier(1), LogisticRegression(), DummyClassifier()],
    ids=["perfect fit", "no weights", "needs two classes", "useless"],
)
def test_tiny_sets_whose_resamples_lack_classes(method, estimator):
    Xt, yt = np.array([[0.0], [5], [9]]), np.array(["a", "b", "c"])
    model = method(estimator, n_estimators=30).fit([[1.0], [7]], ["a", "unknown"], Xt, yt)
    shares = model.predict_proba(Xt)
    assert shares.shape == (3, 3)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
