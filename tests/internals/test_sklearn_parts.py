"""These fail if scikit-learn changes what we read from its frames."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline

from lsss_dask.internals.sklearn_parts import called_by_scikit_learn, enclosing_folds

X, y, tags = np.zeros((6, 1)), np.arange(6) % 2, np.arange(10, 16)
seen = []


class Spy(DummyClassifier):
    def fit(self, X, y, tags=None):
        seen.append((called_by_scikit_learn(__name__), list(enclosing_folds(__name__))))
        return super().fit(X, y)


@pytest.fixture(autouse=True)
def _forget():
    seen.clear()


def test_a_pipeline_is_noticed():
    make_pipeline(Spy()).fit(X, y)
    Spy().fit(X, y)
    assert seen == [(True, []), (False, [])]


@pytest.mark.parametrize(
    "validate",
    [
        lambda: cross_validate(Spy(), X, y, cv=KFold(2), params={"tags": tags}),
        lambda: GridSearchCV(Spy(), {}, cv=KFold(2), refit=False).fit(X, y, tags=tags),
    ],
)
def test_a_fit_sees_its_folds_test_rows_and_every_rows_parameters(validate):
    validate()
    tested = [fold.fit_params["tags"][fold.test].tolist() for _, (fold,) in seen]
    assert tested == [[10, 11, 12], [13, 14, 15]]
