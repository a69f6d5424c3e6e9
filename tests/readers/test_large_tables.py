"""Workers read large tables themselves, and get the rows that one reader of it all would."""

import distributed
import fsspec
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

from lsss_dask import InputError, ingest
from lsss_dask.clipping.clip import plan_clip
from lsss_dask.data.dataset import Block
from lsss_dask.data.options import ReadOptions
from lsss_dask.readers import scratch
from lsss_dask.readers.inputs import open_inputs
from lsss_dask.readers.loading import row_groups
from lsss_dask.readers.loading.copying import Copier
from lsss_dask.readers.loading.workers import Workers
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.delimited import TextTable
from lsss_dask.selection.select import plan_select

N_ROWS = 600


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(scratch, "SENT_BYTES", 0)
    monkeypatch.setattr(scratch, "_LOADED_BYTES", 0)
    monkeypatch.setattr(parts, "PART_BYTES", 2000)
    monkeypatch.setattr(parts, "_PART_ROWS", 100)


@pytest.fixture
def reads(monkeypatch):
    """For each read of Parquet rows, whether a worker made it, and its columns."""
    seen, iter_batches = [], pq.ParquetFile.iter_batches

    def recorded(self, size, groups, columns, threads):
        seen.append((hasattr(distributed.utils.thread_state, "key"), set(columns)))
        return iter_batches(self, size, groups, columns, threads)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", recorded)
    return seen


def table(seed=0):
    rng = np.random.default_rng(seed)
    columns = {"a": rng.normal(size=N_ROWS).round(3), "n": rng.integers(9, size=N_ROWS)}
    columns |= {"site": rng.choice(["NA", "EU"], N_ROWS), "y": rng.integers(2, size=N_ROWS)}
    return pd.DataFrame(columns)


def source_of(path, target, client=None, folder=None, **options):
    reading = ReadOptions(label="y", **options)
    how = {"first": reading.without_group(), "client": client, "centre": True, "find_subject": True}
    return open_inputs([("target", target), ("source", path)], reading, folder, **how)[1]


def test_planning_reads_no_rows_and_workers_only_the_columns_in_use(tmp_path, reads):
    rows = table()
    rows.assign(other=0.5).to_parquet(tmp_path / "s.parquet", row_group_size=100)
    data = source_of(tmp_path / "s.parquet", rows[:50], group="site")
    assert (data.n_rows, data.location, reads) == (N_ROWS, str(tmp_path / "s.parquet"), [])
    found = Block(data.part(200, 300), 200, 300).load()
    assert [columns for _, columns in reads] == [{"a", "n", "site", "y"}]
    np.testing.assert_array_equal(found.X, rows[["a", "n"]][200:300])
    assert found.groups.tolist() == rows.site[200:300].tolist()


def test_no_job_reads_a_row_of_parquet_to_plan(tmp_path, reads):
    table().to_parquet(path := tmp_path / "s.parquet", row_group_size=100)
    plan_select(table()[:50], path, label="y", group="site")
    plan_clip(path, label="y", group="site")
    assert not reads


@pytest.mark.parametrize("n_workers", [0, 1])
def test_a_light_pass_runs_on_the_workers_unless_there_are_none_yet(tmp_path, reads, n_workers):
    rows = table().assign(site=lambda t: t.site.str.lower() + "x")
    rows.to_parquet(tmp_path / "s.parquet", row_group_size=100)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with distributed.Client(n_workers=n_workers, processes=False, **local) as client:
        data = source_of(tmp_path / "s.parquet", rows[:50], client)
    assert data.schema.categories == {2: ("eux", "nax")}
    assert set.union(*(columns for _, columns in reads)) == {"site", "y"}
    assert {on_worker for on_worker, _ in reads} == {bool(n_workers)}


@pytest.mark.parametrize("name", ["s.parquet", "s.csv", "s.csv.gz"])
@pytest.mark.parametrize("seed", range(2))
def test_any_range_has_the_rows_that_pandas_finds(tmp_path, name, seed):
    rng, n = np.random.default_rng(seed), np.arange(N_ROWS)
    rows = table(seed).assign(site=np.array(["m", "Z", "b\nc" if seed else "b"])[n // 250])
    rows["late"] = np.where(n > 500, 2.5, np.nan)
    rows["y"] = rows.y.astype("Int64").mask((rng.random(N_ROWS) < 0.2) | (n // 100 == 2))
    if name == "s.parquet":
        rows.to_parquet(tmp_path / name, row_group_size=int(rng.integers(30, 70)))
    else:
        rows.to_csv(tmp_path / name, index=False)
    data, kept = source_of(tmp_path / name, rows[-50:].dropna()), rows.dropna(subset="y")
    X = kept.assign(site=np.array([1, 2, 0])[kept.index // 250]).drop(columns="y").to_numpy()
    assert data.n_rows == len(kept)
    for start, stop in [(0, len(kept)), *np.sort(rng.choice(len(kept), (5, 2), False)).tolist()]:
        part = data.part(start, stop)
        found = Block(part, start, stop).load()
        np.testing.assert_array_equal(found.X, X[start:stop])
        assert (found.start, found.y.tolist()) == (start, kept.y[start:stop].tolist())
        assert part.row_numbers(start, stop).tolist() == kept.index[start:stop].tolist()


def test_a_file_that_workers_cannot_see_is_copied_to_where_they_can(tmp_path, monkeypatch):
    monkeypatch.setattr(Workers, "see", lambda *_: False)
    table().to_parquet(tmp_path / "s.parquet", row_group_size=100)
    folder = str(tmp_path / "shared")
    data = source_of(tmp_path / "s.parquet", table(), folder=lambda: folder, group="site")
    (tmp_path / "s.parquet").unlink()
    assert data.location.startswith(folder)
    np.testing.assert_array_equal(data.load().X, table()[["a", "n"]])


def test_a_counter_in_the_source_alone_is_left_out(tmp_path):
    rows = table().drop(columns="site").assign(no=np.arange(N_ROWS))
    rows.to_parquet(tmp_path / "s.parquet")
    data = source_of(tmp_path / "s.parquet", rows.sample(50, random_state=0))
    assert data.schema.left_out == {"no": "identifiers"}


def test_a_text_file_is_parsed_in_parts_and_a_bad_cell_keeps_its_row_number(tmp_path, monkeypatch):
    rows = table().astype({"a": object})
    rows.to_csv(tmp_path / "good.csv", index=False)
    with monkeypatch.context() as patch:
        patch.delattr(Copier, "_in_order")
        assert source_of(tmp_path / "good.csv", table()).n_rows == N_ROWS
    rows.loc[500, "a"] = "oops"
    rows.to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(InputError, match="'a' of source, in data row 501, has 'oops'"):
        source_of(tmp_path / "bad.csv", table())


@pytest.mark.parametrize("name", ["s.svm", "s.svm.gz"])
def test_a_large_svmlight_file_is_copied_like_a_table(tmp_path, name):
    X, y = sp.random_array((N_ROWS, 40), density=0.1, rng=0, format="csr"), table().y
    with fsspec.open(tmp_path / name, "wb", compression="infer") as stream:
        dump_svmlight_file(X, y, stream)
    [data] = open_inputs([("source", tmp_path / name)], ReadOptions())
    found = Block(data.part(50, 400), 50, 400).load()
    assert (data.location is None, found.y.tolist()) == (False, y[50:400].tolist())
    np.testing.assert_allclose(found.X.toarray(), X[50:400].toarray())


def test_categories_come_from_a_sample_of_a_huge_table_unless_it_is_ingested(tmp_path, monkeypatch):
    monkeypatch.setattr(row_groups, "_MOST_SEARCHED", 2)
    rows = table().assign(site=np.repeat(list("uvwxyz"), 100))
    rows.to_parquet(path := tmp_path / "s.parquet", row_group_size=100)
    data = source_of(path, rows[:50])
    assert data.schema.categories == {2: ("u", "z", "(other)")}
    assert data.load().X[::100, 2].tolist() == [0, 2, 2, 2, 2, 1]
    stored = ingest(path, tmp_path / "s.zarr", label="y").out
    assert source_of(stored, rows[:50]).schema.categories == {2: tuple("uvwxyz")}


def test_workers_parse_a_large_text_file(tmp_path, monkeypatch, client):
    on_worker, batches = [], TextTable.batches

    def recorded(self):
        on_worker.append((self.span is not None, hasattr(distributed.utils.thread_state, "key")))
        return batches(self)

    monkeypatch.setattr(TextTable, "batches", recorded)
    table().to_csv(path := tmp_path / "s.csv", index=False)
    source_of(path, table(), client, lambda: str(tmp_path / "shared"))
    assert on_worker[0] == (False, False)  # its first rows
    assert set(on_worker[1:]) == {(True, True)}


def test_a_file_that_is_rewritten_after_planning_is_noticed(tmp_path):
    table().to_parquet(tmp_path / "s.parquet")
    data = source_of(tmp_path / "s.parquet", table(), group="site")
    before = data.stamp(0, N_ROWS)
    table(1)[:-1].to_parquet(tmp_path / "s.parquet")
    assert data.stamp(0, N_ROWS) != before
    with pytest.raises(InputError, match="changed while it was read"):
        data.load()
