"""The default rule removes rows only where they contradict the others and removing them helps."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

import lsss_dask
from lsss_dask import InputError, clip
from lsss_dask.clipping.evidence import clusters_pass, regions_pass
from lsss_dask.clipping.summary import Gain
from lsss_dask.data import dataset
from lsss_dask.tasks.metrics import Measured
from quirky import assert_same_clipping, f1, quirky_sources, stacked

SOURCES, QUIRKS = quirky_sources((400, 400, 400))


def priced_sources(share=0.1):
    """Prices that rise with the first feature; each source has a cluster that is mispriced."""
    rng, sources, quirks = np.random.default_rng(0), [], []
    for number in range(3):
        X, odd = rng.normal(size=(600, 3)), rng.random(600) < share
        X[odd] = 0.3 * X[odd] + [-1.5, 3 + 2 * number, 0]
        y = 100 + 20 * X[:, 0] + 5 * rng.normal(size=600) + 70 * odd
        sources.append((X, y))
        quirks.append(odd)
    return sources, quirks


def test_rows_that_are_only_elsewhere_stay():
    sources, _ = quirky_sources((500, 500, 500), share=0)
    sources[0][0][:75, 2] += 8
    result = clip(sources)
    assert result.n_removed == 0
    assert result.n_standing_out >= 70
    assert "their labels agree" in result.verdict
    assert clip(sources, rule="paper").masks[0][:75].mean() < 0.1


def test_the_stated_gain_is_that_on_a_new_source():
    X, y, _ = stacked(SOURCES)
    result, [(X_new, y_new)] = clip(SOURCES), quirky_sources((5000,), share=0, seed=9)[0]
    before, after = (
        roc_auc_score(y_new, LogisticRegression().fit(X[rows], y[rows]).decision_function(X_new))
        for rows in (slice(None), result.mask)
    )
    linear = result.gains[0]
    assert (linear.model, result.metric) == ("linear", "auc")
    assert after > before
    assert linear.gain == pytest.approx(after - before, abs=2 * linear.error)
    assert f"{linear.gain:+.3f} ± {linear.error:.3f}" in result.verdict


@pytest.mark.parametrize(
    ("are_many", "linear", "boosting", "go"),
    [
        (False, 0.04, 0.0, True),
        (False, 0.025, 0.025, False),  # few rows, and no clear gain
        (False, 0.05, -0.015, False),
        (False, 0.2, -0.025, True),
        (True, -0.005, -0.015, True),  # many rows, and no loss beyond the noise
        (True, -0.005, -0.025, False),
        (True, 0.005, -0.025, True),
    ],
)
def test_what_counts_as_evidence_against_clusters(are_many, linear, boosting, go):
    gains = Gain("linear", 0.8, linear, 0.01), Gain("boosting", 0.8, boosting, 0.01)
    assert clusters_pass(gains, are_many) == go
    assert not clusters_pass((), are_many)


@pytest.mark.parametrize(
    ("z_scores", "are_blatant", "go"),
    [
        ((4, 3), False, True),
        ((1.9, 1.8), False, False),
        ((10, 10, -0.2), False, False),  # of few sites, all must gain
        ((10, 10, 10, -3), False, True),
        ((1, -0.5), True, True),
        ((-3, -2), True, False),
        ((), True, False),
    ],
)
def test_what_counts_as_evidence_against_regions(z_scores, are_blatant, go):
    influence = np.array([[0, 0], [0.5, -0.5]])  # a standard error of 1
    folds = [Measured(np.array([0, z]), influence) for z in z_scores]
    assert regions_pass(folds, are_blatant) == go


def test_without_labels_nothing_goes_and_the_advice_works():
    bare = [X for X, _ in SOURCES]
    result = clip(bare)
    assert (result.n_removed, result.gains) == (0, ())
    assert "--rule paper" in result.verdict
    assert f1(clip(bare, rule="paper"), QUIRKS) >= 0.9


@pytest.mark.parametrize("option", [{"count": 5}, {"one_by_one": True}, {"ignore_labels": True}])
def test_the_papers_options_choose_its_rule(option):
    result = clip([(X[:100], y[:100]) for X, y in SOURCES], weight=[np.ones(100)] * 3, **option)
    assert result.settings.rule == "paper"
    assert "nothing depends on the weight" in result.verdict


def test_regression_is_recognised_clipped_and_gated(tmp_path, monkeypatch):
    sources, quirks = priced_sources()
    result = clip(sources, tmp_path / "out", reference_rows=64)
    assert (result.task, result.metric, len(result.classes)) == ("regression", "r2", 5)
    assert f1(result, quirks) >= 0.95
    assert "taken as a number" in result.verdict
    X, y = map(np.concatenate, zip(*sources, strict=True))
    kept = np.asarray(result.mask)
    assert LinearRegression().fit(X[kept], y[kept]).coef_ == pytest.approx([20, 0, 0], abs=0.7)

    opened = lsss_dask.open_result(tmp_path / "out")
    assert opened.to_dict() == result.to_dict()
    assert lsss_dask.gate(opened, priced_sources(0)[0][0], task="regression").model == "clipped"
    with pytest.raises(InputError, match="was for regression"):
        lsss_dask.gate(opened, X, task="classification")
    monkeypatch.setattr(dataset, "_READ_BYTES", 2000)
    assert_same_clipping(clip(sources, reference_rows=64), result)


def test_a_source_whose_labels_are_all_higher_loses_nothing():
    (X, y), *rest = priced_sources(share=0)[0]
    result = clip([(X, y + 40), *rest], metric="mae")
    assert (result.n_removed, result.task) == (0, "regression")
    assert result.differences[0]


def test_rows_of_no_weight_are_no_evidence_and_weights_are_exported():
    X, y, groups = stacked(SOURCES)
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y, site=groups)
    options = {"label": "y", "group": "site", "weight": "weight"}
    assert clip(table.assign(weight=~np.concatenate(QUIRKS) * 1.0), **options).n_removed == 0
    result = clip(table.assign(weight=1.0 + y), **options)
    assert "'lsss_weight' as the sample weight" in result.verdict
    kept = result.kept().read_pandas()
    np.testing.assert_array_equal(kept["lsss_weight"], 1 + y[result.mask])


def test_the_verdict_names_faults_leaks_and_regions_but_no_rare_value():
    X, y, groups = stacked(SOURCES)
    sites = np.array(["Oslo", "Perth", "Lima"], object)[groups]
    sites[np.flatnonzero(~QUIRKS[0])[:8]] = "Tromsø"
    table = pd.DataFrame(X, columns=list("abcd")).assign(site=sites, sick=y)
    table.loc[sites == "Lima", "d"] = 0
    result = clip(table, label="sick", group="site")
    assert result.differences[result.names.index("Lima")][0].column == "d"
    assert "check 'd'" in result.verdict
    assert "b" in result.dropped[result.names.index("Perth")][0].columns
    assert "kept unjudged" in result.verdict
    assert "Tromsø" not in result.verdict + result._repr_html_()
    leaky = clip(table.assign(billed=y), label="sick", group="site")
    assert "'billed'" in leaky.verdict.splitlines()[0]


def test_a_small_range_on_a_large_offset_survives_a_file(tmp_path):
    X, y, groups = stacked(SOURCES)
    table = pd.DataFrame(X.astype(float) + 1.7e9, columns=list("abcd")).assign(y=y, site=groups)
    table.to_csv(tmp_path / "in.csv", index=False)
    assert f1(clip(tmp_path / "in.csv", label="y", group="site"), QUIRKS) >= 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_shares": 0.1}, "did you mean 'max_share'"),
        ({"rule": "lsss"}, "rule"),
        ({"rule": "auto", "count": 3}, "go with rule paper"),
        ({"task": "regression", "metric": "auc"}, "metric"),
        ({"weight": [np.zeros(400)] * 3}, "weights are 0"),
        ({"weight": np.ones(400)}, "source 0 has weights and source 2 has none"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        clip(SOURCES, **options)
