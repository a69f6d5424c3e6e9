import numpy as np
import pandas as pd
import pytest

from lsss_dask.data import sampling
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan, bundle
from lsss_dask.engine.running import run
from lsss_dask.learning import sample as learning
from lsss_dask.learning.inputs import open_transfer_inputs
from lsss_dask.readers import scratch
from lsss_dask.readers.loading.row_groups import ParquetDataset
from toys import blobs, store


def sampled(target, source, n_rows=1000, n_bytes=1 << 30, **options):
    given, graph = open_transfer_inputs(target, source, **options), Graph()
    sample = learning.add_source_sample(graph, given, 0, n_rows, n_bytes, thorough=True)
    return run(Plan(graph, graph.add("ending", bundle, sample), lambda found: found[0]), None)


def totals(sample):
    """By (source, class)."""
    return pd.Series(sample.weights).groupby([sample.source_of, sample.rows.y]).sum().to_dict()


def test_rare_classes_and_small_sources_are_over_sampled_and_weighed_back():
    X, y = blobs(30_000)[0], (np.arange(30_000) % 1000 == 0).astype(int)
    sample = sampled(blobs(50), [(X, y), (X[:40], y[:40])])
    assert len(sample) < 1200
    assert (sample.rows.y == 1).sum() == 31
    expected = pytest.approx({(0, 0): 29_970, (0, 1): 30, (1, 0): 39, (1, 1): 1})
    assert totals(sample) == expected
    assert len(sample.thinned(100)) <= 104
    assert totals(sample.thinned(100)) == expected
    assert totals(sample.thinned(300, floor=200)) == expected
    assert (sample.thinned(300, floor=200).rows.y == 1).sum() == 31


def test_stripes_stand_for_the_whole_input(monkeypatch):
    monkeypatch.setattr(sampling, "STRIPE_ROWS", 100)
    sample = sampled(blobs(50), [blobs(20_000, 1), blobs(300, 2)])
    assert np.bincount(sample.source_of, sample.weights) == pytest.approx([20_000, 300])


def test_a_sorted_table_is_sampled_fairly_from_a_few_of_its_row_groups(monkeypatch, tmp_path):
    monkeypatch.setattr(sampling, "STRIPE_ROWS", 500)
    monkeypatch.setattr(scratch, "_LOADED_BYTES", 0)
    monkeypatch.setattr(scratch, "SENT_BYTES", 0)
    sizes = {("a", 0): 90_000, ("a", 1): 150, ("b", 0): 30, ("c", 0): 59_820, ("c", 1): 50_000}
    site, y = (np.repeat(column, list(sizes.values())) for column in zip(*sizes, strict=True))
    table = pd.DataFrame({"x": np.arange(len(y)) + 0.5, "y": y, "site": site})
    table.to_parquet(tmp_path / "sorted.parquet", row_group_size=500)
    target = table.drop(columns="site")[::5000].assign(x=-1.0)
    given = open_transfer_inputs(target, tmp_path / "sorted.parquet", label="y", group="site")
    source, read, graph, rows_read = given.sources[0], ParquetDataset.read, Graph(), []
    assert isinstance(source, ParquetDataset)
    monkeypatch.setattr(
        ParquetDataset, "read", lambda data, a, b: rows_read.append(b - a) or read(data, a, b)
    )
    sample = run(
        Plan(graph, learning.add_source_sample(graph, given, 0, 2000, 1 << 30), lambda s: s)
    )
    assert sum(rows_read) <= 20 * 500
    by_name = {(sample.sources[place], code): n for (place, code), n in totals(sample).items()}
    assert by_name == pytest.approx(sizes)
    assert sample.sizes.tolist() == [90_150, 30, 109_820]
    assert np.average(sample.rows.X[:, 0], weights=sample.weights) == pytest.approx(1e5, rel=0.05)


def test_a_rare_class_at_the_end_of_a_store_is_not_missed(monkeypatch, tmp_path):
    monkeypatch.setattr(sampling, "STRIPE_ROWS", 100)
    X, y = blobs(40_000, 1)[0], 1 * (np.arange(40_000) >= 39_950)
    sample = sampled(blobs(50), store(tmp_path / "sorted", X, y, chunk_rows=4000))
    assert totals(sample) == pytest.approx({(0, 0): 39_950, (0, 1): 50})


def test_wide_rows_make_a_smaller_sample():
    source = blobs(8000, 1)
    assert len(sampled(blobs(50), source, 5000, n_bytes=24 * 1000)) == pytest.approx(1000, abs=150)


def test_the_targets_group_and_unknown_classes_are_left_out():
    X, y = blobs(300)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y, site=np.repeat(["a", "b", "c"], 100))
    table.loc[290:, "y"] = 7
    sample = sampled(None, table, label="y", group="site", target_group="b")
    assert [sample.sources[place] for place in np.sort(sample.source_of)] == ["a"] * 100 + [
        "c"
    ] * 90


def test_own_weights_survive_beside_a_source_that_has_none():
    own = np.arange(100.0) % 3
    sample = sampled(blobs(50), [blobs(100, 1), blobs(70, 2)], weight=[None, own, None])
    assert np.bincount(sample.source_of).tolist() == [66, 70]
    assert np.bincount(sample.source_of, sample.weights).tolist() == [own.sum(), 70]
