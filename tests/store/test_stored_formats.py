"""Outputs that earlier versions wrote open whole. Never rewrite those in tests/stored."""

from pathlib import Path

import numpy as np
import pytest
import zarr

import lsss_dask

FORMATS = sorted(Path(__file__).parent.with_name("stored").glob("format-?"))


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
