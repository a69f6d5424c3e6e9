"""Files that were joined from parts, against other libraries' readers."""

import datetime
import decimal
import json
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

from lsss_dask.engine.graph import Graph
from lsss_dask.errors import InputError
from lsss_dask.export.writing.destination import Destination

N_ROWS = 400
RANDOM = np.random.default_rng(0)
TABLE = pa.table(
    {
        "whole": RANDOM.integers(-(2**62), 2**62, N_ROWS),
        "real": pa.array(RANDOM.normal(size=N_ROWS), mask=RANDOM.random(N_ROWS) < 0.1),
        "a/b": RANDOM.choice(['say "x"', "a,b", "two\nlines", "Zürich", None], N_ROWS),
        "true": RANDOM.random(N_ROWS) < 0.5,
    }
)
ODD = pa.table(
    {
        "id": pa.array([uuid.UUID(int=row).bytes for row in range(N_ROWS)], pa.uuid()),
        "blob": [b"\xff\x00", b"text", b"0x41", None] * 100,
        "vector": [[1.5, 2.0], []] * 200,
        "price": [decimal.Decimal("12345678901234567.10")] * N_ROWS,
        "day": [datetime.date(2020, 2, 29)] * N_ROWS,
    }
)


def written(table, path, sizes=(0, 7, 0, *[20] * 19, 13), overwrite=False):
    blocks = list(zip(np.cumsum([0, *sizes]), sizes, strict=False))
    destination = Destination.at(path, (), overwrite)
    file_format = destination.format_for(table.schema)
    done = destination.write(Graph(), file_format, lambda *s: table.slice(*s).to_batches(9), blocks)
    assert (done.n_rows, list(path.parent.iterdir())) == (sum(sizes), [path])
    return path


def test_three_readers_find_the_rows_of_a_joined_parquet_file(tmp_path):
    path = written(TABLE, tmp_path / "t.parquet")
    assert pq.ParquetFile(path, page_checksum_verification=True).read().equals(TABLE)
    assert pl.read_parquet(path).to_dicts() == TABLE.to_pylist()
    query = f"select whole from '{path}' where whole > 4e18"  # which skips row groups
    assert duckdb.sql(query).fetchall() == [(v,) for v in TABLE["whole"].to_pylist() if v > 4e18]


def test_parquet_keeps_every_type_and_may_be_empty(tmp_path):
    assert pq.read_table(written(ODD, tmp_path / "t.parquet")).to_pylist() == ODD.to_pylist()
    empty = pq.read_table(written(TABLE, tmp_path / "t.parquet", [0, 0], overwrite=True))
    assert (len(empty), empty.schema) == (0, TABLE.schema)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.csv.bz2", "t.csv.xz"])
def test_text_reads_back_exactly(tmp_path, name):
    path, separator = written(TABLE, tmp_path / name), "\t" if "tsv" in name else ","
    found = pd.read_csv(path, sep=separator, dtype={"real": object}).astype({"real": float})
    pd.testing.assert_frame_equal(found, TABLE.to_pandas(), check_exact=True)


def test_text_spells_every_type_so_that_it_can_be_had_again(tmp_path):
    found = pd.read_csv(written(ODD, tmp_path / "t.csv"), dtype=str, keep_default_na=False)
    assert [uuid.UUID(text).int for text in found["id"]] == list(range(N_ROWS))
    assert found["blob"][:4].tolist() == ["0xff00", "text", "0x30783431", ""]
    assert list(map(json.loads, found["vector"])) == ODD["vector"].to_pylist()
    assert found.loc[0, ["price", "day"]].tolist() == ["12345678901234567.10", "2020-02-29"]


def test_zarr_has_an_array_for_each_column(tmp_path):
    written(TABLE, tmp_path / "t.zarr", [5])
    group = zarr.open_group(written(TABLE, tmp_path / "t.zarr", overwrite=True), mode="r")
    for name in ("whole", "real", "true"):
        np.testing.assert_array_equal(group[name][:], TABLE[name].to_numpy(), strict=True)
    assert group["a%2Fb"][:].tolist() == TABLE["a/b"].fill_null("").to_pylist()


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = written(TABLE, tmp_path / "t.csv")
    path.chmod(0o440)
    assert written(TABLE, path, overwrite=True).stat().st_mode & 0o777 == 0o440


def test_a_folder_of_parts_reads_as_one_table_and_replaces_only_its_like(tmp_path):
    path = written(TABLE, tmp_path / "parts")
    assert pq.read_table(path).equals(TABLE)
    assert pl.read_parquet(path / "*.parquet").to_dicts() == TABLE.to_pylist()
    with pytest.raises(InputError, match="--overwrite"):
        written(TABLE, path)
    assert pq.read_table(written(TABLE, path, [0, 0], overwrite=True)).equals(TABLE[:0])
    assert sorted(each.name for each in path.iterdir()) == ["_SUCCESS", "part-00000.parquet"]
    (path / "notes.txt").touch()
    with pytest.raises(InputError, match="not just a folder of parts"):
        written(TABLE, path, overwrite=True)
    assert Destination.at(f"{tmp_path}/t.parquet/", (), False).suffix == "/"


def test_what_a_killed_job_left_is_cleared(tmp_path):
    (tmp_path / "t.csv.unfinished.parts").mkdir()
    (tmp_path / "t.csv.unfinished.parts" / "part").touch()
    (tmp_path / "t.csv.0123abcd.partial").touch()
    written(TABLE, tmp_path / "t.csv")  # which asserts that the file is all there is


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_durations_are_seconds_and_periods_are_spelt(tmp_path, unit):
    ticks = [0, 1, -1500, 10**18 + 1, 60 * 10**9, None]
    months = pd.Series(pd.PeriodIndex(["2020-02"] * 5 + [None], freq="M"))
    table = pa.table({"stay": pa.array(ticks, pa.duration(unit)), "month": pa.array(months)})
    found = pd.read_csv(written(table, tmp_path / "t.csv", [6]), dtype=str, skip_blank_lines=False)
    per_second = {"s": 1, "ms": 1000, "ns": 10**9}[unit]
    assert [decimal.Decimal(text) * per_second for text in found.stay[:5]] == ticks[:5]
    assert found.month[0] == "2020-02"
    assert found.iloc[5].isna().all()


def test_the_spreadsheet_guard_changes_only_formulas_and_names_their_columns(tmp_path):
    safe = ["+", "-", "=", "@", "++", "-5", "+1.5e3", "a=b"]
    unsafe = ["=1+1", "-1+1", "+cmd", "@x", "\n=1", "\t=1", "\uff1d1+1", "-5\n=1"]
    table = pa.table({"safe": safe, "unsafe": unsafe, "=name": range(8)})
    destination = Destination.at(tmp_path / "t.csv", (), False)
    done = destination.write(Graph(), destination.format_for(table.schema), table.to_batches, [()])
    found = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert (found.safe.tolist(), found.unsafe.tolist()) == (safe, [f"'{text}" for text in unsafe])
    assert found.columns[2] == "'=name"
    assert done.notes[0].startswith("In '=name', 'unsafe', text")


def test_zarr_keeps_long_numbers_beside_a_null_as_text(tmp_path):
    table = pa.table({"long": [2**60 + 1, None], "short": [7, None]})
    group = zarr.open_group(written(table, tmp_path / "t.zarr", [1, 1]), mode="r")
    assert group["long"][:].tolist() == [str(2**60 + 1), ""]
    np.testing.assert_array_equal(group["short"][:], [7, np.nan])
