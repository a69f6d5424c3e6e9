"""Export goes by what its inputs hold, and not by where they are or when they were written."""

import os
import shutil

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import zarr

import lsss_dask
from lsss_dask import InputError
from toys import blobs, small_forest, store


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "data/parts").mkdir(parents=True)
    X, y = blobs(9000, n_features=2)
    table = pd.DataFrame(
        {"id": 1000 + np.arange(200), "b": X[:200, 1], "a": X[:200, 0], "y": y[:200]}
    )
    table[["a", "b", "y"]][:60].to_csv(folder / "data/t.csv", index=False)
    table.to_csv(folder / "data/s.csv", index=False)
    for part in range(2):
        table[part::2].to_parquet(folder / f"data/parts/{part}.parquet", compression=None)
    store(folder / "data/s.zarr", X, y, chunk_rows=100)
    sources = {name: folder / "data" / name for name in ("s.csv", "parts", "s.zarr")}
    how = {"label": "y", "rule": "half", "scorer": small_forest(), "out": folder / "runs/out"}
    lsss_dask.select(folder / "data/t.csv", sources, **how)
    return folder.rename(folder.with_name("moved"))


@pytest.fixture
def project(original, tmp_path):
    """A copy in which every file has a new time of change."""
    return shutil.copytree(original, tmp_path / "copy", copy_function=shutil.copy)


def replace_unnoticed(path, old, new):
    before = path.stat()
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_copy_of_the_folder_exports_the_job_s_columns(project):
    result = lsss_dask.open_result(project / "runs/out")
    assert result.export(project / "all.parquet", with_target=True) == 60 + result.n_selected
    (project / "data/t.csv").unlink()
    result["s.csv"].export(project / "kept.zarr")
    expected = pd.read_csv(project / "data/s.csv")[result["s.csv"].mask][["a", "b"]]
    np.testing.assert_allclose(zarr.open_array(project / "kept.zarr/X")[:], expected)


EDITS = {
    "s.csv": lambda path: replace_unnoticed(path, b"\n1100,", b"\n1234,"),
    "t.csv": lambda path: replace_unnoticed(path, b",0\n", b",1\n"),
    "parts": lambda path: replace_unnoticed(
        path / "0.parquet", *(v.to_bytes(8, "little") for v in (1100, 1234))
    ),
    "s.zarr": lambda path: zarr.open_array(path / "X").set_basic_selection((4321, 1), 0.5),
}


@pytest.mark.parametrize("name", EDITS)
def test_one_changed_cell_is_noticed(project, name):
    EDITS[name](project / "data" / name)
    with pytest.raises(InputError, match=f"{name} has changed since the job"):
        lsss_dask.open_result(project / "runs/out").export(project / "kept.csv", with_target=True)
    assert sorted(os.listdir(project)) == ["data", "runs"]


def test_no_spelling_of_an_input_is_written_over(project):
    result, data = lsss_dask.open_result(project / "runs/out"), project / "data"
    (project / "link").symlink_to(data)
    (project / "hard.csv").hardlink_to(data / "s.csv")
    (data / "parts/0.parquet").rename(project / "linked.parquet")
    (data / "parts/0.parquet").symlink_to(project / "linked.parquet")
    spelt = [f"{scheme}{data}/s.csv" for scheme in ("local://", "file:", "simplecache::file://")]
    linked = [project / name for name in ("link/t.csv", "hard.csv", "linked.parquet")]
    for to in [*spelt, *linked, data / "parts/../parts/2.parquet"]:
        with pytest.raises(InputError, match="overlaps"):
            result.export(to, overwrite=True)


@pytest.mark.slow
def test_workers_write_what_threads_write(project):
    from lsss_dask.engine.cluster.connection import local_cluster

    result = lsss_dask.open_result(project / "runs/out")
    with local_cluster(2) as client:
        result.export(project / "kept.parquet", with_target=True, client=client)
    expected = result.kept(with_target=True).read_all()
    assert pq.read_table(project / "kept.parquet").to_pylist() == expected.to_pylist()


def test_open_arrays_and_dask_frames_that_change_are_noticed(tmp_path):
    X, y = blobs(9000, n_features=2)
    group = zarr.open_group(store(tmp_path / "s", X, y))
    order = tmp_path / "order"
    order.write_text("1")
    frame = dd.from_pandas(pd.DataFrame(X).assign(y=y.astype(str)), npartitions=3)
    frame = frame.map_partitions(lambda part: part[:: int(order.read_text())])
    sources = [(group["X"], group["y"]), frame]
    how = {"label": "y", "rule": "half", "scorer": small_forest(), "out": tmp_path / "out"}
    result = lsss_dask.select(blobs(60, n_features=2), sources, **how)
    assert (
        result.export(tmp_path / "kept.csv") == len(result.kept().read_all()) == result.n_selected
    )
    group["y"][5000] = 1 - y[5000]
    order.write_text("-1")
    for each in result:
        with pytest.raises(InputError, match="has changed since the job"):
            each.kept().read_all()
