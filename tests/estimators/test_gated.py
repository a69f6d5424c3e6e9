import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lsss_dask import GatedClassifier, InputError
from quirky import quirky_sources, stacked

X, Y, GROUPS = stacked(quirky_sources((700, 700))[0])


@pytest.mark.parametrize("n_features", [2, 40])
def test_each_data_set_gets_the_model_that_it_resembles(n_features):
    X, y, groups = stacked(quirky_sources((900, 900), n_features, 0.15)[0])
    model = GatedClassifier(LogisticRegression()).fit(X, y, groups=groups)
    kept = model.clipping_.mask
    for share, name, rows in [(0, "clipped", kept), (0.15, "all", slice(None))]:
        new = quirky_sources((600,), n_features, share, seed=5)[0][0][0]
        assert model.gate(new).model == name
        expected = LogisticRegression().fit(X[rows], y[rows]).predict_proba(new)
        np.testing.assert_array_equal(model.predict_proba(new), expected)


def test_a_few_rows_get_the_clipped_model():
    model = pickle.loads(pickle.dumps(GatedClassifier().fit(sp.coo_matrix(X), Y, GROUPS)))
    assert model.gate(X[:1]).to_dict()["divergence_all"] is None
    assert model.predict(X[:1]) == model.models_["clipped"].predict(X[:1])
    assert not hasattr(model, "predict_proba")


def test_it_takes_frames_and_text_labels():
    frame, labels = pd.DataFrame(X, columns=list("abcd")), pd.Series(Y).map({0: "no", 1: "yes"})
    model = GatedClassifier().fit(frame, labels, pd.Series(GROUPS))
    assert list(model.feature_names_in_) == list("abcd")
    assert set(model.predict(frame)) == set(model.classes_) == {"no", "yes"}


def test_groups_can_be_routed_through_a_search():
    X, y, groups = stacked(quirky_sources((200,) * 3)[0])
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler(), GatedClassifier().set_fit_request(groups=True))
        grid = {"gatedclassifier__max_share": [0, 0.2]}
        search = GridSearchCV(model, grid, cv=LeaveOneGroupOut(), error_score="raise")
        assert len(set(search.fit(X, y, groups=groups).cv_results_["mean_test_score"])) == 2


def test_misuse_is_named():
    with pytest.raises(InputError, match="groups"):
        GatedClassifier().fit(X, Y)
    with pytest.raises(NotFittedError):
        GatedClassifier().predict(X)
    with pytest.raises(ValueError, match="3 features"):
        GatedClassifier().fit(X, Y, GROUPS).predict(X[:, :3])
