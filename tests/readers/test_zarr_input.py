"""Other writers' stores, and Zarr and Dask arrays, are read as they were meant."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr
import zarr

import lsss_dask
from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.readers.inputs import open_inputs
from toys import assert_same_selection, blobs, small_forest, store

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

X = np.array([[1.5, np.nan], [0, 2], [4, 0], [3, 0.5]])
Y = ["cat", "dog", "dog", "cat"]


def opened(item, **options):
    return open_inputs([("the store", item)], ReadOptions(**options))[0]


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"_FillValue": -999.0},
        {"missing_value": -999.0},
        {"dtype": "int16", "scale_factor": 0.5, "add_offset": 1, "_FillValue": -99},
    ],
    ids=str,
)
def test_xarray_s_encodings_are_undone(tmp_path, zarr_format, encoding):
    written = xr.Dataset({"X": (("row", "feature"), X), "y": ("row", Y)}, {"feature": ["a", "b"]})
    written.to_zarr(tmp_path, zarr_format=zarr_format, encoding={"X": encoding})
    data = opened(tmp_path)
    np.testing.assert_array_equal(data.load().X, X)
    assert (data.load().y.tolist(), data.schema.feature_names) == (Y, ("a", "b"))


def test_a_transposed_xarray_store_is_refused(tmp_path):
    xr.Dataset({"X": (("feature", "row"), np.eye(4)), "y": ("row", Y)}).to_zarr(tmp_path)
    with pytest.raises(InputError, match="rows must come first"):
        opened(tmp_path)


def anndata(path, zarr_format, layout="csr_matrix", codes=(0, 1, 1, 0)):
    root, matrix = zarr.create_group(path, zarr_format=zarr_format), sp.csr_matrix(np.nan_to_num(X))
    features = root.create_group("X", attributes={"encoding-type": layout, "shape": [4, 2]})
    for part in ("data", "indices", "indptr"):
        features[part] = getattr(matrix, part)
    kind = root.create_group("obs/kind", attributes={"encoding-type": "categorical"})
    kind["codes"], kind["categories"] = np.array(codes, "i1"), np.array(["cat", "dog"], "T")
    root.create_group("var", attributes={"_index": "genes"})["genes"] = np.array(["a", "b"], "T")
    return path


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_anndata_gives_labels_from_obs_and_names_from_var(tmp_path, zarr_format):
    data = opened(anndata(tmp_path, zarr_format), label="kind")
    np.testing.assert_array_equal(data.load().X.toarray(), np.nan_to_num(X))
    assert (data.load().y.tolist(), data.schema.feature_names) == (Y, ("a", "b"))


def test_anndata_s_other_layouts_and_missing_labels_are_refused(tmp_path):
    with pytest.raises(InputError, match="csc_matrix; store it as CSR"):
        opened(anndata(tmp_path / "a", 3, layout="csc_matrix"))
    with pytest.raises(InputError, match="missing labels"):
        opened(anndata(tmp_path / "b", 3, codes=(0, -1, 1, 0)), label="kind").load()


def test_every_way_to_pass_arrays_gives_one_result(tmp_path):
    target, (X, y) = blobs(60), blobs(5000, seed=1)
    group = zarr.open_group(store(tmp_path / "s", X, y, chunk_rows=700))
    lazy, lazy_y = da.from_array(X, ((0, 2000, 0, 3000), (2, 4))), da.from_array(y, 900)
    unknown = da.from_array(X, (900, -1))[lazy_y >= 0], lazy_y[lazy_y >= 0]
    sources = [(X, y), (X, y[:, None]), group, (group["X"], group["y"]), (group["X"], y.tolist())]
    sources += [(zarr.array(X), zarr.array(y)), (lazy, y), unknown, (sp.csc_array(X), y)]
    first, *others = lsss_dask.select(target, sources, rule="half", scorer=small_forest())
    for other in others:
        assert_same_selection(first, other)


def test_an_output_stays_clear_of_an_open_zarr_array(tmp_path):
    X, y = blobs(60)
    group = zarr.open_group(store(tmp_path / "s", X, y))
    with pytest.raises(InputError, match="overlaps"):
        lsss_dask.select((X, y), (group["X"], y), out=tmp_path / "s" / "X" / "out")


def test_a_store_in_memory_is_decoded_like_one_on_disk():
    packed = {"dtype": "int16", "scale_factor": 0.5, "add_offset": 1, "_FillValue": -99}
    columns = {"X": (("row", "feature"), X), "y": ("row", Y), "site": ("row", [1, 2, 1, 2])}
    held = zarr.storage.MemoryStore()
    xr.Dataset(columns, {"feature": ["a", "b"]}).to_zarr(held, encoding={"X": packed})
    group = zarr.open_group(held)
    data = opened(group, group="site")
    assert (data.load().groups.tolist(), data.schema.feature_names) == ([1, 2, 1, 2], ("a", "b"))
    np.testing.assert_array_equal(data.load().X, X)
    np.testing.assert_array_equal(opened((group["X"], group["y"])).load().X, X)


def test_a_label_must_name_something(tmp_path):
    path, frame = store(tmp_path / "s", X, np.arange(4)), pd.DataFrame(X).assign(kind=range(4))
    ingested = lsss_dask.ingest(frame, tmp_path / "ours", label="kind").out
    for item, label in [(path, "kind"), (zarr.open_group(path), "kind"), (ingested, "0")]:
        with pytest.raises(InputError, match=f"'{label}'"):
            opened(item, label=label)
    both = [("the frame", frame), ("the store", path)]
    assert open_inputs(both, ReadOptions(label="kind"))[1].load().y.tolist() == [0, 1, 2, 3]
    zarr.open_group(path)["Kinds"] = np.arange(4)
    with pytest.raises(InputError, match="it has 'Kinds', 'y'"):
        open_inputs(both, ReadOptions(label="kind"))


def test_a_block_reads_its_dates_in_the_order_that_the_whole_store_shows(tmp_path):
    group = zarr.open_group(store(tmp_path, X, np.arange(4)))
    group["day"] = np.array(["01/02/1970", "03/02/1970", "25/02/1970", "26/02/1970"], "T")
    [block] = opened(tmp_path, time="day").read(0, 2)
    assert (block.extra["time"] / 86_400).tolist() == [31, 33]


def test_subjects_times_and_weights_are_arrays_of_the_store(tmp_path):
    group = zarr.open_group(store(tmp_path, X, np.arange(4)))
    group["who"], group["w"] = np.array(["a", "b", "a", "c"], "T"), np.array([1, 2, 0, 4])
    group["day"] = np.array(["1970-01-02"] * 4, "M8[s]")
    extra = opened(tmp_path, subject="who", time="day", weight="w").load().extra
    assert (extra["weight"].tolist(), extra["time"].tolist()) == ([1, 2, 0, 4], [86_400] * 4)
    assert pd.factorize(extra["subject"])[0].tolist() == [0, 1, 0, 2]
