"""Scores against scikit-learn's own predictions, for every way of giving a scorer."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

import lsss_dask
from lsss_dask.models import bagging
from toys import assert_same_selection, blobs, small_forest

TARGET, SOURCE = blobs(60, 1, n_classes=3), blobs(900, 2, n_classes=3)


def select(target=TARGET, source=SOURCE, **settings):
    return lsss_dask.select(target, source, **{"rule": "lsss", "epsilon": 0} | settings)


def nonconformity(probabilities, y):
    return 1 - probabilities[np.arange(len(y)), y]


@pytest.mark.parametrize("room", [1 << 27, 100_000])
def test_default_scores_are_the_forests_and_the_targets_are_out_of_bag(room, monkeypatch):
    monkeypatch.setattr(bagging, "_BYTES_AT_A_TIME", room)
    forest = RandomForestClassifier(100, oob_score=True, random_state=7).fit(*TARGET)
    result = select(seed=7)
    expected = nonconformity(forest.predict_proba(SOURCE[0]), SOURCE[1])
    np.testing.assert_allclose(result.scores, expected, atol=1e-12)
    out_of_bag = nonconformity(forest.oob_decision_function_, TARGET[1])
    np.testing.assert_allclose(result.target_scores, out_of_bag, atol=1e-12)


def test_a_forest_that_would_not_fit_in_memory_is_refused_with_its_need():
    y = np.arange(200_000) % 1000
    with pytest.raises(lsss_dask.InputError, match=r"needs 3\.0 GiB .* the limit is 2 GiB"):
        select((np.random.default_rng(0).random((len(y), 6)), y))


def test_as_many_folds_as_rows_is_leave_one_out():
    model = make_pipeline(StandardScaler(), LogisticRegression())
    target = TARGET[0][:24], TARGET[1][:24]
    result = select(target, scorer=model, folds=24)
    unseen = cross_val_predict(model, *target, cv=LeaveOneOut(), method="predict_proba")
    np.testing.assert_allclose(result.target_scores, nonconformity(unseen, target[1]), atol=1e-5)
    whole = model.fit(*target).predict_proba(SOURCE[0])
    np.testing.assert_allclose(result.scores, nonconformity(whole, SOURCE[1]), atol=1e-5)
    assert result.scorer == "Pipeline, leave-one-out"


@pytest.mark.parametrize(
    ("scorer", "settings"),
    [
        (KNeighborsClassifier(1), {}),
        (KNeighborsClassifier(1), {"holdout": 0.5}),
        (ExtraTreesClassifier(5), {"folds": 3}),
    ],
)
def test_a_scorer_that_memorises_never_scores_a_row_that_it_saw(scorer, settings):
    noise = TARGET[0], np.random.default_rng(0).integers(0, 3, 60)
    assert select(noise, scorer=scorer, **settings).target_scores.mean() > 0.4


@pytest.mark.parametrize("method", ["convolution", "ranksum"])
def test_a_prefit_scorer_gives_the_p_value_of_its_plain_scores(method):
    model = RandomForestClassifier(30, random_state=0).fit(*blobs(100, 3, n_classes=3))
    result = select(scorer=FrozenEstimator(model), method=method)
    target = nonconformity(model.predict_proba(TARGET[0]), TARGET[1]).round(12)
    source = nonconformity(model.predict_proba(SOURCE[0]), SOURCE[1]).round(12)
    ranks = stats.mannwhitneyu(source, target, alternative="greater", method="asymptotic")
    expected = ranks if method == "ranksum" else lsss_dask.p_value(target, source)
    assert result.p_value == pytest.approx(getattr(expected, "p_value", ranks.pvalue), rel=1e-9)
    assert result.effect_size == pytest.approx(ranks.statistic / (60 * 900))
    own = [(1 + (target >= score).sum()) / 61 for score in source]
    np.testing.assert_allclose(result.row_p_values, own)


def test_a_prefit_scorer_may_order_and_know_other_classes():
    X, y = blobs(200, 3, n_classes=4)
    names = np.array(["d", "b", "c", "a"])
    model = LogisticRegression().fit(X, names[y])
    labelled = [(X, names[y]) for X, y in (TARGET, SOURCE)]
    result = select(*labelled, scorer=FrozenEstimator(model))
    own = np.searchsorted(model.classes_, names[SOURCE[1]])
    expected = nonconformity(model.predict_proba(SOURCE[0]), own)
    np.testing.assert_allclose(result.scores, expected, atol=1e-6)


def test_a_scorer_without_probabilities_orders_rows_by_its_margin():
    target, source = blobs(60, 1), blobs(300, 2)
    margin = LinearSVC().fit(*target).decision_function(source[0]) * (2 * source[1] - 1)
    result = select(target, source, scorer=LinearSVC())
    assert stats.spearmanr(result.scores, margin).statistic < -0.9999


def test_a_pipeline_that_picks_columns_by_name_gets_names_and_text():
    def table(n_rows, seed):
        X, y = blobs(n_rows, seed)
        return pd.DataFrame({"size": X[:, 0], "colour": np.where(X[:, 1] > 1, "red", "blue")}), y

    columns = make_column_transformer((OneHotEncoder(), ["colour"]), (StandardScaler(), ["size"]))
    model = make_pipeline(columns, LogisticRegression())
    target, source = table(60, 1), table(200, 2)
    expected = nonconformity(model.fit(*target).predict_proba(source[0]), source[1])
    for scorer in (model, FrozenEstimator(model)):
        np.testing.assert_allclose(
            select(target, source, scorer=scorer).scores, expected, atol=1e-5
        )


@pytest.mark.parametrize(
    "spell", [lambda y: np.array(["a", "b", "c"])[y], lambda y: y - 1, lambda y: y * 10.0]
)
def test_the_type_of_the_labels_changes_nothing(spell):
    spelled = [(X, spell(y)) for X, y in (TARGET, SOURCE)]
    assert_same_selection(select(*spelled, scorer=small_forest()), select(scorer=small_forest()))


def test_sparse_and_dense_sources_agree_and_may_hold_nan():
    X = np.where(np.abs(SOURCE[0]) < 0.7, 0, SOURCE[0])
    X[::7, 1] = np.nan
    dense, sparse = (
        select(source=(features, SOURCE[1]), scorer=small_forest())
        for features in (X, sp.csr_array(X))
    )
    assert_same_selection(dense, sparse)
    expected = nonconformity(small_forest().fit(*TARGET).predict_proba(X), SOURCE[1])
    np.testing.assert_allclose(dense.scores, expected, atol=1e-12)


@pytest.mark.parametrize("rule", ["lsss", "half", "instance", "auto"])
def test_a_class_that_the_target_lacks_scores_highest_and_is_reported_and_never_kept(rule):
    y = SOURCE[1].copy()
    y[:5] = 9
    result = select(source=(SOURCE[0], y), rule=rule, scorer=small_forest())
    assert (result.scores[:5] == 1).all()
    assert not result.mask[:5].any()
    assert result.unknown_classes == ((9, 5),)
    assert "a class that the target lacks (1 too rare to name)" in result.verdict


def test_a_class_with_one_row_survives_cross_fitting():
    target = TARGET[0][:12], np.array([1] + [0] * 11)
    result = select(target, blobs(50), scorer=LogisticRegression())
    assert result.target_scores[0] == 1


def test_a_scorer_that_works_in_place_changes_neither_the_verdict_nor_the_input():
    X = SOURCE[0] * 5 + 10
    target, source = (TARGET[0] * 5 + 10, TARGET[1]), (X.copy(), SOURCE[1])
    results = [
        select(
            target, source, scorer=make_pipeline(StandardScaler(copy=copy), LogisticRegression())
        )
        for copy in (False, True)
    ]
    assert_same_selection(*results)
    np.testing.assert_array_equal(source[0], X)


def test_margins_for_pairs_of_classes_are_never_taken_for_margins_of_classes():
    pairs = SVC(decision_function_shape="ovo")
    assert_same_selection(select(scorer=pairs), select(scorer=SVC()))
    with pytest.raises(lsss_dask.InputError, match="ovr"):
        select(scorer=FrozenEstimator(pairs.fit(*TARGET)))


@pytest.mark.parametrize("dtype", ["category", "bool", "int64"])
def test_a_pipeline_that_picks_columns_by_type_finds_them(dtype):
    def table(X, y):
        clue = np.array(["no", "yes"])[y] if dtype == "category" else y
        return pd.DataFrame({"noise": X[:, 5], "clue": pd.Series(clue).astype(dtype)}), y

    picked = make_column_selector(dtype_include=dtype)
    columns = make_column_transformer((OneHotEncoder(), picked), (StandardScaler(), ["noise"]))
    model = make_pipeline(columns, LogisticRegression())
    assert select(table(*blobs(60)), table(*blobs(99, 1)), scorer=model).scores.max() < 0.2


def test_a_shuffling_splitter_is_seeded_and_class_weights_keep_their_spelling():
    spelled = [(X, np.array(["0", " 1", "2.0"])[y]) for X, y in (TARGET, SOURCE)]
    weighted = LogisticRegression(class_weight={" 1": 3})
    model = CalibratedClassifierCV(weighted, cv=KFold(2, shuffle=True))
    assert_same_selection(*(select(*spelled, scorer=model, folds=2) for _ in range(2)))


@pytest.mark.parametrize("subject", [None, np.arange(600) // 2], ids=["rows", "subjects"])
def test_a_large_targets_trees_draw_a_bounded_bag(subject, monkeypatch):
    """A row is scored by the trees that lack it, so smaller bags give finer scores."""
    monkeypatch.setattr("lsss_dask.learning.scorer._MOST_IN_A_BAG", 30)
    result = lsss_dask.select(blobs(600, 1), blobs(600, 2), rule="peak", subject=subject)
    scores = result.target_scores[(result.target_scores > 0) & (result.target_scores < 1)]
    assert 1 / 100 <= scores.min() < 1 / 85
    assert result.effect_size == pytest.approx(0.5, abs=0.05)
