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


def test_labels_give_away_copies_whose_every_feature_was_transformed():
    copies = TARGET.assign(**{name: np.tanh(TARGET[name]) for name in "abc"})
    model = fit(TARGET, pd.concat([SOURCE, copies]))
    assert "60 source rows that the target has too" in model.warnings[0]
    assert model.n_sampled == len(SOURCE)


def test_a_target_s_drift_is_followed_though_its_source_is_older():
    def dated(n_rows, seed, first, last):
        rows, days = table(n_rows, seed), np.linspace(first, last, n_rows).astype(int)
        return rows.assign(day=pd.to_datetime(days, unit="D"), y=rows.y + 0.05 * days)

    model = fit(dated(300, 0, 200, 300), dated(600, 1, 0, 200), time="day")
    later = dated(500, 2, 300, 305)
    assert abs(np.mean(model.predict(later) - later.y)) < 1  # the target's mean is 2.6 too low


def visits(people, seed, column):
    """Four rows of each person, whose own level their height gives away."""
    height, level = np.random.default_rng(0).normal(size=(2, 400))[:, np.repeat(people, 4)]
    rows = table(len(level), seed).assign(height=height, **{column: np.repeat(people, 4)})
    return rows.assign(y=rows.y + 3 * level).astype({column: str})


@pytest.mark.parametrize("column", ["patient", "USUBJID", "customer"])
def test_a_subject_is_known_without_an_id_in_its_name(column):
    model = fit(visits(range(30), 0, column), visits(range(100, 200), 1, column))
    assert "by whole subjects" in model.verdict
    assert model.estimates.chosen.value < 0.5  # 0.9 among people who are known


def test_a_stored_model_that_has_met_the_target_s_subjects_is_not_trusted():
    earlier = fit(*(visits(ids, 0, "patient_id") for ids in (range(200, 230), range(100))))
    known, new = (visits(ids, 1, "patient_id") for ids in (range(40), range(300, 340)))
    assert not lsss_dask.fit(known, earlier).n_sampled
    assert lsss_dask.fit(new, earlier).n_sampled == 400


def test_a_rare_class_is_about_as_likely_at_a_new_site_as_at_the_others():
    def cases(n_rows, seed):
        return table(n_rows, seed).assign(y=lambda rows: (rows.y > 4.6).astype(int))

    rows, new = cases(3000, 0).assign(site=np.arange(3000) % 5), cases(20_000, 1)
    predicted = fit(None, rows, group="site").predict_proba(new)[:, 1]
    assert predicted.mean() == pytest.approx(new.y.mean(), rel=0.3)


def test_a_site_in_another_unit_does_not_spoil_the_model_of_a_new_one():
    rows, new = table(640, 0).assign(site=np.arange(640) // 200), table(500, 1)
    rows["y"] = (rows.y + 20) * np.where(rows.site == 3, 100, 1)
    model = fit(None, rows, group="site")
    assert np.mean(abs(model.predict(new) - new.y - 20)) < 1.2
    assert np.mean(model.predict(new.assign(site=3))) == pytest.approx(2000, rel=0.05)


def test_a_source_that_spells_its_classes_otherwise_is_pointed_out_first():
    target = TARGET.assign(y=np.where(TARGET.y > 0, "yes", "no"))
    model = fit(target, SOURCE.assign(y=(SOURCE.y > 0).astype(int)))
    assert model.verdict.startswith("No source row is used")


def test_subjects_in_two_letter_cases_are_refused():
    ours, theirs = (visits(range(30), seed, "patient") for seed in (0, 1))
    with pytest.raises(lsss_dask.InputError, match=r"subject 'P0', and .* has 'p0'"):
        fit(ours.assign(patient="P" + ours.patient), theirs.assign(patient="p" + theirs.patient))


def test_average_precision_of_the_common_class_is_pointed_out():
    labelled = (rows.assign(y=np.where(rows.y > 2, "fraud", "legit")) for rows in (TARGET, SOURCE))
    assert "that of 'legit'" in fit(*labelled, metric="average_precision").warnings[0]
