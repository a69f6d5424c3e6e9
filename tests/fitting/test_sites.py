"""A model of every site, and a new site's life from it: no labels, a few, and then many."""

import json
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.metrics import r2_score

import lsss_dask
from lsss_dask import InputError

LEVELS = {"north": -2, "south": -1, "east": 0, "west": 1, "hill": 2}
NOISE = {"hill": 1.5}


def at(site, n_rows, seed, level=None):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n_rows))
    noise = NOISE.get(site, 0.5) * rng.normal(size=n_rows)
    y = LEVELS.get(site, level) + 2 * a + np.sin(2 * b) + noise
    kind = rng.choice(["oak", "ash"], n_rows).astype(object)
    kind[0] = f"seldom{seed}"
    return pd.DataFrame({"a": a, "b": b, "kind": kind, "site": site, "y": y})


def covered(model, rows):
    low, high = model.predict_interval(rows, 0.9).T
    return np.mean((low <= rows.y) & (rows.y <= high))


@pytest.fixture(scope="module")
def rows():
    sites = [at(site, 250, seed) for seed, site in enumerate(LEVELS)]
    return pd.concat([*sites, at("hamlet", 3, 9, 0.0)], ignore_index=True)


@pytest.fixture(scope="module")
def everyone(rows, tmp_path_factory):
    """Opened from its store, after its input has gone."""
    folder = tmp_path_factory.mktemp("sites")
    rows.to_csv(folder / "all.csv", index=False)
    lsss_dask.fit(None, folder / "all.csv", folder / "all.zarr", label="y", group="site")
    (folder / "all.csv").unlink()
    return lsss_dask.open_result(folder / "all.zarr")


@pytest.fixture(scope="module")
def twenty(everyone, tmp_path_factory):
    out = tmp_path_factory.mktemp("twenty") / "ours.zarr"
    return lsss_dask.fit(at("new", 20, 30, 1.5).drop(columns="site"), everyone.out, out)


def test_each_site_gets_the_score_and_the_intervals_that_were_stated(everyone):
    for site in everyone.sites[:-1]:
        new = at(site.name, 2000, 20)
        score = r2_score(new.y, everyone.predict(new))
        assert abs(score - site.estimate.value) < 3 * site.estimate.error
        assert 0.82 < covered(everyone, new) < 0.96


def test_a_network_of_one_site_has_a_score_but_claims_nothing_for_a_new_site(tmp_path):
    model = lsss_dask.fit(None, at("east", 300, 0), label="y", group="site")
    own, new = at("east", 1000, 1), at("other", 1000, 2, level=0)
    stated = model.sites[0].estimate
    assert r2_score(own.y, model.predict(own)) == pytest.approx(stated.value, abs=3 * stated.error)
    assert covered(model, own) == pytest.approx(0.9, abs=0.05)
    assert r2_score(new.y, model.predict(new)) > 0.85
    assert model.new_site is model.sites[0].as_new_site is None
    page = Path(model.report(tmp_path / "one.html")).read_text()
    assert "How good is it at each site?" in page
    with pytest.raises(InputError, match="support an interval"):
        model.predict_interval(new)


def test_the_worst_site_comes_first_in_the_verdict_and_the_report(everyone, tmp_path):
    values = [site.estimate.value for site in everyone.sites[:-1]]
    assert (everyone.sites[0].name, values) == ("hill", sorted(values))
    assert (everyone.sites[-1].n_rows, everyone.sites[-1].estimate) == (3, None)
    page = Path(everyone.report(tmp_path / "page.html")).read_text()
    for text in (everyone.verdict, page[page.index("The sites") :]):
        places = [
            text.index(f"{site.name}{end}")
            for site in everyone.sites
            for end in ":<"
            if f"{site.name}{end}" in text
        ]
        assert (len(places), places) == (len(everyone.sites), sorted(places))
    assert json.loads(json.dumps(everyone.to_dict()))["sites"][0]["name"] == "hill"


def test_a_row_goes_by_its_site_and_any_other_is_of_a_new_one(everyone):
    row, names = {"a": 0.0, "b": 0.0, "kind": "oak"}, ["north", "NORTH", "west", "moon", None]
    north, shouted, west, moon, unnamed = everyone.predict([row | {"site": n} for n in names])
    assert (north, west) == pytest.approx((-2, 1), abs=0.4)
    assert (shouted, moon, unnamed) == (north, *[everyone.predict(row)[0]] * 2)


def test_a_new_site_has_intervals_as_wide_as_sites_differ(everyone):
    sites = [at("new", 300, 40 + i, level) for i, level in enumerate(np.linspace(-2, 2, 9))]
    assert covered(everyone, pd.concat(sites)) > 0.85
    scores = [r2_score(new.y, everyone.predict(new)) for new in sites]
    assert np.mean([everyone.new_site.low < s < everyone.new_site.high for s in scores]) > 0.8


def test_labels_improve_a_new_site_without_any_source_row(everyone, twenty):
    new, labelled = at("new", 2000, 31, 1.5), at("new", 200, 30, 1.5)
    one, many = lsss_dask.fit(labelled[:1], everyone), lsss_dask.fit(labelled, twenty.out)
    scores = [r2_score(new.y, model.predict(new)) for model in (everyone, one, twenty, many)]
    assert scores[0] < scores[1] < scores[2] < scores[3] + 0.01
    assert scores[2] > 0.88
    assert covered(one, new) > 0.8
    assert abs(many.estimates.chosen.value - scores[3]) < 3 * many.estimates.chosen.error


def test_a_site_s_own_categories_are_learnt_and_the_rare_ones_concealed(everyone, recwarn):
    def with_own_kinds(n_rows, seed):
        rows, kinds = at("new", n_rows, seed, 0.0), np.resize(["elm"] * 4 + ["yew", "oak"], n_rows)
        return rows.assign(kind=kinds, y=rows.y + 2 * (kinds == "elm") - 2 * (kinds == "yew"))

    model, new = lsss_dask.fit(with_own_kinds(90, 0), everyone), with_own_kinds(600, 1)
    assert r2_score(new.y, model.predict(new)) > 0.9
    assert not recwarn.list
    (words,) = model.predictor.schema.categories.values()
    assert ("elm" in words, "yew" in words) == (True, False)


def test_rows_that_the_source_model_saw_start_from_one_that_did_not(everyone, rows, twenty):
    seen = rows[rows.site == "hill"][:60].drop(columns="site")
    again = lsss_dask.fit(seen, everyone)
    assert any(again.source_model is fold.model for fold in everyone.fold_sources)
    assert not again.warnings
    assert twenty.n_sampled == len(rows)


def test_no_score_comes_from_a_model_that_saw_the_rows(rows, twenty):
    seen, new = rows[rows.site == "hill"][:50], at("hill", 60, 77)
    alone = lsss_dask.fit(seen, twenty)
    assert alone.n_sampled == 0
    assert "only the target" in alone.warnings[0]
    mixed = lsss_dask.fit(pd.concat([seen, new]), twenty)
    assert mixed.n_sampled == len(rows)
    assert 20 <= mixed.n_target <= len(new)


def test_a_store_has_no_rare_value_and_no_label(everyone, twenty, rows):
    for model, labels in ((everyone, rows.y), (twenty, at("new", 20, 30, 1.5).y)):
        group = zarr.open_group(model.out, mode="r")
        text = json.dumps(dict(group.attrs)) + model.verdict
        assert "oak" in text
        assert not any(word in text for word in ("seldom", "hamlet"))
        assert np.isin(labels, group["summary/float64"][:]).sum() <= 2  # the ends of their range


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (None, {}, "needs a --target"),
        (at("east", 5, 0).drop(columns="b"), {}, "'b'"),
        (at("east", 5, 0), {"metric": "mae"}, "fitted for r2"),
        (at("east", 5, 0), {"task": "classification"}, "is for regression"),
        (at("east", 5, 0), {"drop": ["b"]}, "settled the columns"),
    ],
)
def test_what_a_model_cannot_stand_for(everyone, target, options, message):
    with pytest.raises(InputError, match=message):
        lsss_dask.fit(target, everyone, **options)


def test_a_model_is_never_replaced_by_a_fit_from_it(everyone, tmp_path):
    copy = shutil.copytree(everyone.out, tmp_path / "all.zarr")
    with pytest.raises(InputError, match="overlaps"):
        lsss_dask.fit(at("east", 5, 0), copy, copy, overwrite=True)
    with pytest.raises(InputError, match="only source"):
        lsss_dask.fit(at("east", 5, 0), [replace(everyone, out=None), at("west", 5, 0)])


def test_a_model_of_format_2_cannot_be_a_source(tmp_path):
    with tarfile.open(Path(__file__).parent.with_name("stored") / "format-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with pytest.raises(InputError, match="no model of its sources"):
        lsss_dask.fit(tmp_path / "inputs/target.csv", tmp_path / "results/model-classes")


def test_one_table_with_no_target_needs_its_group_column():
    with pytest.raises(InputError, match="--group"):
        lsss_dask.fit(None, at("east", 50, 0), label="y")


def test_with_times_a_site_is_scored_on_its_future():
    """The relation turns round in the last quarter, which only a forward test can notice."""

    def drifting(seed):
        rows = at("east", 200, seed).assign(day=np.arange(200))[["a", "b", "day"]]
        return rows.assign(y=np.where((rows.a > 0) == (rows.day < 150), "Yes", "No"))

    model = lsss_dask.fit(None, {"p": drifting(0), "q": drifting(1)}, label="y", time="day")
    assert [site.estimate.value < 0.3 for site in model.sites] == [True, True]
    later = lsss_dask.fit(drifting(2)[:9].replace({"Yes": "YES"}), model)
    assert "forward" in later.validation
    assert later.classes_.tolist() == ["No", "Yes"]
    with pytest.raises(InputError, match="classes that the model lacks"):
        lsss_dask.fit(drifting(2).replace({"Yes": "maybe"}), model)


def test_a_site_with_labels_in_another_unit_is_named(everyone):
    sites = [at(site, 60, seed) for seed, site in enumerate(["north", "south", "east"])]
    sites[1]["y"] *= 1000
    model = lsss_dask.fit(None, pd.concat(sites), label="y", group="site")
    assert model.verdict.startswith("The labels of 'south' lie far from all other sites'")
    assert "another unit" not in everyone.verdict
