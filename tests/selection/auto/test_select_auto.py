from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, LinearSVC

import lsss_dask
from lsss_dask.errors import InputError
from lsss_dask.models import defaults, training
from lsss_dask.selection import stages
from lsss_dask.selection.auto import choice, likeness, weighing
from lsss_dask.selection.auto.scales import LOW
from lsss_dask.tasks.classification import Classification
from toys import assert_same_selection, blobs, small_forest, store

# Thirty columns of noise leave a small target much to learn.
TARGET, SOURCE, UNSEEN = blobs(40, 0, 32), blobs(600, 1, 32), blobs(2000, 2, 32)
FLIPPED = SOURCE[0], 1 - SOURCE[1]
WRONG = np.random.default_rng(0).random(2000) < 0.45
NOISY = blobs(2000, 1, 32)[0], blobs(2000, 1, 32)[1] ^ WRONG

# A linear model is validated in a fraction of the default's time.
select = partial(lsss_dask.select, estimator="linear", scorer=small_forest())


def unseen_auc(sources, weights):
    X, y = (np.concatenate(column) for column in zip(TARGET, *sources, strict=True))
    weights = np.concatenate([np.ones(len(TARGET[1])), *weights])
    kept = weights > 0
    model = training.fit(
        defaults.linear(Classification(classes=()).linear()), X[kept], y[kept], weights[kept]
    )
    return roc_auc_score(UNSEEN[1], model.decision_function(UNSEEN[0]))


def test_more_of_the_target_gains_as_much_as_pooling_and_the_estimates_are_right():
    result = select(TARGET, SOURCE)
    assert (result.rule, result.auto.alike) == ("auto", True)
    assert result.n_selected > 550
    assert unseen_auc([SOURCE], [result.weights]) > unseen_auc([SOURCE], [np.ones(600)]) - 0.005
    alone, chosen = result.auto.estimates.alone, result.auto.estimates.chosen
    assert alone.auc == pytest.approx(unseen_auc([], []), abs=2 * alone.error)
    assert chosen.auc == pytest.approx(unseen_auc([SOURCE], [result.weights]), abs=2 * chosen.error)


def test_nothing_is_kept_of_a_source_that_contradicts_the_target():
    result = select(blobs(300), (blobs(600, 1)[0], 1 - blobs(600, 1)[1]))
    assert (result.n_selected, result.auto.rows) == (0, "none")
    assert result.auto.estimates.pooled.gain < -0.3


def test_wrong_labels_are_left_behind():
    result = select(blobs(100, 0, 32), NOISY)
    assert result.n_selected > 100
    assert np.average(WRONG, weights=result.weights) < 0.2
    assert not result.relevant
    assert result.auto.estimates.chosen.gain > max(result.auto.estimates.pooled.gain, 0)


def test_several_sources_are_ranked_and_safe_together():
    noise = SOURCE[0], np.random.default_rng(0).permutation(SOURCE[1])
    sources = {"flipped": FLIPPED, "good": SOURCE, "noise": noise}
    result = select(TARGET, sources)
    assert result.ranking[0].name == "good"
    assert result["flipped"].n_selected == 0
    together = unseen_auc(sources.values(), [each.weights for each in result])
    alone, best = unseen_auc([], []), unseen_auc([SOURCE], [np.ones(600)])
    assert together - alone > 0.6 * (best - alone) > 0
    assert result["good"].auto.together.pooled.auc < result["good"].auto.together.chosen.auc
    shares, gains = zip(
        *((s.auto.share, s.auto.estimates.chosen.gain) for s in result), strict=True
    )
    assert shares == pytest.approx(
        [s.weights.sum() / sum(s.weights.sum() for s in result) for s in result]
    )
    assert sum(gains) == pytest.approx(result["good"].auto.together.chosen.gain)


def test_a_small_good_source_outweighs_a_large_one_of_noise():
    noise = blobs(4000, 3, 32)[0], blobs(4000, 4, 32)[1]
    result = select(blobs(100, 0, 32), {"noise": noise, "good": SOURCE})
    assert result["good"].auto.share > 0.9


def test_the_estimator_is_fitted_no_more_often_for_many_sources(monkeypatch):
    fits, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    select(TARGET, [blobs(30, seed, 32) for seed in range(1, 13)])
    assert len(fits) == 5 * 5


def test_boosting_is_the_default_and_regression_drops_a_region_that_misleads():
    def rows(n_rows, seed):
        X = np.random.default_rng(seed).normal(size=(n_rows, 4))
        return X[:, :3], 2 * X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 3] / 3

    X, y = rows(1000, 1)
    misleading = X[:, 2] > 0.7
    result = lsss_dask.select(rows(80, 0), (X, y + 4 * misleading), metric="mae")
    assert result.auto.estimator == "LGBMRegressor"
    assert result.mask[misleading].mean() < 0.05 < 0.8 < result.mask[~misleading].mean()
    alone, pooled, chosen = vars(result.auto.estimates).values()
    assert chosen.mae < alone.mae < pooled.mae
    assert chosen.gain == pytest.approx(0.8 * (alone.mae - chosen.mae))  # folds had 4/5 of the rows


def test_a_huge_source_like_the_target_is_spared_its_ratios(monkeypatch):
    monkeypatch.setattr(weighing, "_COSTLY_ROWS", 3000)
    target, (X, y) = blobs(300), blobs(3000, 1)
    result = select(target, (X, y), estimator=LogisticRegression())
    assert len(set(result.weights)) == 1
    flipped = X[:, 5] > 0.5
    sources = [(X, y), (X, y ^ flipped)]
    same, other = select(target, sources, estimator=LogisticRegression())
    assert (same.auto.alike, other.auto.alike) == (True, False)
    assert len(set(same.weights)) == 1
    assert other.weights[flipped].mean() <= other.weights[~flipped].mean()
    assert other.mask[flipped].mean() < 0.5


def test_scales_are_not_tried_if_spared_rows_gain(monkeypatch):
    monkeypatch.setattr(weighing, "_COSTLY_ROWS", 3000)
    sizes = []

    class Counted(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            sizes.append(len(y))
            return super().fit(X, y, sample_weight)

    result = select(blobs(300, 0, 32), blobs(3000, 1, 32), estimator=Counted(), metric="log_loss")
    assert len(sizes) == 5 * 2
    assert set(result.weights) == {1}
    assert result.auto.estimates.chosen == result.auto.estimates.pooled


@pytest.mark.parametrize(
    ("ratios", "spared"),
    [
        (np.resize([0.9, 1.1], 1000), True),
        (np.resize([0.9, 1.1], 100), False),  # too few to tell
        (np.resize([0.7, 1.3], 1000), False),  # another balance of classes
        (np.r_[np.zeros(15), np.ones(985)], False),  # a small region that contradicts
    ],
)
def test_only_ratios_that_change_little_are_spared(ratios, spared):
    assert likeness.change_little(ratios) == spared


def test_chunks_and_storage_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "_SAMPLE_SIZE", (600, 1 << 26))
    X, y = blobs(5000, 1, 32, shift=0.2)
    settings = {"estimator": LinearSVC(dual=True, C=0.01, tol=0.1), "seed": 3}
    held = select(TARGET, (X, y), **settings)
    lazy = select(TARGET, (da.from_array(X, 700), da.from_array(y, 700)), **settings)
    select(TARGET, store(tmp_path / "in", X, y), out=tmp_path / "out", **settings)
    assert held.n_selected
    for other in (lazy, lsss_dask.open_result(tmp_path / "out")):
        assert_same_selection(held, other)
        assert other.auto == held.auto


@pytest.mark.parametrize("max_rows", [None, 20])
def test_an_estimator_without_weights_gets_plain_rows(max_rows):
    result = select(TARGET, SOURCE, estimator=KNeighborsClassifier(), max_rows=max_rows)
    assert set(result.weights[result.mask]) == {1}
    assert result.mask.sum() == result.n_selected <= (max_rows or 600)


def test_plain_rows_are_an_even_sample_of_those_that_agree_with_the_target(monkeypatch):
    monkeypatch.setattr(choice, "choose", lambda *_: LOW)
    result = select(blobs(100, 0, 32), NOISY, estimator=KNeighborsClassifier())
    assert set(result.weights) == {0, 1}
    assert 8 < result.mask.sum() == result.n_selected <= 25  # a quarter of the target, at most
    assert WRONG[result.mask].mean() < 0.2
    assert np.ptp(np.flatnonzero(result.mask)) > 1500


@pytest.mark.parametrize("sizes", [(2, 2), (8, 2, 1), (3,) * 12])
def test_tiny_classes_get_wide_errors_or_no_figure(sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 12)) + 3 * np.eye(12)[y]
    result = select((X, y), blobs(300, 1, 12, len(sizes)))
    if sum(sizes[1:]) < 5:
        assert result.auto.estimates is None
    else:
        assert result.auto.estimates.alone.error > 0.02


def test_a_target_too_small_to_validate_on_keeps_nothing_and_says_so():
    result = select((TARGET[0][:6], [0, 0, 0, 0, 0, 1]), SOURCE)
    assert (result.n_selected, result.auto.estimates) == (0, None)
    assert "3 rows or subjects outside the commonest class" in result.verdict


@pytest.mark.parametrize("labels", [[1], [0] * 50, [0, 7] * 25])
def test_a_source_with_one_usable_class_is_handled(labels):
    result = select(TARGET, (SOURCE[0][: len(labels)], np.array(labels)))
    assert not result.auto.alike
    assert not result.mask[np.array(labels) == 7].any()


def test_sparse_rows_with_missing_values_get_the_same_choice():
    X = np.where(np.random.default_rng(0).random(SOURCE[0].shape) < 0.1, np.nan, SOURCE[0])
    dense = select(TARGET, (X, SOURCE[1]))
    sparse = select((sp.csr_matrix(TARGET[0]), TARGET[1]), (sp.csr_matrix(X), SOURCE[1]))
    assert dense.n_selected
    np.testing.assert_array_equal(dense.weights, sparse.weights)


@pytest.mark.parametrize("by_name", [False, True])
def test_text_columns_reach_the_estimator_as_categories(by_name):
    def table(n_rows):
        kinds = np.arange(n_rows) % 7
        columns = {"kind": np.array(list("abcdefg"))[kinds], "size": blobs(n_rows)[0][:, 5]}
        return pd.DataFrame(columns), np.where(kinds % 2, "odd", "even")

    encoded = make_column_transformer((OneHotEncoder(), ["kind"]))
    own = make_pipeline(encoded, LogisticRegression(class_weight={"odd": 2}))
    result = select(table(70), table(200), estimator=own if by_name else "linear")
    assert result.auto.estimates.alone.auc == pytest.approx(1)


def test_a_prefit_scorer_and_a_pairwise_estimator():
    scorer = FrozenEstimator(LogisticRegression().fit(*blobs(200, 5, n_classes=3)))
    target, source = blobs(60, 0, n_classes=3), blobs(200, 1, n_classes=3)
    estimator = SVC(decision_function_shape="ovo")
    result = select(target, source, scorer=scorer, estimator=estimator)
    assert result.auto.estimates.pooled.auc > 0.9
    assert estimator.decision_function_shape == "ovo"


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearRegression(), "estimator must be a scikit-learn classifier"),
        (FrozenEstimator(LogisticRegression().fit(*TARGET)), "cannot be frozen"),
        (LogisticRegression(C=-1), "the estimator could not be validated"),
    ],
)
def test_an_unusable_estimator_is_named(estimator, message):
    with pytest.raises(InputError, match=message):
        select(TARGET, SOURCE, estimator=estimator)
