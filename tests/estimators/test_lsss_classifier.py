import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lsss_dask import InputError, LSSSClassifier, LSSSRegressor, TargetKFold, fit, select
from lsss_dask.estimators import drawing
from toys import blobs, store

Xt, yt = blobs(60, seed=1)
Xs, ys = blobs(600, seed=2)
X, y = np.r_[Xs, Xt], np.r_[ys, yt]
DOMAIN = np.repeat([1, -1], [600, 60])


def quick(estimator=None, **settings):
    """A cheap scorer, and a rule that needs no validation."""
    settings = {"rule": "half", "scorer": GaussianNB(), **settings}
    return LSSSClassifier(LogisticRegression() if estimator is None else estimator, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [LSSSClassifier, LSSSRegressor])
def test_passes_scikit_learns_checks(kind):
    check_estimator(kind(), on_skip=None)


def test_trains_on_the_target_and_the_default_selection():
    model = LSSSClassifier(LogisticRegression(), random_state=3).fit(Xs, ys, Xt=Xt, yt=yt)
    weights = select((Xt, yt), (Xs, ys), estimator=LogisticRegression(), seed=3).weights
    expected = LogisticRegression().fit(X, y, sample_weight=np.r_[weights, np.ones(60)])
    assert model.selection_.n_selected == np.count_nonzero(weights) > 0
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-3)


def test_every_way_to_give_the_source_agrees(tmp_path):
    expected = quick().fit(Xs, ys, Xt=Xt, yt=yt).decision_function(X)
    pd.DataFrame(Xs).add_prefix("x").assign(kind=ys).to_parquet(tmp_path / "source.parquet")
    for model in (
        quick().fit(X, y, sample_domain=DOMAIN),
        quick().fit(da.from_array(Xs, chunks=(170, 4)), da.from_array(ys, chunks=99), Xt, yt),
        quick().fit(store(tmp_path / "source.zarr", Xs, ys, chunk_rows=128), Xt=Xt, yt=yt),
        quick().fit(tmp_path / "source.parquet", "kind", Xt=Xt, yt=yt),
    ):
        restored = pickle.loads(pickle.dumps(model))
        np.testing.assert_allclose(restored.decision_function(X), expected, atol=1e-3)


def test_a_saved_model_holds_no_training_rows():
    for source in (Xs, da.from_array(Xs)):
        saved = pickle.dumps(quick().fit(source, ys, Xt=Xt, yt=yt))
        assert Xs[7].tobytes() not in saved
        assert Xt[7].tobytes() not in saved


def test_with_no_estimator_it_is_the_model_of_fit_and_saves_no_rows():
    names, source = np.array(["no", "yes"]), da.from_array(Xs[:150])
    model = LSSSClassifier(random_state=3).fit(source, names[ys[:150]], Xt=Xt, yt=names[yt])
    expected = fit((Xt, yt), (Xs[:150], ys[:150]), seed=3)
    saved = pickle.dumps(model)
    assert Xs[7].tobytes() not in saved
    assert Xt[7].tobytes() not in saved
    shares = pickle.loads(saved).predict_proba(X)
    np.testing.assert_allclose(shares, expected.predict_proba(X))
    np.testing.assert_allclose(expit(model.decision_function(X)), shares[:, 1])
    assert model.estimator_.n_sampled == model.selection_.n_source == 150


def test_with_no_estimator_another_rule_still_chooses_the_rows():
    model = LSSSClassifier(rule="half").fit(Xs[:100], ys[:100], Xt=Xt, yt=yt)
    kept = model.selection_.mask
    rows = np.r_[Xt, Xs[:100][kept]], np.r_[yt, ys[:100][kept]]
    ours, plain = model.decision_function(X), LSSSClassifier().fit(*rows).decision_function(X)
    assert np.corrcoef(ours, plain)[0, 1] == pytest.approx(1)  # calibration sets only the slope


@pytest.mark.parametrize("rule", ["lsss", "half"])
def test_intervals_hold_for_the_target_beside_a_source_with_less_noise(rule):
    def rows(n_rows, seed, noise):
        X = np.random.default_rng(seed).normal(size=(n_rows, 4))
        return X[:, :3], X[:, :3].sum(axis=1) + noise * X[:, 3]

    model = LSSSRegressor(rule=rule).fit(*rows(400, 0, 0.3), *rows(100, 1, 1.5))
    new, labels = rows(2000, 2, 1.5)
    low, high = model.predict_interval(new).T
    assert model.selection_.n_selected > 300
    assert 0.83 < np.mean((low <= labels) & (labels <= high)) < 0.97


def test_balanced_accuracy_finds_a_rare_class():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3300, 2))
    labels = np.where(1.5 * features[:, 0] + rng.logistic(size=3300) > 4, "rare", "usual")
    model = LSSSClassifier(metric="balanced_accuracy").fit(features[:300], labels[:300])
    assert balanced_accuracy_score(labels[300:], model.predict(features[300:])) > 0.62


def test_with_routing_any_folds_score_only_the_targets_rows():
    flipped, cv = np.r_[1 - ys, yt], KFold(2, shuffle=True, random_state=0)
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            quick(rule="lsss"), X, flipped, cv=cv, params={"sample_domain": DOMAIN}
        )
    assert found["test_score"].min() > 0.7


def test_plain_fit_is_the_estimator_alone():
    model = quick().fit(X, y)
    assert model.selection_ is None
    np.testing.assert_array_equal(model.estimator_.coef_, LogisticRegression().fit(X, y).coef_)


@pytest.mark.parametrize("names", [[-1, 1], ["mine", "clutter"], ["10", "9"], [True, False]])
def test_labels_come_back_as_given(names):
    names = np.array(names)
    model = quick().fit(X, names[y], sample_domain=DOMAIN)
    expected = quick().fit(X, y, sample_domain=DOMAIN).predict(X)
    np.testing.assert_array_equal(model.predict(X), names[expected], strict=True)


@pytest.mark.parametrize("names", [[0.0, 1.0, 2.0], ["1", "2", "10"], [False, False, True]])
def test_our_model_predicts_a_class_that_the_target_lacks_by_chance(names):
    names, rare = np.array(names), np.arange(600) < 40
    source = Xs + 8 * np.outer(rare, np.eye(Xs.shape[1])[-1])
    model = LSSSClassifier().fit(
        source, names[np.where(rare, 2, ys)], Xt=Xt[:20], yt=names[yt[:20]]
    )
    np.testing.assert_array_equal(model.classes_, np.unique(names), strict=True)
    assert np.mean(model.predict(source[rare]) == names[2]) > 0.8
    likeliest = model.classes_[model.predict_proba(source).argmax(axis=1)]
    np.testing.assert_array_equal(likeliest, model.predict(source), strict=True)


def test_each_domain_is_a_source_and_unknown_classes_are_left_out():
    domain = np.repeat([0, 7, -2], [300, 300, 60])
    labels = np.where(np.arange(660) < 20, 5, y)
    model = quick(scorer=LogisticRegression()).fit(sp.coo_matrix(X), labels, sample_domain=domain)
    assert [each.name for each in model.selection_] == ["source 0", "source 7"]
    assert model.predict_proba(sp.csr_matrix(X)).shape == (660, 2)


@pytest.mark.parametrize("by_name", [False, True])
def test_tables_with_text_columns(by_name):
    frame = pd.DataFrame({"noise": X[:, 5], "colour": np.array(["red", "blue"])[y]})
    encode = make_column_transformer((OneHotEncoder(), ["colour"]))
    estimator = make_pipeline(encode, LogisticRegression()) if by_name else None
    model = LSSSClassifier(estimator, rule="half").fit(frame, y, sample_domain=DOMAIN)
    blue = frame.loc[y == 1, ["colour", "noise"]]
    assert (model.predict(blue) == 1).all()


def test_a_selection_too_large_for_memory_is_sampled_with_its_weight(monkeypatch):
    features, labels = blobs(20_000, seed=4)
    rare = np.flatnonzero(labels == 1)[60:]
    source = np.delete(features, rare, axis=0), np.delete(labels, rare)
    monkeypatch.setattr(drawing, "MOST_BYTES", 1000 * features[0].nbytes)
    counting = quick(GaussianNB()).fit(*source, Xt=Xt, yt=yt)
    expected = np.bincount(yt) + counting.selection_.class_kept
    assert counting.estimator_.class_count_[0] == pytest.approx(expected[0], rel=0.1)
    assert counting.estimator_.class_count_[1] == expected[1]
    neighbours = quick(KNeighborsClassifier()).fit(*source, Xt=Xt, yt=yt)
    assert neighbours.estimator_.n_samples_fit_ == pytest.approx(1060, rel=0.1)


def test_weights_reach_a_pipelines_last_step_or_are_refused():
    model = quick(make_pipeline(StandardScaler(), GaussianNB()), balance="equal")
    model.fit(Xs, ys, Xt=Xt, yt=yt)
    expected = np.bincount(yt) + model.selection_.n_selected / 2
    np.testing.assert_allclose(model.estimator_[-1].class_count_, expected, rtol=1e-5)
    with pytest.raises(InputError, match="no sample weights"):
        quick(KNeighborsClassifier(), balance="equal").fit(Xs, ys, Xt=Xt, yt=yt)


def test_it_has_the_methods_that_its_estimator_has():
    assert hasattr(LSSSClassifier(), "predict_proba")
    assert not hasattr(LSSSClassifier("linear"), "predict_proba")
    assert not hasattr(LSSSRegressor("linear"), "predict_interval")
    assert not hasattr(clone(quick(GaussianNB())), "decision_function")


def test_folds_test_each_target_row_once_and_train_on_all_the_rest():
    folds = list(TargetKFold(4).split(X, y, DOMAIN))
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(600, 660))
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(660))
        assert y[test].mean() == pytest.approx(yt.mean(), abs=0.07)


def search(cv):
    pipeline = make_pipeline(StandardScaler(), quick())
    grid = {"lsssclassifier__rule": ["half", "peak"]}
    return GridSearchCV(pipeline, grid, cv=cv, error_score="raise")


def test_a_search_over_a_pipeline_with_and_without_routing():
    plain = search(TargetKFold(2)).fit(X, y, groups=DOMAIN, lsssclassifier__sample_domain=DOMAIN)
    with config_context(enable_metadata_routing=True):
        routed = search(TargetKFold(2)).fit(X, y, sample_domain=DOMAIN)
    assert routed.best_score_ == plain.best_score_ > 0.8
    assert routed.best_estimator_[-1].selection_.n_source == 600


def test_wrong_uses_inside_scikit_learn_are_refused():
    pipeline = make_pipeline(StandardScaler(), quick())
    with pytest.raises(InputError, match="skip the transformers"):
        pipeline.fit(Xs, ys, lsssclassifier__Xt=Xt, lsssclassifier__yt=yt)
    with pytest.raises(InputError, match="groups=sample_domain"):
        search(TargetKFold()).fit(X, y, lsssclassifier__sample_domain=DOMAIN)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"Xt": Xt}, "both Xt and yt"),
        ({"Xt": Xt, "yt": yt, "sample_domain": DOMAIN}, "not both"),
        ({"Xt": Xt[:, :3], "yt": yt}, "features"),
        ({"sample_domain": DOMAIN[1:]}, "each of the 660 rows"),
        ({"sample_domain": np.abs(DOMAIN)}, "no target row"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        quick().fit(X, y, **arguments)
