"""Parquet folders give their live rows in their writer's order, and can be read in pieces."""

import json
import pickle
import string
import struct
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.tables.parquet import open_parquet

FRAME = pd.DataFrame(
    {
        "n": np.arange(24),
        "x": [0.5, None, 2.5] * 8,
        "site": ["01", "1", "a b/c=%20"] * 8,
        "year": [2020, 2021] * 12,
    }
)


def opened(path, **how):
    return open_parquet(Origin(str(path), "", ReadOptions(), **how), "folder")


def rows(table):
    return pa.Table.from_batches(table.batches()).to_pandas()


def assert_same_rows(path, frame):
    found = rows(opened(path)).sort_values("n", ignore_index=True)
    pd.testing.assert_frame_equal(found, frame.reset_index(drop=True), check_like=True)


def test_a_worker_reads_some_columns_of_some_row_groups(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet", row_group_size=10)
    table = opened(tmp_path / "a.parquet")
    assert [group.n_rows for group in table.row_groups] == [10, 10, 4]
    assert [table.null_count(group, "x") for group in table.row_groups] == [3, 4, 1]
    sent = pickle.loads(pickle.dumps(table.only(table.row_groups[1:2])))
    [batch] = sent.read(["site", "n"], coded={"site"})
    assert pa.types.is_dictionary(batch["site"].type)
    assert batch.to_pydict() == FRAME[["site", "n"]][10:20].to_dict("list")


def test_parts_are_in_natural_order_unless_the_listing_is_plain(tmp_path):
    dd.from_pandas(FRAME[:12], 12).to_parquet(tmp_path, write_index=False)
    FRAME[12:13].to_parquet(tmp_path / "z_000000_0")
    for other in ("part.3.parquet.bak", ".part.parquet", "_temporary.parquet"):
        FRAME.to_parquet(tmp_path / other)
    (tmp_path / "README").write_text("about these files")
    assert rows(opened(tmp_path)).n.tolist() == list(range(13))
    assert rows(opened(tmp_path, format=1)).n.tolist() == [0, 1, 10, 11, *range(2, 10)]


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_partition_names_are_as_written(tmp_path, writer):
    frame = FRAME.assign(site=FRAME.site.where(FRAME.n != 5))
    if writer == "pandas":
        frame.to_parquet(tmp_path, partition_cols=["site", "year"])
    else:
        pl.from_pandas(frame).write_parquet(tmp_path, partition_by=["site", "year"])
    assert_same_rows(tmp_path, frame)


def test_parts_may_differ_in_types_and_columns_and_those_that_lack_one_are_named(tmp_path):
    pd.DataFrame({"x": [1], "c": pd.Categorical(["u"])}).to_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"x": [2.5], "c": ["v"], "z": [7]}).write_parquet(tmp_path / "b.parquet")
    table = opened(tmp_path)
    found = pa.Table.from_batches(table.read(table.names, coded={"c"})).to_pydict()
    assert found == {"x": [1, 2.5], "c": ["u", "v"], "z": [None, 7]}
    assert [len(batch) for batch in table.read(["z"])] == [1, 1]
    assert table.notes_on(["x", "c"]) == ()
    assert table.notes_on(["x", "z"]) == (
        f"Missing from 1 of the 2 files of folder ('{tmp_path}/a.parquet'): 'z'.",
    )
    pd.DataFrame({"x": ["word"]}).to_parquet(tmp_path / "c.parquet")
    with pytest.raises(InputError, match=r"c.parquet is unlike .* x "):
        opened(tmp_path)


def test_declared_categories_are_known(tmp_path):
    FRAME.astype({"site": "category", "year": "category"}).to_parquet(tmp_path / "a.parquet")
    assert opened(tmp_path / "a.parquet").categorical == {"site", "year"}


@pytest.mark.parametrize("partitions", [None, ["site", "year"]])
def test_a_delta_table_gives_its_live_rows(tmp_path, partitions):
    deltalake = pytest.importorskip("deltalake")
    deltalake.write_deltalake(tmp_path, FRAME, partition_by=partitions)
    before = formats.stamp(Origin(str(tmp_path), "", ReadOptions()))
    deltalake.DeltaTable(tmp_path).delete("n < 7")
    assert_same_rows(tmp_path, FRAME[7:])
    assert formats.stamp(Origin(str(tmp_path), "", ReadOptions())) != before
    if partitions:
        with pytest.raises(InputError, match=f"name the table's own folder, {tmp_path}$"):
            opened(tmp_path / "site=1")


def test_a_delta_table_with_deletion_vectors_is_refused(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    marks = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(tmp_path, pa.table({"n": range(30)}), configuration=marks)
    assert len(rows(opened(tmp_path))) == 30
    log = (tmp_path / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    [add] = [action["add"] for action in map(json.loads, log) if "add" in action]
    vector = {"storageType": "i", "pathOrInlineDv": _row_marked(3), "sizeInBytes": 34}
    actions = [
        {"remove": {"path": add["path"], "dataChange": True}},
        {"add": {**add, "deletionVector": {**vector, "cardinality": 1}}},
    ]
    (tmp_path / "_delta_log" / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(InputError, match="with deletion vectors"):
        opened(tmp_path)


def _row_marked(row):
    """A Roaring bitmap of one row, in Z85."""
    bitmap = struct.pack("<IQIIIHHIHxx", 1681511377, 1, 0, 12346, 1, 0, 0, 16, row)
    letters = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"
    words = struct.unpack(">9I", bitmap)
    return "".join(letters[word // 85**power % 85] for word in words for power in range(4, -1, -1))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark stream"),
        ("_delta_log/0.json", r"lsss-dask\[delta\]"),
        ("inner/_delta_log/0.json", "name the table's own folder, .*/inner$"),
    ],
)
def test_folders_with_a_log_that_is_not_read_are_refused(tmp_path, monkeypatch, log, message):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    FRAME.to_parquet(tmp_path / "a.parquet")
    (tmp_path / log).parent.mkdir(parents=True)
    (tmp_path / log).write_text("{}")
    with pytest.raises(InputError, match=message):
        opened(tmp_path)


def test_polars_own_types_are_read(tmp_path):
    columns = {"e": pl.Series(["u", "v"], dtype=pl.Enum(["v", "u"])), "b": [b"\xff", None]}
    pl.DataFrame({**columns, "v": [[1.5], [2.5]]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame(columns).write_parquet(tmp_path / "b.parquet")
    table = opened(tmp_path)
    for batches in (table.batches(), table.read(table.names, coded={"e"})):
        assert pa.Table.from_batches(batches).to_pydict() == {
            "e": ["u", "v"] * 2,
            "b": [b"\xff", None] * 2,
            "v": [[1.5], [2.5], None, None],
        }
