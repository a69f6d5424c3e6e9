"""Wide regions and whole sites whose labels contradict the consensus of sites."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score

import lsss_dask
from lsss_dask import clip
from lsss_dask.clipping import validation
from lsss_dask.data import dataset
from quirky import assert_same_clipping

OPTIONS = {"label": "y", "group": "site", "reference_rows": 256}


def network(sizes, numbers=False, seed=0):
    """Sites that share one relation, and differ a little in their rows and their level."""
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(site), 6)) + 0.3 * rng.normal(size=(len(sizes), 6))[site]
    margin = 2 * X[:, 0] - 1.5 * np.abs(X[:, 1]) + 1.2 + 0.3 * rng.normal(size=len(sizes))[site]
    noisy = 50 + 10 * margin + 6 * rng.normal(size=len(site))
    y = noisy if numbers else np.where(rng.random(len(site)) < expit(2 * margin), "ill", "well")
    table = pd.DataFrame(X, columns=["a", "b", "c", "d", "e", "age"])
    return table.assign(age=(50 + 15 * table.age).round(), y=y, site=[f"S{n}" for n in site])


def flipped(table, wrong):
    return table.assign(y=table.y.mask(wrong, table.y.map({"ill": "well", "well": "ill"})))


def older_at(table, *sites):
    return table.site.isin(sites) & (table.age > 50)


TABLE = network([1500, 500, 500, 500])
WRONG = older_at(TABLE, "S0")
FAULTY = flipped(TABLE, WRONG)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    return clip(FAULTY, tmp_path_factory.mktemp("faults") / "out", **OPTIONS)


def test_a_region_goes_although_its_site_is_half_of_all_rows(audited):
    assert f1_score(WRONG, ~np.asarray(audited.mask)) > 0.95
    assert audited.source_removed[1:] == (0, 0, 0)


def test_the_audit_says_where_what_and_how_much(audited):
    (fault,) = audited.faults
    assert (fault.source, fault.kind, fault.outcome) == ("S0", "region", "removed")
    assert fault.n_rows == pytest.approx(WRONG.sum(), rel=0.1)
    assert fault.conditions[0] in [f"'age' is above {age}" for age in (49, 50, 51, 52)]
    share = (FAULTY.y[WRONG] == audited.classes[fault.labels.of_class]).mean()
    assert fault.labels.observed == pytest.approx(share, abs=0.06)
    assert fault.labels.agreement < -0.6 < 0.6 < fault.labels.usual_agreement
    assert fault.gain.gain > 2 * fault.gain.error
    for text in (audited.verdict, audited._repr_html_().replace("&#39;", "'")):
        assert f"mostly where {fault.conditions[0]}" in text
        assert "run opposite" in text
    assert lsss_dask.open_result(audited.out).faults == audited.faults


def test_any_chunking_gives_the_same_rows(audited, monkeypatch):
    monkeypatch.setattr(dataset, "_READ_BYTES", 9000)
    assert_same_clipping(clip(FAULTY, **OPTIONS), audited)


def test_a_limit_takes_wrong_rows_only_and_a_protected_site_is_still_named():
    capped = clip(FAULTY, max_share=0.2, **OPTIONS)
    assert (capped.source_removed, capped.capped) == ((300, 0, 0, 0), ("S0",))
    assert WRONG[~capped.mask].mean() > 0.99
    protected = clip(FAULTY, protect="S0", **OPTIONS)
    assert (protected.n_removed, protected.faults[0].outcome) == (0, "kept")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda y: 100 - y,
        lambda y: y + 60,
        lambda y: y * 1000,
        lambda y: 0 * y - 9,
        lambda y: np.random.default_rng(0).permutation(y),
    ],
    ids=["mirrored", "shifted", "other units", "constant", "shuffled"],
)
def test_faults_in_numbers_go(spoil):
    table = network([400] * 4, numbers=True)
    wrong = older_at(table, "S1")
    removed = ~clip(table.assign(y=table.y.mask(wrong, spoil(table.y))), **OPTIONS).mask
    assert f1_score(wrong, removed) > 0.9


def test_two_whole_sites_do_not_outvote_three():
    table = network([300] * 5)
    wrong = table.site.isin(["S1", "S3"])
    result = clip(flipped(table, wrong), **OPTIONS)
    np.testing.assert_array_equal(result.mask, ~wrong)
    assert {fault.kind for fault in result.faults} == {"source"}
    assert all(fault.gain.gain > 0 for fault in result.faults)


def test_many_small_sites():
    table = network([80] * 30)
    wrong = older_at(table, *(f"S{n}" for n in range(8)))
    assert f1_score(wrong, ~clip(flipped(table, wrong), **OPTIONS).mask) > 0.8


def test_two_sites_disagree_and_neither_is_blamed():
    result = clip(FAULTY[FAULTY.site < "S2"], **OPTIONS)
    (fault,) = result.faults
    assert (result.n_removed, fault.outcome) == (0, "disputed")
    assert "'age'" in fault.conditions[0]
    assert "a third to say which is wrong" in result.verdict


@pytest.mark.parametrize("numbers", [False, True])
def test_sites_that_merely_differ_lose_nothing(numbers):
    result = clip(network([500, 300, 200], numbers), **OPTIONS)
    assert (result.n_removed, result.faults) == (0, ())


@pytest.mark.parametrize("seed", range(2))
def test_near_copies_are_not_many_witnesses(seed):
    table = network([30] * 5, seed=seed).loc[np.arange(150).repeat(15)].reset_index(drop=True)
    table[list("abcde")] += 0.02 * np.random.default_rng(0).normal(size=(len(table), 5))
    assert clip(table, **OPTIONS).n_removed == 0


def test_folds_test_on_sound_sites_and_train_on_nothing_of_theirs(monkeypatch):
    splits, predict = [], validation.predict

    def watched(split, sample, trial):
        splits.append((trial.training_rows(split).extra, split.test.extra))
        return predict(split, sample, trial)

    monkeypatch.setattr(validation, "predict", watched)
    subject, time = np.random.default_rng(0).integers(0, [[2000], [50]], (2, len(FAULTY)))
    clip(FAULTY, subject=subject, time=time, **OPTIONS)
    assert len(splits) >= 2
    for train, test in splits:
        assert 0 in train["source"]
        assert not set(train["source"]) & set(test["source"])
        assert not set(train["subject"]) & set(test["subject"])
        assert train["time"].max() < test["time"].min()


@pytest.mark.parametrize("factor", [0.001, 100])
def test_a_site_whose_prices_are_in_another_unit_goes_whole_and_alone(factor):
    table = network([300] * 5, numbers=True)
    wrong = table.site == "S2"
    result = clip(table.assign(y=np.exp(table.y / 20) * np.where(wrong, factor, 1)), **OPTIONS)
    np.testing.assert_array_equal(result.mask, ~wrong)
    labels = result.faults[0].labels
    assert labels.observed / labels.expected == pytest.approx(factor, rel=0.4)


def test_wild_labels_go_and_are_named_and_hide_no_other_fault():
    table = network([2500, 300, 300, 300, 300], numbers=True)
    wild, mirrored = older_at(table, "S0") & (table.a > 1), table.site == "S1"
    table["y"] = table.y.mask(wild, -999).mask(mirrored, 100 - table.y)
    result = clip(table, **OPTIONS)
    np.testing.assert_array_equal(result.mask, ~(wild | mirrored))
    assert "(-999)" in result.verdict.splitlines()[0]
    assert np.asarray(clip(table, **OPTIONS, protect=["S0"]).mask)[wild].all()


def test_a_shuffled_site_is_faulty_throughout_and_gets_no_rule():
    table = network([400] * 5)
    wrong = table.site == "S2"
    table.loc[wrong, "y"] = np.random.default_rng(0).permutation(table.y[wrong])
    (fault,) = clip(table, **OPTIONS).faults
    assert (fault.source, fault.kind, fault.conditions) == ("S2", "source", ())


@pytest.mark.parametrize("time", [None, "day"])
def test_a_fault_that_begins_on_some_day_is_found_by_its_date(time):
    table = network([400] * 5)
    table["day"] = pd.to_datetime(np.random.default_rng(1).integers(700, size=2000), unit="D")
    wrong = (table.site == "S2") & (table.day > "1971-03-01")
    result = clip(flipped(table, wrong), **OPTIONS, time=time)
    assert f1_score(wrong, ~np.asarray(result.mask)) > 0.9
    assert result.faults[0].conditions[0].startswith("'day' is after 1971-0")


def test_two_sites_against_two_are_a_tie():
    table = network([400] * 4)
    result = clip(flipped(table, table.site > "S1"), **OPTIONS)
    assert not result.n_removed
    assert {fault.outcome for fault in result.faults} == {"disputed"}


def test_a_class_that_only_a_faulty_site_has_is_pointed_out():
    table = network([400] * 4)
    coded = table.assign(y=(table.y == "ill") + (table.site == "S2") * 1)
    assert "Only S2 has the label 2" in clip(coded, **OPTIONS).verdict
