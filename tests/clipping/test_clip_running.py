"""Clipping gives one answer, wherever its rows come from and whoever runs it."""

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import zarr

import lsss_dask
from lsss_dask.clipping import blocks
from lsss_dask.clipping.clip import plan_clip
from lsss_dask.data import dataset
from lsss_dask.engine import graph, sampling
from lsss_dask.engine.cluster.connection import local_cluster
from quirky import assert_same_clipping, quirky_sources, stacked
from toys import store

SOURCES, _ = quirky_sources((5000, 900, 300))
SMALL = {"reference_rows": 256, "max_share": 0.08}


@pytest.fixture(scope="module")
def expected():
    result = lsss_dask.clip(SOURCES, **SMALL)
    assert result.capped
    return result


@pytest.fixture
def paths(tmp_path):
    return [store(tmp_path / f"in{i}", *source, 170) for i, source in enumerate(SOURCES)]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(dataset, "_READ_BYTES", 3000)
    monkeypatch.setattr(graph, "_BLOCK_ROWS", 400)


def test_chunks_do_not_matter(expected, small_blocks, paths):
    assert_same_clipping(lsss_dask.clip(SOURCES, **SMALL), expected)
    lazy = lsss_dask.clip(paths, **SMALL)
    assert isinstance(lazy.masks[0], da.Array)
    assert_same_clipping(lazy, expected)


def test_a_stored_result_is_the_same_and_plain_zarr(expected, paths, tmp_path):
    lsss_dask.clip(paths, tmp_path / "out", **SMALL)
    opened = lsss_dask.open_result(tmp_path / "out")
    assert_same_clipping(opened, expected)
    np.testing.assert_array_equal(opened.overview.points, expected.overview.points)
    assert lsss_dask.gate(opened, SOURCES[1]) == lsss_dask.gate(expected, SOURCES[1][0])
    plain = zarr.open_group(tmp_path / "out", mode="r")
    np.testing.assert_array_equal(plain["source_1/order"][:], expected.orders[1])


@pytest.mark.parametrize("out", [None, "out"])
def test_dask_arrays_with_groups(expected, tmp_path, out):
    X, y, groups = (da.from_array(each, chunks=777) for each in stacked(SOURCES))
    result = lsss_dask.clip((X, y), out and tmp_path / out, groups=groups, **SMALL)
    assert_same_clipping(result, expected)


def test_the_sample_is_bounded_when_strata_appear_late(monkeypatch):
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(12_000, 2)), np.arange(12_000) // 200
    whole = lsss_dask.clip(X, groups=groups, reference_rows=100)
    assert len(whole.gate.all_points) <= 48 * 100
    monkeypatch.setattr(dataset, "_READ_BYTES", 8000)
    np.testing.assert_array_equal(
        lsss_dask.clip(X, groups=groups, reference_rows=100).in_input_order("spuriousness"),
        whole.in_input_order("spuriousness"),
    )


def test_planning_reads_no_rows(paths, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset.Block, "__iter__", pytest.fail)
    assert plan_clip(paths, out=tmp_path / "out").graph.stages["comparing pairs"] > 6


def test_a_second_run_resumes(expected, paths, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(blocks, "count_removals", fail)
        with pytest.raises(OSError, match="full"):
            lsss_dask.clip(paths, tmp_path / "out", **SMALL)
    with monkeypatch.context() as patch:
        patch.setattr(sampling, "draw", fail)
        patch.setattr(blocks, "WORK", replace(blocks.WORK, score=fail))
        assert_same_clipping(lsss_dask.clip(paths, tmp_path / "out", **SMALL), expected)


@pytest.mark.slow
def test_worker_processes_agree_with_threads(expected, paths, tmp_path):
    with local_cluster(2) as client:
        job = lsss_dask.submit("clip", paths, out=tmp_path / "out", client=client, **SMALL)
        assert_same_clipping(job.wait(), expected)
        assert_same_clipping(lsss_dask.clip(SOURCES, client=client, **SMALL), expected)
        assert lsss_dask.gate(tmp_path / "out", paths[0], client).model == "all"
