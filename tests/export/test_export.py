import csv
import shutil

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from click.testing import CliRunner

import lsss_dask
from lsss_dask.data.options import ReadOptions
from lsss_dask.errors import InputError
from lsss_dask.readers.inputs import open_inputs
from lsss_dask_cli.main import cli
from toys import blobs, small_forest, store


def visits(n_rows, seed):
    X, y = blobs(n_rows, seed, n_features=2)
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"{seed}{i:05}" for i in range(n_rows)],
            "day": pd.date_range("2020-01-01", periods=n_rows).astype(str),
            "a": X[:, 0].astype(float).round(3),
            "b": X[:, 1].astype(float).round(3),
            "site": rng.choice(["north", "south", "west"], n_rows),
            "y": np.array(["no", "yes"])[y],
        }
    )


def select(target, source, **options):
    return lsss_dask.select(target, source, rule="half", scorer=small_forest(), **options)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A stored selection of a file with decimal commas and some rows that have no label."""
    folder = tmp_path_factory.mktemp("job")
    target, source = visits(60, 1), visits(400, 0)
    source.loc[::7, "y"] = None
    target.to_csv(folder / "t.csv", index=False)
    source.iloc[:, ::-1].to_csv(folder / "s.csv", index=False, sep=";", decimal=",")
    result = select(folder / "t.csv", folder / "s.csv", label="y", out=folder / "out")
    return folder, target, source, result


@pytest.mark.parametrize("name", ["kept.parquet", "kept.csv", "kept.tsv.gz"])
def test_exported_rows_are_the_file_s_own(job, tmp_path, name):
    folder, _, source, result = job
    ran = CliRunner().invoke(cli, ["export", str(folder / "out"), "--to", str(tmp_path / name)])
    assert ran.stdout.startswith(f"Wrote {result.n_selected} rows")
    if name.endswith("parquet"):
        found = pd.read_parquet(tmp_path / name)
    else:
        found = pd.read_csv(tmp_path / name, sep="\t" if "tsv" in name else ",", dtype={"id": str})
    expected = source.dropna()[result.mask]
    assert 0 < len(expected) < len(source.dropna())
    assert found.columns.tolist() == [*source.columns[::-1], "row", "score", "weight"]
    assert found[source.columns].values.tolist() == expected.values.tolist()
    assert found["row"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(found["score"], result.scores[result.mask])
    np.testing.assert_allclose(found["weight"], result.weights[result.mask])


def test_the_target_comes_first_with_weight_one(job):
    _, target, _, result = job
    found = result.kept(with_target=True).read_pandas()
    first = found[found["source"] == "target"]
    assert first.index.tolist() == list(range(60)) == first["row"].tolist()
    assert first[target.columns].values.tolist() == target.values.tolist()
    assert (first["weight"] == 1).all()
    assert len(found) == 60 + result.n_selected


def test_a_zarr_export_has_the_job_s_features_and_is_an_input(job, tmp_path):
    _, _, source, result = job
    result.export(tmp_path / "kept.zarr")
    expected = source.dropna()[result.mask]
    [data] = open_inputs([("kept", tmp_path / "kept.zarr")], ReadOptions())
    site = expected["site"].map({"north": 0, "south": 1, "west": 2})
    np.testing.assert_array_equal(data.load().X, np.c_[expected["a"], expected["b"], site])
    assert data.load().y.tolist() == expected["y"].tolist()
    group = zarr.open_group(tmp_path / "kept.zarr")
    np.testing.assert_array_equal(group["row"], expected.index)
    np.testing.assert_array_equal(group["weight"], result.weights[result.mask])


def test_nothing_is_overwritten_unasked_and_no_input_ever(job, tmp_path):
    folder, *_, result = job
    mine = tmp_path / "mine.csv"
    mine.write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        result.export(mine)
    assert mine.read_text() == "mine"
    assert result.export(mine, overwrite=True) == len(pd.read_csv(mine))
    for taken in ("s.csv", "t.csv", "out/kept.csv"):
        with pytest.raises(InputError, match="overlaps"):
            result.export(folder / taken, overwrite=True)
    with pytest.raises(InputError, match="must end in"):
        result.export(tmp_path / "kept.xlsx")
    assert list(tmp_path.iterdir()) == [mine]


def test_an_input_that_changed_or_went_is_noticed(job, tmp_path):
    path = shutil.copy(job[0] / "t.csv", tmp_path)
    X, y = blobs(60, n_features=2)
    both = select((X, y), [path, store(tmp_path / "s", X, y)], label="y", columns=["a", "b"])
    pd.read_csv(path)[::-1].to_csv(path, index=False)
    zarr.open_array(tmp_path / "s" / "X")[3] = 0
    for result in both:
        with pytest.raises(InputError, match="has changed since the job"):
            result.kept()
    shutil.rmtree(tmp_path / "s")
    with pytest.raises(InputError, match="does not exist"):
        both[1].kept()


def test_a_feature_keeps_its_leading_zeros(tmp_path):
    for seed in (0, 1):
        visits(60, seed).assign(zip=["01234", "98765"] * 30).to_csv(tmp_path / f"{seed}.csv")
    found = select(tmp_path / "0.csv", tmp_path / "1.csv", label="y").kept().read_pandas()
    assert set(found["zip"]) == {"01234", "98765"}


def test_the_advice_leaves_out_every_column_that_the_job_did_not_use(job, tmp_path):
    paths = [job[0] / name for name in ("t.csv", "s.csv")]
    result = select(*paths, label="y", drop=["b"], out=tmp_path / "out")
    others = result.exported_names.others
    assert others[0] == "b"
    assert {"id", "source", "row", "score"} <= set(others)
    assert not {"a", "site", "y", "weight"} & set(others)
    ran = CliRunner().invoke(cli, ["export", result.out, "--to", f"{tmp_path}/kept/"])
    assert "without 'b'," in ran.stdout
    assert len(pd.read_parquet(tmp_path / "kept")) == result.n_selected


def test_text_that_the_job_used_is_to_be_trained_on_but_is_in_no_store(tmp_path):
    def with_notes(n_rows, seed):
        rows = visits(n_rows, seed)
        return rows.assign(
            note=[f"visit {i} went {y} as it was planned" for i, y in enumerate(rows.y)]
        )

    with_notes(400, 0).to_parquet(tmp_path / "s.parquet")
    result = select(with_notes(60, 1), tmp_path / "s.parquet", label="y", drop=["day"])
    assert "note" not in result.exported_names.others
    with pytest.warns(UserWarning, match="it lacks 'note'"):
        assert result.export(tmp_path / "kept.zarr", with_target=True) == 60 + result.n_selected
    assert zarr.open_group(tmp_path / "kept.zarr")["X"].shape[1] == 3


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    source = visits(80, 0).assign(**{"=note": ["=1+1", "@x", "-5", "+cmd"] * 20, "score": 1.5})
    result = select(visits(60, 1), source, label="y")
    with pytest.warns(UserWarning, match="In '=note', text"):
        result.export(tmp_path / "kept.csv")
    with (tmp_path / "kept.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["'=note"] for row in rows} == {"'=1+1", "'@x", "-5", "'+cmd"}
    assert {row["score"] for row in rows} == {"1.5"}
    assert [float(row["lsss_score"]) for row in rows] == result.scores[result.mask].tolist()


@pytest.mark.parametrize("kind", ["memory", "sparse", "dask", "stored", "ingested"])
def test_matrices_are_exported_too(tmp_path, kind):
    X, y = blobs(9000, seed=1)
    source = {
        "memory": lambda: (X, y),
        "sparse": lambda: (sp.csr_matrix(X), y),
        "dask": lambda: (da.from_array(X, 2000), y),
        "stored": lambda: store(tmp_path / "s", X, y),
        "ingested": lambda: lsss_dask.ingest((sp.csr_matrix(X), y), tmp_path / "s").out,
    }[kind]()
    result = select(blobs(60), source)
    mask, found = np.asarray(result.mask), result.kept().read_pandas()
    np.testing.assert_array_equal(found.iloc[:, :6], X[mask])
    assert found["y"].tolist() == y[mask].tolist()
    assert found["row"].tolist() == np.flatnonzero(mask).tolist()


def test_rows_of_an_ingested_store_lead_back_to_their_files(job, tmp_path):
    folder, target, source, _ = job
    frames = {str(folder / "t.csv"): target, str(folder / "s.csv"): source}
    stored = lsss_dask.ingest(list(frames), tmp_path / "s", label="y")
    found = select(visits(60, 2), stored.out, label="y").kept().read_pandas()
    assert set(found["group"]) == set(frames)
    for name, rows in found.groupby("group"):
        columns = ["a", "b", "site", "y"]
        assert (
            rows[columns].values.tolist() == frames[name].loc[rows["row"], columns].values.tolist()
        )


def test_a_stored_result_of_arrays_says_why_it_cannot_export(tmp_path):
    select(blobs(60), blobs(100), out=tmp_path / "out")
    with pytest.raises(InputError, match="was not a file or a store"):
        lsss_dask.open_result(tmp_path / "out").kept()


@pytest.mark.parametrize("ingested", [False, True])
def test_groups_of_one_file_are_the_target_and_the_sources(tmp_path, ingested):
    frame, path = visits(300, 0), tmp_path / "all.csv"
    frame.assign(site=np.where(frame.index % 9, frame["site"], frame["site"].str.upper())).to_csv(
        path
    )
    if ingested:
        path = lsss_dask.ingest(path, tmp_path / "s", label="y", group="site").out
    select(None, path, label="y", group="site", target_group="South", out=tmp_path / "out")
    result = lsss_dask.open_result(tmp_path / "out")
    sites = dict(list(frame[["a", "b", "y"]].groupby(frame["site"])))
    apart = select(sites.pop("south"), sites, label="y")
    found = result.kept(with_target=True).read_pandas()
    assert (found["source"] == "target").sum() == (frame["site"] == "south").sum()
    for one, other in zip(result, apart, strict=True):
        np.testing.assert_array_equal(one.scores, other.scores)
        rows = found[found["source"] == one.name]
        assert rows["row"].tolist() == sites[other.name].index[other.mask].tolist()
        assert rows["a"].tolist() == frame["a"][rows["row"]].tolist()


@pytest.mark.parametrize("grouped", [False, True])
def test_clipping_exports_the_rows_that_it_keeps(tmp_path, grouped):
    frame = visits(300, 0).sort_values("site", ignore_index=True)
    frame.loc[:9, "a"] += 50
    sites = (
        {"all": frame} if grouped else dict(list(frame.drop(columns="site").groupby(frame["site"])))
    )
    for name, rows in sites.items():
        rows.to_parquet(tmp_path / f"{name}.parquet")
    paths = sorted(tmp_path.glob("*.parquet"))
    options = {"label": "y", "group": "site" if grouped else None, "count": 10}
    result = lsss_dask.clip(paths, out=tmp_path / "out", **options)
    found = lsss_dask.open_result(tmp_path / "out").kept().read_pandas()
    assert found["id"].tolist() == frame["id"][result.mask].tolist()
    assert (len(found), found["source"].nunique(), set(found["weight"])) == (290, 3, {1})


def test_categories_that_the_job_took_as_one_get_one_spelling():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=300), "sex": rng.choice(["Male", "Female"], 300)})
    rows["y"] = rows.x > 0
    shouted = rows[100:].assign(sex=rows.sex.str.upper())
    result = lsss_dask.select(rows[:100], shouted, label="y", rule="half")
    kept = result.kept(with_target=True).read_pandas()
    assert len(kept) > 100
    assert set(kept.sex) == {"Male", "Female"}
