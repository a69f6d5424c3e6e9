"""The sources stand in for what a small target lacks."""

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import lsss_dask
from toys import blobs

SOURCE, (NEW, TRUTH) = blobs(400, 1), blobs(300, 2)


@pytest.mark.parametrize("n_rows", [1, 15])
def test_a_target_with_no_positive_row(n_rows):
    X, y = blobs(60)
    model = lsss_dask.fit((X[y == 0][:n_rows], y[y == 0][:n_rows]), SOURCE)
    assert roc_auc_score(TRUTH, model.predict_proba(NEW)[:, 1]) > 0.85
    assert model.estimates is None
    assert model.sources[0].p_value is None
    assert "too few rows to measure" in model.verdict


def test_seeing_none_of_a_rare_class_by_chance_does_not_rule_it_out():
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 50 == 0
    X = rng.normal(size=(3000, 3)) + np.outer(y, [2, 0, 0])
    # Three targets in ten would have no positive among 60 rows.
    model = lsss_dask.fit((rng.normal(size=(60, 3)), np.zeros(60, bool)), (X, y))
    assert 0.004 < model.predict_proba(X)[:, 1].mean() < 0.02


def test_one_whole_number_is_an_amount_if_the_sources_have_amounts():
    model = lsss_dask.fit((np.ones((1, NEW.shape[1])), [3]), (SOURCE[0], 3 * SOURCE[0][:, 0]))
    assert r2_score(3 * NEW[:, 0], model.predict(NEW)) > 0.9


def test_a_class_that_the_target_lacks_by_chance_is_predicted():
    (X, y), names = SOURCE, np.array(["fine", "minor"], "U8")
    y, X = np.where(np.arange(400) < 25, "critical", names[y]), X.copy()
    X[:25, -1] += 8
    target = blobs(30)
    model = lsss_dask.fit((target[0], names[target[1]]), (X, y))
    assert model.classes_.tolist() == ["critical", "fine", "minor"]
    assert np.mean(model.predict(NEW + 8 * np.eye(X.shape[1])[-1]) == "critical") > 0.7
    assert 0.4 < model.sources[0].effect_size < 0.65
    assert "no row of 'critical'" in model.verdict


def test_two_rows_of_numbers_give_a_model_and_no_advice_that_would_fail(tmp_path):
    source = SOURCE[0], 3 * SOURCE[0][:, 0]
    model = lsss_dask.fit((NEW[:2], 3 * NEW[:2, 0]), source, tmp_path / "model.zarr")
    assert r2_score(3 * NEW[:, 0], model.predict(NEW)) > 0.9
    assert "--interval" not in model.verdict
