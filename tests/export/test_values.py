"""Each value comes back as it was, wherever in its file it first appears."""

import csv
import re
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from click.testing import CliRunner

import lsss_dask
from lsss_dask.encoding import lossless
from lsss_dask.readers.tables import parts
from lsss_dask_cli.main import cli
from toys import blobs


def table(n_rows, seed):
    X, y = blobs(n_rows, seed, n_features=2)
    return pd.DataFrame(
        {"a": X[:, 0].astype(float).round(2), "b": X[:, 1].astype(float).round(2), "y": y}
    )


def select(target, source, **options):
    return lsss_dask.select(target, source, **{"rule": "half", "label": "y", **options})


def cells(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("note", ["plain", "two\nlines\n" * 20], ids=["in parts", "whole"])
def test_codes_that_first_appear_in_a_late_part(tmp_path, monkeypatch, note, client):
    monkeypatch.setattr(parts, "PART_BYTES", 5000)
    early = {"zip": "10001", "account": "12", "version": "1.10", "country": "FR", "note": note}
    source = table(900, 2).assign(**early)
    source.loc[800:, ["zip", "account", "country"]] = "02134", "9007199254740993", "NA"
    source.loc[::50, "y"] = None
    source.to_csv(tmp_path / "s.csv", index=False)
    result = select(table(60, 1).assign(zip=10001), tmp_path / "s.csv")
    expected = source.dropna()[np.asarray(result.mask)]
    result.export(tmp_path / "kept.csv", client=client)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kept.csv", "s.csv"]
    found = pd.DataFrame(cells(tmp_path / "kept.csv"))
    assert found[list(early)].values.tolist() == expected[list(early)].values.tolist()
    assert found["row"].astype(int).tolist() == expected.index.tolist()
    codes = result.kept().read_pandas()[["zip", "account", "country"]]
    assert codes.values.tolist() == expected[codes.columns].values.tolist()


def test_the_glance_at_bytes_finds_what_the_pattern_finds():
    random = np.random.default_rng(0)
    for _ in range(500):
        digits = "".join(random.choice(list("0159"), random.choice([0, 1, 2, 8, 15, 16, 17])))
        cell = random.choice(["", " ", "-", "+"]) + digits + random.choice(["", ".0", ".5", " "])
        column = pa.array(["007", "1.5", cell, None])[1:]
        assert lossless.has_codes(column) == bool(re.match(lossless._CODE, cell)), cell


def test_stored_types_survive_beside_a_target_with_others(tmp_path):
    own = {
        "key": pa.array(2**60 + np.arange(200)),
        "token": pa.array([uuid.UUID(int=row).bytes for row in range(200)], pa.uuid()),
        "blob": pa.array([b"\xff\x00"] * 200),
        "note": pa.array([" NA "] * 200),
    }
    pq.write_table(pa.table({**table(200, 2), **own}), tmp_path / "s.parquet")
    result = select(table(60, 1).assign(key=np.nan), tmp_path / "s.parquet", columns=["a", "b"])
    alone = result.kept().read_all()
    assert all(alone[name].to_pylist() == own[name].filter(result.mask).to_pylist() for name in own)
    joined = result.kept(with_target=True).read_all()["key"].to_pylist()
    assert list(map(int, joined[60:])) == alone["key"].to_pylist()


def test_amounts_as_labels_and_the_user_s_own_weights(tmp_path):
    frames = [table(n, n).assign(Price=lambda t: t.a + t.b / 8, weight=2.5) for n in (60, 200)]
    for name, frame in zip("ts", frames, strict=True):
        frame.drop(columns="y").to_csv(tmp_path / f"{name}.csv", index=False)
    paths = [tmp_path / name for name in ("t.csv", "s.csv", "out", "kept.parquet", "kept.zarr")]
    result = select(*paths[:2], label="price", weight="weight", out=paths[2])
    assert (result.exported_names.label, result.exported_names.weight) == ("Price", "lsss_weight")
    ran = CliRunner().invoke(cli, ["export", str(paths[2]), "--to", str(paths[3]), "--with-target"])
    assert "'Price' as the label and 'lsss_weight' as the weight" in ran.stdout
    result.export(paths[4], with_target=True)
    found, store = pd.read_parquet(paths[3]), zarr.open_group(paths[4])
    labels = [*frames[0]["Price"], *frames[1]["Price"][result.mask]]
    assert found["Price"].tolist() == store["y"][:].tolist() == labels
    weights = [*[2.5] * 60, *result.weights[result.mask]]
    assert found["lsss_weight"].tolist() == store["weight"][:].tolist() == weights
