"""Labels that are noise can only be remembered, so any skill that is stated for them is a leak."""

import numpy as np
import pandas as pd
import pytest

import lsss_dask

RNG = np.random.default_rng(0)
LOOKS, LABELS = RNG.normal(size=(300, 4)), RNG.integers(2, size=300)


def visits(cases, n_visits, column):
    numbers = np.repeat(cases, n_visits)
    noise = np.random.default_rng(n_visits).normal(0, 0.01, (len(numbers), 4))
    rows = pd.DataFrame(LOOKS[numbers] + noise).add_prefix("x")
    return rows.assign(y=LABELS[numbers], **{column: numbers})


@pytest.mark.parametrize("role", ["subject", "time"])
def test_the_score_is_not_helped_by_source_rows_of_the_tested_cases(role):
    target, source = (visits(np.arange(100), n, "case") for n in (1, 6))
    model = lsss_dask.fit(target, source, label="y", **{role: "case"})
    assert model.estimates.chosen.value < 0.7
    assert model.n_sampled == 600  # there are no others, so the model keeps them


def test_a_model_for_new_subjects_does_not_learn_the_targets_own_from_the_source():
    target, source = visits(np.arange(80), 2, "case"), visits(np.arange(200), 6, "case")
    model = lsss_dask.fit(target, source, label="y", subject="case")
    assert model.n_sampled == 6 * 120
    new = visits(np.arange(200, 300), 1, "case")
    assert np.mean((model.predict_proba(new)[:, 1] - new.y) ** 2) < 0.3  # a coin has 0.25


def test_near_copies_are_one_subject_in_the_target_and_the_source_alike():
    target, source = (visits(np.arange(100), n, "case").drop(columns="case") for n in (2, 6))
    estimates = lsss_dask.fit(target, source, label="y").estimates
    assert max(estimates.chosen.value, estimates.pooled.value) < 0.7
