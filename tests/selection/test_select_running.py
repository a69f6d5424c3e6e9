"""One pipeline: where the rows come from, and who runs the graph, change nothing."""

import dask
import dask.array as da
import distributed
import numpy as np
import pytest

import lsss_dask
from lsss_dask.data.dataset import MemoryDataset
from lsss_dask.engine.graph import MOST_TASKS, block_rows
from toys import assert_same_selection, blobs, small_forest, store

TARGET, SOURCE = blobs(80, 1), blobs(14_000, 2, shift=0.2)
SETTINGS = [
    {"rule": "auto"},
    {"rule": "lsss", "epsilon": 0, "method": "ranksum"},
    {"rule": "half", "max_rows": 5000, "balance": "equal"},
]


def select(source=SOURCE, **settings):
    return lsss_dask.select(TARGET, source, scorer=small_forest(), **settings)


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        distributed.LocalCluster(n_workers=2, processes=False, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as opened,
    ):
        yield opened


@pytest.mark.parametrize("settings", SETTINGS)
def test_every_route_gives_the_same_bits(settings, tmp_path, client):
    expected = select(**settings)
    assert expected.n_selected == expected.mask.sum()
    np.testing.assert_array_equal(expected.mask, expected.weights > 0)
    odd = store(tmp_path / "odd", *SOURCE, chunk_rows=1700, label_rows=3001)
    lazy = da.from_array(SOURCE[0], chunks=(2500, 4)), da.from_array(SOURCE[1], chunks=999)
    assert_same_selection(select(odd, **settings), expected)
    assert_same_selection(select(lazy, client=client, **settings), expected)
    select(odd, out=tmp_path / "out", client=client, **settings)
    assert_same_selection(lsss_dask.open_result(tmp_path / "out"), expected)


def test_the_current_client_is_used_and_persisted_arrays_work(client):
    with client.as_current(), dask.config.set(scheduler=client):
        persisted = client.persist([da.from_array(array, chunks=5000) for array in SOURCE])
        with distributed.get_task_stream(client) as stream:
            result = select(tuple(persisted), rule="peak")
        assert any("scoring" in str(task["key"]) for task in stream.data)
        assert_same_selection(result, select(rule="peak"))


def test_a_job_inside_a_task_stays_on_its_worker(client):
    inside = client.submit(lambda: select(rule="peak").n_selected)
    assert inside.result(timeout=60) == select(rule="peak").n_selected


def test_rows_of_a_stored_source_are_lazy_and_showing_a_result_computes_none(tmp_path):
    result = select(store(tmp_path / "source", *SOURCE), rule="half")

    def refuse(*_, **__):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        assert all(isinstance(a, da.Array) for a in (result.mask, result.row_p_values))
        assert f"{result.n_selected:,}" in repr(result)
        assert result.to_dict()["n_source"] == 14_000


def test_several_sources_share_one_scorer_and_are_ranked(tmp_path):
    sources = {"far": blobs(500, 3, shift=2), "near": blobs(700, 4)}
    results = select(sources, rule="half", out=tmp_path / "out")
    assert [each.name for each in results.ranking] == ["near", "far"]
    for name, source in sources.items():
        alone = select(source, rule="half")
        assert_same_selection(lsss_dask.open_result(tmp_path / "out")[name], alone)
    assert select(list(sources.values()), rule="half", max_rows=100).n_selected == 100


@pytest.mark.parametrize(
    "settings", [{"rule": "instance", "epsilon": 0.4}, {"rule": "half", "max_rows": 999}]
)
def test_cutting_again_needs_no_input_and_equals_a_fresh_run(settings, tmp_path):
    select(rule="lsss", out=tmp_path / "first")
    again = lsss_dask.recut(tmp_path / "first", out=tmp_path / "second", **settings)
    assert_same_selection(again, select(**settings))
    assert again.classes == (0, 1)


def test_blocks_are_whole_chunks_and_never_too_many():
    rng = np.random.default_rng(0)
    for n_rows, chunk_rows, row_bytes in (10 ** rng.uniform(0, [11, 7, 5], (500, 3))).astype(int):
        sizes = {"n_rows": n_rows, "chunk_rows": chunk_rows, "row_bytes": row_bytes}
        rows = block_rows(MemoryDataset(name="", schema=None, rows=None, **sizes))
        assert rows % chunk_rows == 0
        assert rows * MOST_TASKS >= n_rows
