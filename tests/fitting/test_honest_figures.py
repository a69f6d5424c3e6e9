"""What a model says of itself holds on new rows, whatever is wrong with the inputs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import lsss_dask


def table(n_rows, seed):
    X = np.random.default_rng(seed).normal(size=(n_rows, 4))
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": 2 * X[:, 0] + X[:, 3]})


def fit(target, source, **options):
    return lsss_dask.fit(target, source, label="y", **options)


def figures(model):
    estimates = model.estimates
    return [estimates.alone.value, estimates.pooled.value, estimates.chosen.value]


TARGET, SOURCE = table(60, 0), table(300, 1)


@pytest.fixture(scope="module")
def clean():
    return fit(TARGET, SOURCE)


def test_copies_and_wild_labels_are_named_first_and_change_no_figure(clean):
    totals = pd.concat([TARGET, TARGET[:1].assign(y=1e4)])
    model = fit(totals, pd.concat([SOURCE, TARGET.round(2), table(5, 2).assign(y=-999)]))
    assert figures(model) == pytest.approx(figures(clean), abs=1e-6)
    first, second, third = model.verdict.splitlines()[:3]
    assert "target row 60 " in first
    assert "5 source rows" in second
    assert "-999" in second
    assert "60 source rows that the target has too" in third


def test_no_figure_depends_on_the_unit_of_weights_or_an_offset_in_the_label(clean):
    shifted = (rows.assign(y=rows.y + 1.7e9, w=1e-5) for rows in (TARGET, SOURCE))
    assert figures(fit(*shifted, weight="w")) == pytest.approx(figures(clean), abs=0.01)


def test_the_baseline_knows_the_sites_and_says_when_it_saw_a_sample(clean):
    model = fit(TARGET, table(12_000, 1).eval("y = y + 3"), sample_rows=100_000)
    assert model.estimates.alone.value == clean.estimates.alone.value
    assert model.estimates.pooled.value > 0.3  # without a site column, about -1
    assert "a sample of 10,0" in model.verdict
    assert "every source row and a site column" in clean.verdict
    assert "sample-rows" not in model.verdict + clean.verdict


def test_balanced_accuracy_is_stated_for_the_models_own_decisions():
    target, source, new = (t.eval("y = y > 3.3") for t in (table(200, 0), SOURCE, table(4000, 2)))
    model = fit(target, source, metric="balanced_accuracy")
    truth = balanced_accuracy_score(new.y, model.predict(new))
    assert truth > 0.8
    assert model.estimates.chosen.value == pytest.approx(truth, abs=0.1)


def test_intervals_hold_for_new_subjects_when_the_source_has_met_the_targets():
    people, rng = table(1040, 3).eval("y = y * 2 - 3 * a"), np.random.default_rng(0)

    def visits(who):
        rows = people.iloc[who].assign(person=who, dose=rng.normal(size=len(who)))
        return rows.assign(y=rows.y + rows.dose + rng.normal(0, 0.2, len(who)))

    model = fit(visits(np.arange(180) % 90), visits(np.arange(720) % 90), subject="person")
    new = visits(np.arange(90, 1040))
    lower, upper = model.predict_interval(new, 0.9).T
    assert np.mean((lower <= new.y) & (new.y <= upper)) > 0.8


def test_a_drift_is_followed_in_years_with_fractions():
    def rows(days):
        a, noise = np.random.default_rng(len(days)).normal(size=(2, len(days)))
        return pd.DataFrame({"a": a, "year": 2000 + days / 20, "y": a + days / 20 + noise / 5})

    model = lsss_dask.fit(rows(np.arange(0, 200, 4)), rows(np.arange(200)), label="y", time="year")
    later = rows(np.arange(200, 210))
    assert abs(np.mean(later.y - model.predict(later))) < 1.5


def test_a_code_or_a_total_is_no_class():
    target, source = (rows.assign(y=(rows.y > 0) * 1) for rows in (table(60, 0), table(400, 1)))
    target.loc[60] = target.sum()
    source.loc[:24, "y"] = -999
    model = lsss_dask.fit(*((rows.drop(columns="y"), rows.y) for rows in (target, source)))
    assert model.classes_.tolist() == [0, 1]
    assert "target row 60" in model.warnings[0]
