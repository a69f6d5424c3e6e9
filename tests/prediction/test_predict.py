import json

import numpy as np
import pandas as pd
import pytest
import zarr
from click.testing import CliRunner

import lsss_dask
from lsss_dask.data import dataset
from lsss_dask.export.writing.destination import Destination
from lsss_dask.prediction.blocks import Predicting
from lsss_dask_cli.main import cli
from shops import classes, sales

NEW = sales(9000, 2).drop(columns="amount")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind, labelled in (("numbers", lambda table: table), ("classes", classes)):
        labelled(sales(60, 0)).to_csv(folder / "target.csv", index=False)
        labelled(sales(400, 1)).to_csv(folder / "source.csv", index=False)
        given = ["--target", folder / "target.csv", "--source", folder / "source.csv"]
        assert "lsss-dask predict" in command(
            "fit", *given, "--label", "amount", "--out", folder / kind
        )
    NEW.to_csv(folder / "new.csv", index=False)
    NEW.to_parquet(folder / "new.parquet", row_group_size=1000)
    return folder


def command(*words):
    done = CliRunner().invoke(cli, list(map(str, words)))
    assert done.exit_code == 0, done.output
    return done.stdout


def read(path):
    if path.suffix == ".zarr":
        return pd.DataFrame({name: array[:] for name, array in zarr.open_group(path).arrays()})
    return (
        pd.read_csv(path, dtype={"order_id": str})
        if path.suffix == ".csv"
        else pd.read_parquet(path)
    )


@pytest.mark.parametrize(
    ("given", "to"), [("csv", "parquet"), ("parquet", "csv"), ("parquet", "zarr")]
)
def test_rows_come_in_order_with_their_identifiers(folder, tmp_path, given, to, monkeypatch):
    monkeypatch.setattr(dataset, "_READ_BYTES", 20_000)
    command("predict", folder / "classes", folder / f"new.{given}", "--to", tmp_path / f"p.{to}")
    written, model = read(tmp_path / f"p.{to}"), lsss_dask.open_result(folder / "classes")
    assert written.order_id.tolist() == NEW.order_id.tolist()
    assert written.row.tolist() == list(range(9000))
    assert written.prediction.tolist() == model.predict(NEW).tolist()
    np.testing.assert_allclose(written.probability_low, model.predict_proba(NEW)[:, 1], atol=1e-6)
    assert [each.name for each in tmp_path.iterdir()] == [f"p.{to}"]


def test_intervals_and_a_note_on_data_in_other_units(folder, tmp_path):
    far = NEW.assign(age=NEW.age * 365, colour=None)
    result = lsss_dask.predict(folder / "numbers", far, to=tmp_path / "p.csv", interval=0.9)
    assert sorted(note.split("'")[1] for note in result.notes) == ["age", "colour"]
    with pytest.warns(UserWarning, match="of the new rows"):
        expected = lsss_dask.open_result(folder / "numbers").predict_interval(far)
    np.testing.assert_allclose(read(tmp_path / "p.csv")[["lower", "upper"]], expected)
    assert not lsss_dask.predict(folder / "numbers", NEW, tmp_path / "p.csv", overwrite=True).notes


def test_a_submitted_prediction_is_followed_by_its_files_name(folder, tmp_path, client):
    to = tmp_path / "p.parquet"
    job = lsss_dask.submit(
        "predict", folder / "numbers", folder / "new.parquet", to=to, client=client
    )
    assert job.wait().n_rows == 9000
    assert json.loads(command("status", to, "--json"))["state"] == "done"
    np.testing.assert_array_equal(
        read(to).prediction, lsss_dask.open_result(folder / "numbers").predict(NEW)
    )


@pytest.mark.parametrize(
    ("model", "data", "settings", "message"),
    [
        ("classes", NEW, {"interval": 0.9}, "intervals are for regression"),
        ("numbers", NEW.drop(columns="size"), {}, "'size'"),
        ("numbers", NEW, {"intreval": 0.9}, "interval"),
        ("new.csv", NEW, {}, "not an output"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing_behind(
    folder, tmp_path, model, data, settings, message
):
    with pytest.raises(lsss_dask.InputError, match=message):
        lsss_dask.predict(folder / model, data, to=tmp_path / "p.csv", **settings)
    assert not list(tmp_path.iterdir())


def test_the_input_is_never_replaced(folder):
    with pytest.raises(lsss_dask.InputError, match="overlaps"):
        lsss_dask.predict(
            folder / "numbers", folder / "new.csv", folder / "new.csv", overwrite=True
        )


@pytest.fixture
def before_each_batch(monkeypatch):
    """Registers a function of the batch's first row, with small blocks."""
    monkeypatch.setattr(dataset, "_READ_BYTES", 20_000)
    batch = Predicting.batch

    def register(look):
        def watched(self, data, rows):
            look(rows.start)
            return batch(self, data, rows)

        monkeypatch.setattr(Predicting, "batch", watched)

    return register


@pytest.mark.parametrize("to", ["p.parquet", "parts"])
def test_an_interrupted_prediction_resumes(folder, tmp_path, before_each_batch, to):
    def fail_late(start):
        if len(first) >= 3:
            raise OSError("the disk went away")
        first.append(start)

    first, second, given = [], [], (folder / "numbers", folder / "new.parquet", tmp_path / to)
    before_each_batch(fail_late)
    with pytest.raises(OSError, match="went away"):
        lsss_dask.predict(*given)
    assert lsss_dask.status(tmp_path / to).state == "failed"
    before_each_batch(second.append)
    lsss_dask.predict(*given)
    assert set(first) - set(second)
    expected = lsss_dask.open_result(folder / "numbers").predict(NEW)
    np.testing.assert_array_equal(read(tmp_path / to).prediction, expected)
    assert [each.name for each in tmp_path.iterdir()] == [to]


def test_parts_of_other_settings_are_not_reused(folder, tmp_path, monkeypatch):
    given = folder / "numbers", folder / "new.parquet", tmp_path / "p.csv"
    with monkeypatch.context() as patched:
        patched.setattr(Destination, "join", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            lsss_dask.predict(*given, interval=0.5)
    lsss_dask.predict(*given, interval=0.9)
    expected = lsss_dask.open_result(folder / "numbers").predict_interval(NEW, 0.9)
    np.testing.assert_allclose(read(tmp_path / "p.csv")[["lower", "upper"]], expected)


@pytest.mark.parametrize("name", ["new.parquet", "new.zarr"])
def test_an_input_that_is_replaced_is_an_error(folder, tmp_path, before_each_batch, name):
    path, replaced = tmp_path / name, []
    NEW.to_parquet(tmp_path / "new.parquet", row_group_size=1000)
    if name == "new.zarr":
        lsss_dask.ingest(NEW.assign(y=1.5), path, label="y")

    def replace_it(start):
        if start == 0 and not replaced and name == "new.zarr":
            zarr.open_array(path / "X")[:5] = 1
        elif start == 0 and not replaced:
            NEW[::-1].to_parquet(tmp_path / "other", row_group_size=1000)
            (tmp_path / "other").replace(path)
        replaced.extend([start] * (start == 0))

    before_each_batch(replace_it)
    with pytest.raises(lsss_dask.InputError, match="changed while it was read"):
        lsss_dask.predict(folder / "numbers", path, tmp_path / "p.csv")
    assert not list(tmp_path.glob("p.*"))
