import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from click.testing import CliRunner
from sklearn.datasets import load_svmlight_files

import lsss_dask
from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.readers.inputs import open_inputs
from lsss_dask_cli.main import cli

N_ROWS = 300_000  # several batches and chunks, and too many to stay in memory


def opened(path, scratch=None, **options):
    return open_inputs([("input", path)], ReadOptions(**options), scratch)[0]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A file whose last rows hold what its first ones give no sign of."""
    n = np.arange(N_ROWS)
    late = n >= N_ROWS - 10
    frame = pd.DataFrame(
        {
            "x": n % 1000 / 8,
            "colour": np.where(late, "amber", np.where(n % 2, "red", "green")),
            "late_text": np.where(late, "b", ""),
            "late_number": np.where(late, "7", "-"),
            "late_date": np.where(late, "2024-01-31", ""),
            "visitor": np.char.add("v", (n // 20).astype(str)),
            "y": np.where(late, "9", np.where(n % 100, "4", "")),
        }
    )
    path = tmp_path_factory.mktemp("large") / "large.csv"
    frame.to_csv(path, index=False)
    return path, frame[frame["y"] != ""]


def test_what_is_first_seen_late_is_read_rightly(large, tmp_path):
    path, frame = large
    stored = lsss_dask.ingest(path, tmp_path / "s.zarr", label="y")
    assert stored.feature_names == ("x", "colour", "late_text", "late_number")
    assert stored.notes[:3] == (
        f"Rows of {path} with no 'y' were left out: 3,000.",
        "Left out as dates: 'late_date'.",
        "Left out as free text: 'visitor'.",
    )
    colour = frame["colour"].map({"amber": 0, "green": 1, "red": 2})
    late = np.where(frame["y"] == "9", 0, np.nan)
    np.testing.assert_array_equal(
        opened(stored.out).load().X, np.c_[frame["x"], colour, late, late + 7]
    )
    plain = xr.open_zarr(stored.out, consolidated=False)
    np.testing.assert_array_equal(plain["y"], frame["y"].astype(int))
    np.testing.assert_array_equal(plain["row"], frame.index)


def test_text_late_among_numbers_is_refused_and_the_earlier_store_survives(large, tmp_path):
    good, bad, out = tmp_path / "good.csv", tmp_path / "bad.csv", tmp_path / "s.zarr"
    good.write_text("x,y\n1,0\n2,1\n")
    bad.write_text(large[0].read_text() + "oops,red,,,,v1,4\n")
    lsss_dask.ingest(good, out, label="y")
    with pytest.raises(InputError, match="data row 300,001, has 'oops'"):
        lsss_dask.ingest(bad, out, label="y", overwrite=True)
    assert opened(out).n_rows == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "good.csv", "s.zarr"]


def test_a_resumed_job_reuses_its_copy_of_a_file_unless_the_file_changed(large, tmp_path):
    path = tmp_path / "copy.csv"
    path.write_bytes(large[0].read_bytes())

    def copy():
        return opened(path, lambda: str(tmp_path / "scratch"), label="y")

    first = copy()
    stamp = first.stamp(0, first.n_rows)
    assert first.location.startswith(str(tmp_path / "scratch"))
    assert copy().stamp(0, first.n_rows) == stamp
    with path.open("a") as file:
        file.write("1,red,,,,v1,4\n")
    assert copy().n_rows == first.n_rows + 1


def test_several_files_become_groups_with_one_encoding(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("x,c,y\n1,red,Yes\n2,tan,No\n")
    (tmp_path / "b.csv").write_text("Y;C;X\nyes;blue;3,5\n")
    command = ["ingest", "a.csv", "b.csv", "--label", "y", "--out", "memory://s.zarr", "--json"]
    printed = json.loads(CliRunner().invoke(cli, command).stdout)
    assert (printed["n_rows"], printed["classes"]) == (3, ["No", "Yes"])
    rows = opened("memory://s.zarr", group="file").load()
    assert rows.X.tolist() == [[1, 1], [2, 2], [3.5, 0]]
    assert (rows.y.tolist(), rows.groups.tolist()) == (
        ["Yes", "No", "Yes"],
        ["a.csv"] * 2 + ["b.csv"],
    )


def test_damage_to_a_store_is_noticed(tmp_path):
    out = tmp_path / "s.zarr"
    lsss_dask.ingest((np.zeros((5, 2)), np.zeros(5, int)), out)
    chunk = out / "X" / "c" / "0" / "0"
    chunk.write_bytes(chunk.read_bytes()[:-1] + b"!")
    with pytest.raises(InputError, match="corrupt"):
        opened(out).load()
    (out / "y" / "c" / "0").unlink()
    with pytest.raises(InputError, match="chunk is missing"):
        opened(out).load()


def test_only_a_store_of_ours_is_replaced_and_only_on_request(tmp_path):
    data, out = (np.eye(2), [0, 1]), tmp_path / "s.zarr"
    lsss_dask.ingest(data, out)
    with pytest.raises(InputError, match="--overwrite"):
        lsss_dask.ingest(data, out)
    with pytest.raises(InputError, match="overlaps"):
        lsss_dask.ingest(out, out, overwrite=True)
    lsss_dask.ingest((np.eye(3), [0, 1, 1]), out, overwrite=True)
    (out / "notes.txt").write_text("mine")
    for taken in (out, out / "notes.txt", tmp_path):
        with pytest.raises(InputError, match="choose another output"):
            lsss_dask.ingest(data, taken, overwrite=True)
    assert zarr.open_array(out / "X").shape == (3, 3)


@pytest.mark.parametrize(
    ("pattern", "options", "converted"),
    [
        ("processed.*", {"label": -1}, "heart_disease"),
        ("winequality-*", {"label": "quality"}, "wine_quality"),
        ("weather*", {"label": "RainTomorrow", "group": "Location"}, "weather_aus"),
    ],
)
def test_public_files_agree_with_their_conversions(
    shared_data, tmp_path, pattern, options, converted
):
    stored = lsss_dask.ingest(
        sorted((shared_data / "raw").glob(pattern)), tmp_path / "s", **options
    )
    with np.load(shared_data / f"{converted}.npz") as expected:
        names = [name.strip("()").lower() for name in stored.feature_names]
        columns = [names.index(name.lower()) for name in expected["feature_names"]]
        rows = opened(stored.out).load()
        np.testing.assert_array_equal(rows.X[:, columns].astype("f4"), expected["X"])
        assert len(stored.groups) == len(expected["group_names"])


def test_public_svmlight_files_agree_with_scikit_learn(shared_data, tmp_path):
    paths = sorted((shared_data / "raw").glob("*.svmlight"))
    rows = opened(lsss_dask.ingest(paths, tmp_path / "s").out).load()
    books, y, kitchen, _ = load_svmlight_files(paths)
    assert (rows.X[:2000] != books).nnz == (rows.X[2000:] != kitchen).nnz == 0
    np.testing.assert_array_equal(rows.y[:2000], y)


def test_public_npz_files_open_with_their_groups(shared_data):
    for path in shared_data.glob("*.npz"):
        with np.load(path) as arrays:
            rows = opened(path, group="group").load()
            np.testing.assert_array_equal(rows.y, arrays["y"])
            assert len(set(rows.groups)) == len(arrays["group_names"])
