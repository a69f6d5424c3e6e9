"""Subjects and the user's own weights."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import lsss_dask
from toys import blobs, small_forest


def visits(n_people, seed, noise=0.03):
    """Six rows of each person, whose label has nothing to do with them."""
    rng = np.random.default_rng(seed)
    person = rng.permutation(6 * n_people) // 6
    X = rng.normal(size=(n_people, 12))[person] + noise * rng.normal(size=(len(person), 12))
    y = rng.integers(2, size=n_people)[person]
    return pd.DataFrame(X).add_prefix("x").assign(y=y, who=person + 1000 * seed)


@pytest.mark.parametrize(
    "settings",
    [
        {"scorer": small_forest()},
        {"scorer": KNeighborsClassifier(1)},
        {"scorer": KNeighborsClassifier(1), "holdout": 0.5},
    ],
)
@pytest.mark.parametrize("known_by", ["column", "array", "nearness"])
def test_no_row_is_scored_by_a_model_that_saw_its_subject(known_by, settings):
    noise = 0.03 if known_by == "nearness" else 0.4
    target, source = visits(40, 1, noise), visits(60, 2, noise)
    subject = {"column": "who", "array": target.who.to_numpy(), "nearness": None}[known_by]
    drop = [] if known_by == "column" else ["who"]
    result = lsss_dask.select(
        target, source, "peak", label="y", subject=subject, drop=drop, **settings
    )
    assert result.target_mean_score > 0.3
    assert result.design_effect > 2
    assert "240 rows are 40 " in result.verdict


def test_a_source_of_the_same_population_is_seldom_rejected():
    pairs = ((visits(30, seed), visits(90, 50 + seed)) for seed in range(30))
    given = {"label": "y", "subject": "who", "scorer": KNeighborsClassifier(3), "folds": 4}
    p_values = np.array([lsss_dask.select(*pair, "peak", **given).p_value for pair in pairs])
    assert np.sum(p_values < 0.05) <= 4
    assert np.sum(p_values < 0.5) >= 9


def test_the_users_weights_multiply_ours_and_survive_cutting_again():
    own = np.arange(600) % 3 / 2
    target, source = blobs(60), blobs(600, 1)
    plain = lsss_dask.select(target, source, "instance", scorer=small_forest())
    weighted = lsss_dask.select(
        target, source, "instance", scorer=small_forest(), weight=[None, own]
    )
    np.testing.assert_array_equal(weighted.weights, plain.weights * own)
    assert weighted.n_selected == weighted.mask.sum() == np.count_nonzero(weighted.weights)
    again = lsss_dask.recut(weighted, "peak")
    np.testing.assert_array_equal(again.weights, lsss_dask.recut(plain, "peak").weights * own)


def test_an_unknown_keyword_gets_the_nearest_name():
    with pytest.raises(lsss_dask.InputError, match="estimator"):
        lsss_dask.select(blobs(60), blobs(60), estimater=None)


@pytest.mark.parametrize("rule", ["auto", "instance"])
def test_the_targets_own_rows_in_the_source_are_dropped_and_counted(rule):
    target, others = blobs(60, 1), blobs(400, 2)
    source = np.vstack([others[0], target[0]]), np.r_[others[1], target[1]]
    result = lsss_dask.select(target, source, rule=rule, scorer=small_forest())
    assert not result.mask[400:].any()
    assert result.n_selected == result.mask.sum() > 300
    assert "60 source rows that the target has too" in result.verdict
