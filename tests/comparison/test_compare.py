import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from lsss_dask import Comparison, InputError, compare, select
from lsss_dask.settings import COMPARED
from lsss_dask_cli.main import cli
from toys import blobs, store

TARGET, SOURCE = blobs(300, seed=1, n_features=20), blobs(800, seed=2, n_features=20)


def pooling(source, **settings):
    settings = {"methods": ["pool"], "train_size": 16, "repeats": 10, **settings}
    return compare(TARGET, source, GaussianNB(), **settings)


def test_a_like_source_is_marked_a_gain_and_a_lying_one_a_loss():
    like, lying = pooling(SOURCE), pooling((SOURCE[0], 1 - SOURCE[1]))
    assert (like["pool"].mark, lying["pool"].mark, like["target"].mark) == ("+", "-", "")
    assert (like.n_train, like.n_test) == (16, 284)
    np.testing.assert_array_equal(like.aucs["target"], lying.aucs["target"])
    assert "worse (-): pool" in repr(lying)


def test_models_are_tested_on_exactly_the_rows_that_they_did_not_see():
    fits = []

    class Spy(GaussianNB):
        def fit(self, X, y):
            fits.append((self, X))
            return super().fit(X, y)

    result, expected = compare(TARGET, SOURCE, Spy(), methods=[], repeats=3), []
    for model, seen in fits:
        X, y = (part[~np.isin(TARGET[0][:, 0], seen[:, 0])] for part in TARGET)
        assert y.mean() == pytest.approx(TARGET[1].mean(), abs=0.02)
        soft = roc_auc_score(y, model.predict_proba(X)[:, 1])
        expected.append((soft, balanced_accuracy_score(y, model.predict(X))))
    measured = zip(result.aucs["target"], result.hard_aucs["target"], strict=True)
    np.testing.assert_allclose(sorted(measured), sorted(expected))


def test_the_margin_is_a_paired_t_interval_widened_for_overlap():
    gains = np.random.default_rng(0).normal(0.02, 0.02, 12)
    aucs = {"target": np.full(12, 0.7), "pool": 0.7 + gains}
    result = Comparison(aucs, aucs, np.empty(0), 80, 20, 1, 1)
    plain = stats.ttest_1samp(gains, 0).confidence_interval().high - gains.mean()
    assert result["pool"].margin == pytest.approx(plain * np.sqrt(1 + 12 * 20 / 80))
    assert replace(result, n_train=20, n_test=80)["pool"] == result["pool"]


def test_a_large_source_is_sampled_whatever_its_chunks(tmp_path):
    held = pooling(SOURCE, source_rows=200, repeats=2)
    stored = pooling(store(tmp_path / "s.zarr", *SOURCE, chunk_rows=70), source_rows=200, repeats=2)
    assert 150 < held.n_source_used < 250
    assert held.to_dict() == stored.to_dict()


def test_a_class_of_one_row_is_only_trained_on():
    labels = np.array(["b", "c"])[TARGET[1]]
    labels[0] = "a"
    source = SOURCE[0], np.array(["b", "c"])[SOURCE[1]]
    result = compare((TARGET[0], labels), source, methods="pool", repeats=2, train_size=50)
    assert result.n_train == 50
    assert result["pool"].auc > 0.9


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"methods": ["boost"]}, "each method must be one of"),
        ({"repeats": 1}, "repeats"),
        ({"train_size": 300}, "train_size"),
        ({"train_size": 1.0}, "train_size"),
        ({"source": (SOURCE[0], SOURCE[1] + 2)}, "no rows of the target's classes"),
        ({"target": (TARGET[0][:3], [0, 0, 1])}, "two or more rows"),
        ({"estimator": DummyClassifier}, "must be a scikit-learn classifier"),
    ],
)
def test_bad_input_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        compare(**{"target": TARGET, "source": SOURCE, **settings})


def test_the_command_covers_every_method(tmp_path):
    target, source = store(tmp_path / "t.zarr", *TARGET), store(tmp_path / "s.zarr", *SOURCE)
    command = ["compare", "--target", target, "--source", source, "--repeats", "2"]
    command += ["--estimator", "linear"]
    printed = json.loads(CliRunner().invoke(cli, [*command, "--train-size", "40", "--json"]).stdout)
    assert {each["method"] for each in printed["results"]} == set(COMPARED)
    assert min(each["auc"] for each in printed["results"]) > 0.7
    assert (printed["n_train"], len(printed["p_values"])) == (40, 2)
    assert "pool " in CliRunner().invoke(cli, [*command, "--methods", "Pool"]).stdout


def test_auto_and_compare_give_a_model_with_margins_the_same_auc():
    """From raw margins it would be 0.94, as the middle class is not on one side of a plane."""
    iris, model = load_iris(return_X_y=True), LinearSVC(dual=False)
    source = iris[0] * 1.5, iris[1]
    validated = select(iris, source, estimator=model).auto.estimates.alone.auc
    compared = compare(iris, source, model, methods=[], train_size=0.8)["target"].auc
    assert compared == pytest.approx(validated, abs=0.01)


def priced(n, seed, level=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 8))).add_prefix("x")
    return table.assign(y=table.sum(axis=1) + level + rng.normal(size=n))


def test_numbers_by_their_error_where_each_site_has_its_own_level():
    sites = pd.concat([priced(30, 0).assign(at="us"), priced(400, 1, 5).assign(at="them")])
    result = compare(
        None, sites, LinearRegression(), repeats=3, train_size=12, metric="mae", label="y",
        group="at", target_group="us",
    )  # fmt: skip
    assert set(COMPARED) - set(result.values) == {*COMPARED[-4:]}
    assert (result.n_source, result.n_source_used) == (400, 400)
    assert result["pool"].mae == pytest.approx(5, abs=0.5)
    assert result["pool+site"].mae < 1.1
    assert result["pool"].gain < 0 < min(result["pool+site"].gain, result["model"].gain)
    assert "mean absolute error" in repr(result)
    assert "not run: tradaboost" in result.verdict
    assert not hasattr(result, "aucs")


def test_time_gives_one_weighted_holdout_of_the_latest_rows():
    target = priced(100, 0).assign(day=np.arange(100)[::-1], w=np.resize([1.0, 3.0], 100))
    result = compare(
        target, priced(200, 1, 9), LinearRegression(), methods="pool", metric="mae", label="y",
        time="day", weight="w",
    )  # fmt: skip
    late, early = target[:30], target[30:]
    model = LinearRegression().fit(early.iloc[:, :8], early.y, early.w)
    expected = mean_absolute_error(late.y, model.predict(late.iloc[:, :8]), sample_weight=late.w)
    assert result.values["target"] == pytest.approx([expected])
    assert 0 < result["pool"].margin < -result["pool"].gain


def test_no_subject_is_both_trained_and_tested_on():
    """A subject's label is chance, so only remembering the subject could predict it."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(60, 3))).add_prefix("x").assign(y=np.arange(60) % 2)
    visits = people.rename_axis("who").reset_index().iloc[np.arange(300) % 60]
    result = compare(
        visits, visits, KNeighborsClassifier(1), methods="pool", repeats=8, label="y", subject="who"
    )
    assert max(result["target"].auc, result["pool"].auc) < 0.7
    assert result.n_source_used == result.n_train


@pytest.mark.slow
def test_a_cluster_gives_the_same_numbers():
    from lsss_dask.engine.cluster.connection import local_cluster

    settings = {"methods": ["half", "trbagg"], "repeats": 2}
    with local_cluster(1) as client:
        remote = pooling(SOURCE, client=client, **settings)
    assert remote.to_dict() == pooling(SOURCE, **settings).to_dict()


def test_the_targets_own_rows_in_the_source_are_no_gain():
    rng = np.random.default_rng(0)
    X, coins = rng.normal(size=(600, 5)), rng.integers(2, size=600)
    result = compare(
        (X[:200], coins[:200]), (X, coins), KNeighborsClassifier(1), methods="pool", repeats=3
    )
    assert (result.n_source_used, result["pool"].mark) == (400, "")
    assert "200 source rows that the target has too" in result.verdict


def test_two_positive_rows_earn_no_mark():
    rows = np.r_[np.flatnonzero(TARGET[1] == 0), np.flatnonzero(TARGET[1] == 1)[:2]]
    result = compare((TARGET[0][rows], TARGET[1][rows]), SOURCE, GaussianNB(), methods="pool")
    assert result["pool"].margin > 0.5 > result["pool"].gain > 0
