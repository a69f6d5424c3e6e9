import pickle
import shutil
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import zarr
from lightgbm import LGBMRegressor
from sklearn.metrics import r2_score, roc_auc_score

import lsss_dask
from shops import classes, sales
from toys import blobs, store

TARGET, NEW = sales(80, 0, level=1.5), sales(1000, 1, level=1.5)
SOURCES = {"north": sales(700, 2), "south": sales(700, 3, level=-2)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return lsss_dask.fit(TARGET, SOURCES, tmp_path_factory.mktemp("fit") / "model", label="amount")


def boosted(*tables):
    def features(table):
        return np.c_[table[["size", "age"]], table.colour.map(len)]

    X, y = np.vstack([features(t) for t in tables]), np.concatenate([t.amount for t in tables])
    return r2_score(
        NEW.amount, LGBMRegressor(verbose=-1, n_jobs=1).fit(X, y).predict(features(NEW))
    )


def test_it_beats_the_target_alone_and_pooling_and_knows_by_how_much(model):
    score = r2_score(NEW.amount, model.predict(NEW))
    assert score > 0.1 + max(boosted(TARGET), boosted(TARGET, *SOURCES.values()))
    chosen = model.estimates.chosen
    assert chosen.r2 == pytest.approx(score, abs=3 * chosen.error)
    assert model.lead[0] == pytest.approx(chosen.value - model.estimates.pooled.value)
    assert model.importances[0][0] == "size"
    assert f"{chosen.value:.3f} ± {chosen.error:.3f}" in model.verdict


def test_intervals_cover_their_share_or_say_what_the_target_supports(model):
    lower, upper = model.predict_interval(NEW, level=0.8).T
    assert np.mean((lower <= NEW.amount) & (NEW.amount <= upper)) == pytest.approx(0.8, abs=0.1)
    with pytest.raises(lsss_dask.InputError, match=r"0\.99 at most"):
        model.predict_interval(NEW, level=0.999)
    assert np.isfinite(model.predict_interval(NEW, level=0.99)).all()


def test_a_stored_model_predicts_the_same_anywhere_and_holds_no_row(model, tmp_path):
    opened = lsss_dask.open_result(shutil.copytree(model.out, tmp_path / "moved"))
    np.testing.assert_array_equal(opened.predict(NEW), model.predict(NEW))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(opened)).predict(NEW), model.predict(NEW)
    )
    assert opened.to_dict()["estimates"] == model.to_dict()["estimates"]
    members = zarr.open_group(model.out, mode="r").members(max_depth=None)
    stored = np.concatenate([np.ravel(m[...]) for _, m in members if isinstance(m, zarr.Array)])
    cells = TARGET[["age", "amount"]].to_numpy()
    assert np.isin(cells.astype("f4"), stored.astype("f4")).mean() < 0.1
    assert "Which columns matter most?" in Path(opened.report()).read_text()


def test_the_set_tests_and_differences_are_those_of_select(model):
    selected = lsss_dask.select(TARGET, SOURCES, label="amount", rule="half")
    for ours, theirs in zip(model.sources, selected.sources, strict=True):
        assert (ours.name, ours.n_rows) == (theirs.name, theirs.n_source)
        assert ours.log_p_value == pytest.approx(theirs.log_p_value, rel=0.15)
        assert ours.effect_size == pytest.approx(theirs.effect_size, abs=0.01)
    assert model.differences[0].column == selected.differences[0].column


def test_whoever_wants_rows_is_told_to_run_select(model):
    with pytest.raises(AttributeError, match="run select"):
        _ = model.selection
    with pytest.raises(lsss_dask.InputError, match="run select"):
        lsss_dask.recut(model.out, "peak")
    with pytest.raises(lsss_dask.InputError, match=r"--max-rows.*run select"):
        lsss_dask.fit(TARGET, SOURCES, label="amount", max_rows=10)


@pytest.mark.parametrize(
    "form", [pl.from_pandas, lambda t: dd.from_pandas(t, 3), lambda t: t.iloc[:, :0:-1]]
)
def test_columns_are_matched_by_name_in_any_table(model, form):
    np.testing.assert_array_equal(model.predict(form(NEW)), model.predict(NEW))


def test_new_categories_and_gaps_are_handled_and_a_lost_column_is_named(model):
    odd = NEW[:4].assign(colour=["mauve", "teal", None, "RED "], age=[0, 0, np.nan, 0], size=0.5)
    predicted = model.predict(odd)
    assert np.isfinite(predicted).all()
    assert predicted[0] == predicted[1]
    assert predicted[3] == model.predict(odd[3:].assign(colour="red"))[0]
    with pytest.raises(lsss_dask.InputError, match="'age'"):
        model.predict(NEW.drop(columns="age"))
    with pytest.warns(UserWarning, match="'size' has values far outside"):
        model.predict(NEW.assign(size=NEW["size"] * 1000))


@pytest.mark.parametrize("names", [("1", "02"), (False, True)])
def test_classes_come_back_as_the_user_wrote_them(names):
    target, source, new = (classes(t, names) for t in (sales(60, 0), sales(500, 1), sales(400, 2)))
    model = lsss_dask.fit(target, source, label="amount")
    assert model.classes_.tolist() == list(names)
    assert np.mean(model.predict(new) == new.amount) > 0.8
    assert roc_auc_score(new.amount == names[1], model.predict_proba(new)[:, 1]) > 0.9


def test_the_model_is_the_same_for_any_chunking_and_any_workers(tmp_path, client):
    target, source, (new, _) = blobs(40), blobs(6000, 1), blobs(50, 2)
    held = lsss_dask.fit(target, source, sample_rows=600)
    path = store(tmp_path / "in", *source, chunk_rows=700)
    job = lsss_dask.submit(
        "fit", target, path, out=tmp_path / "out", client=client, sample_rows=600
    )
    np.testing.assert_array_equal(job.wait().predict_proba(new), held.predict_proba(new))
    assert 500 < held.n_sampled < 900


def test_sparse_rows_and_a_source_of_other_classes():
    (X, y), (new, truth) = blobs(60), blobs(300, 2)
    model = lsss_dask.fit((sp.csr_matrix(X), y), (sp.csr_matrix(X), y + 5))
    assert model.n_sampled == 0
    assert np.mean(model.predict(sp.csr_matrix(new)) == truth) > 0.8


def test_a_list_of_one_source_may_hold_the_target():
    table = pd.concat([TARGET.assign(shop="here"), SOURCES["north"].assign(shop="north")])
    table["amount"] = np.where(table.amount > table.amount.median(), "dear", "cheap")
    model = lsss_dask.fit(None, [table], label="amount", group="shop", target_group="here")
    assert list(model.classes_) == ["cheap", "dear"]


def test_a_group_of_the_source_as_the_target_and_a_source_that_is_only_sampled():
    sites = {"here": TARGET, **SOURCES, "tiny": sales(5, 4)}
    table = pd.concat([rows.assign(shop=name) for name, rows in sites.items()])
    model = lsss_dask.fit(
        None, table, label="amount", group="shop", target_group="here", sample_rows=400
    )
    assert (model.n_target, model.target_group) == (80, "here")
    found = [(source.name, source.n_rows) for source in model.sources]
    assert found == [("north", 700), ("south", 700), ("small source 4", 5)]
    assert 350 < model.n_sampled < 500
    assert "of the 1,405 rows of 3 sources" in model.verdict
    assert "raise --sample-rows" in model.verdict
    assert r2_score(NEW.amount, model.predict(NEW)) > 0.6
