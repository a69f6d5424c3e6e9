"""Outputs that earlier versions wrote open whole. Never rewrite those in tests/stored."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import zarr

import lsss_dask
from lsss_dask.store.migration import FORMAT
from stored.layout import layout

STORED = Path(__file__).parent.with_name("stored")
FORMATS = sorted(STORED.glob("format-?"))
ARCHIVES = sorted(STORED.glob("format-*.tar.xz"))
SELECTIONS = ("csv", "groups", "parts", "zarr", "ingested")


@pytest.mark.parametrize("folder", FORMATS)
def test_a_selection(folder, tmp_path):
    result = lsss_dask.open_result(folder / "selection")
    np.testing.assert_array_equal(result.weights, zarr.open_array(folder / "selection/weights")[:])
    assert (result.n_source, result.classes) == (60, ("no", "yes"))
    assert result.n_selected == result.mask.sum() > 0
    assert result.auto.estimates.alone.auc > 0.5
    peak = lsss_dask.recut(result, "peak")
    np.testing.assert_array_equal(peak.mask, result.scores <= result.target_scores.min())
    assert "<svg" in Path(result.report(tmp_path / "page.html")).read_text()


@pytest.mark.parametrize("folder", FORMATS)
def test_a_clipping(folder):
    result = lsss_dask.open_result(folder / "clipping")
    assert result.names == ("a", "b")
    assert result.n_removed == (~result.mask).sum() == 5
    assert lsss_dask.gate(result, np.random.default_rng(0).normal(size=(30, 2))).model == "clipped"


@pytest.mark.parametrize("folder", FORMATS)
def test_an_ingested_store(folder):
    result = lsss_dask.select(folder / "store", folder / "store", rule="peak")
    assert (result.n_source, result.classes) == (30, ("no", "yes"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name[:8])
def project(request, tmp_path_factory):
    """Results with their inputs, in another folder than the one that they were written in."""
    folder = tmp_path_factory.mktemp("project")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_the_current_format_is_pinned_and_has_samples():
    """A change needs a new format; or, until this one is released, write_samples.py again."""
    assert layout() == (STORED / "layout.txt").read_text()
    assert ARCHIVES[-1].name == f"format-{FORMAT}.tar.xz"


def outcomes(project, name):
    return json.loads((project / "expected" / f"{name}.json").read_text())


@pytest.mark.parametrize("name", [*SELECTIONS, "clip-groups"])
def test_export_gives_what_the_version_that_wrote_it_gave(project, name, tmp_path):
    result, with_target = lsss_dask.open_result(project / "results" / name), name in SELECTIONS
    result.export(tmp_path / "rows.parquet", with_target=with_target)
    found, expected = map(
        pq.read_table, [tmp_path / "rows.parquet", project / f"expected/{name}.parquet"]
    )
    assert (found.schema, found.to_pylist()) == (expected.schema, expected.to_pylist())
    result.export(tmp_path / "rows.zarr", with_target=with_target)
    assert zarr.open_array(tmp_path / "rows.zarr/X")[:].tolist() == outcomes(project, name)["X"]


@pytest.mark.parametrize("name", SELECTIONS)
def test_recut_keeps_the_same_rows_and_can_be_exported(project, name):
    out = project / "results" / f"{name}-recut"
    lsss_dask.recut(project / "results" / name, "instance", out=out)
    rows = lsss_dask.open_result(out).kept().read_all()["row"].to_pylist()
    assert rows == outcomes(project, name)["recut_rows"]


@pytest.mark.parametrize("project", ARCHIVES[1:2], ids=["format-2"], indirect=True)
def test_the_advice_on_training_names_the_columns_that_were_left_out(project):
    result = lsss_dask.open_result(project / "results/csv")
    assert set(result.exported_names.others) > set(result.layout.schema.left_out) > set()


def test_gate_gives_the_same_answer(project):
    choice = lsss_dask.gate(project / "results/clip-groups", project / "inputs/parts")
    model, *divergences = outcomes(project, "clip-groups")["gate"]
    assert choice.model == model
    assert [choice.divergence_all, choice.divergence_clipped] == pytest.approx(divergences, 1e-4)


def test_a_clipping_written_with_a_number_for_a_switch(project):
    result = lsss_dask.open_result(project / "results/clip-unlabelled")
    assert result.settings.ignore_labels is True
    assert result.kept().read_all().num_rows == result.n_rows - 5
    assert lsss_dask.gate(result, project / "inputs/parts").n_rows == 60


@pytest.mark.parametrize("project", ARCHIVES[:1], ids=["format-1"], indirect=True)
@pytest.mark.parametrize("name", ["groups", "clip-groups"])
def test_a_report_names_the_groups(project, name, tmp_path):
    page = lsss_dask.open_result(project / "results" / name).report(tmp_path / "page.html")
    assert all(word in Path(page).read_text() for word in ("<svg", "north", "west"))


def test_an_earlier_result_is_replaced_whole_but_for_the_user_s_files(project, tmp_path):
    out = shutil.copytree(project / "results/clip-unlabelled", tmp_path / "out")
    (out / "source_0/mask/notes.txt").write_text("mine")
    zarr.create_array(out / "source_1/mine", data=np.arange(3))
    lsss_dask.recut(project / "results/parts", "peak", out=out, overwrite=True)
    left = {str(path.relative_to(out)) for path in out.glob("source_*/**/*") if path.is_file()}
    assert left == {"source_0/mask/notes.txt", "source_1/mine/zarr.json", "source_1/mine/c/0"}
    assert set(os.listdir(out / "summary")) == {"float64", "int32", "int64", "zarr.json"}


@pytest.mark.parametrize("project", ARCHIVES[1:], ids=lambda path: path.name[:8], indirect=True)
def test_a_model_predicts_what_it_predicted(project):
    for out in (project / "results").glob("model-*"):
        model = lsss_dask.open_result(out)
        new = pd.read_csv(project / "inputs/target.csv")
        ask = model.predict_interval if model.task == "regression" else model.predict_proba
        np.testing.assert_allclose(ask(new), outcomes(project, out.name), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("project", ARCHIVES[1:2], ids=["format-2"], indirect=True)
def test_a_model_of_format_2_is_explained_and_evaluated(project):
    model = lsss_dask.open_result(project / "results/model-classes")
    rows = pd.read_csv(project / "inputs/target.csv")
    beliefs = model.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(
        model.contributions(rows).sum(axis=1), np.log(beliefs / (1 - beliefs))
    )
    assert lsss_dask.evaluate(model, rows).n_rows == len(rows)


@pytest.mark.parametrize("project", ARCHIVES[1:2], ids=["format-2"], indirect=True)
def test_a_model_of_format_2_keeps_its_selection(project):
    model = lsss_dask.open_result(project / "results/model-classes")
    stored = zarr.open_array(project / "results/model-classes/weights")[:]
    np.testing.assert_array_equal(model.selection.weights, stored)
    assert model.kept().read_all().num_rows == np.count_nonzero(stored)
    assert lsss_dask.recut(model.out, "half").n_source == model.sources[0].n_rows == 60


@pytest.mark.parametrize("project", ARCHIVES[1:], ids=lambda path: path.name[:8], indirect=True)
def test_opening_a_model_imports_neither_dask_nor_a_training_library(project):
    script = (
        "import sys, lsss_dask; lsss_dask.open_result(sys.argv[1]); "
        "assert not {'dask', 'lightgbm', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, project / "results/model-amounts"], check=True)
