"""Tables whose signal is in their text, with a user's own model or with ours."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from lsss_dask import LSSSClassifier, compare, select

WORDS = ["".join(letters) for letters in product("bdgkm", "aeiou", "lnrst")]


def notes(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    telling = 100 + 10 * y[:, None] + rng.integers(10, size=(n_rows, 2))
    words = rng.permuted(np.c_[rng.integers(100, size=(n_rows, 5)), telling], axis=1)
    return pd.DataFrame({"note": [" ".join(WORDS[word] for word in row) for row in words]}), y


TARGET, SOURCE, NEW = notes(40, 0), notes(300, 1), notes(200, 2)
ON_DOCUMENTS = make_pipeline(TfidfVectorizer(), LogisticRegression())
ON_A_COLUMN = make_pipeline(
    make_column_transformer((TfidfVectorizer(), "note")), LogisticRegression()
)


@pytest.mark.parametrize(
    "estimator",
    [ON_DOCUMENTS, ON_A_COLUMN, LGBMClassifier(n_estimators=10), "linear", None],
    ids=["vectoriser", "column", "booster", "named", "ours"],
)
def test_a_table_whose_only_feature_is_text(estimator):
    model = LSSSClassifier(estimator, rule="lsss", epsilon=0).fit(*SOURCE, *TARGET)
    assert pickle.loads(pickle.dumps(model)).score(*NEW) > 0.95


def test_lists_of_texts_train_the_users_pipeline_on_the_texts_themselves():
    source, target, new = ((list(X.note), y) for X, y in (SOURCE, TARGET, NEW))
    model = LSSSClassifier(ON_DOCUMENTS).fit(*source, *target)
    own = model.estimator_.predict_proba(new[0])
    np.testing.assert_allclose(model.predict_proba(new[0]), own)
    assert model.score(*new) > 0.95


def test_the_advice_says_that_its_scores_need_features_of_the_text():
    assert "needs features of 'note'" in select(TARGET, SOURCE).verdict


def test_compare_gives_a_vectoriser_its_column():
    result = compare(TARGET, SOURCE, ON_DOCUMENTS, methods=["pool", "pool+site"], repeats=2)
    assert result["pool"].auc == result["pool+site"].auc > 0.95
