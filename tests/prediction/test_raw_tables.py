"""A model of a table with dates, text and codes, at work on rows that are spelt otherwise."""

import shlex
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import lsss_dask
from lsss_dask import InputError
from lsss_dask.encoding.cells import Cells
from lsss_dask_cli.main import cli

EFFECTS = np.random.default_rng(0).normal(size=60)


def orders(n_rows, seed):
    rng = np.random.default_rng(seed)
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(8000, size=n_rows), "h")
    shop, urgent = rng.integers(60, size=n_rows), rng.integers(2, size=n_rows)
    size, noise = rng.normal(size=(2, n_rows))
    words = rng.integers(50, size=(n_rows, 5))
    amount = size + EFFECTS[shop] + 2 * urgent + 2 * (placed.day > 6) + placed.hour / 8 + noise / 4
    notes = [
        " ".join(["soon" if flag else "later", *(f"word{each}" for each in row)])
        for flag, row in zip(urgent, words, strict=True)
    ]
    columns = {"placed": placed, "note": notes, "shop_id": shop + 100, "size": size}
    return pd.DataFrame({**columns, "amount": amount, "refund": amount / 2})


NEW = orders(60, 2)


@pytest.fixture(scope="module")
def model():
    return lsss_dask.fit(orders(150, 0), orders(900, 1), label="amount", drop="refund")


def test_days_come_first_beside_points_and_are_never_silently_swapped(model):
    def spelt(pattern):
        return NEW.assign(placed=NEW.placed.dt.strftime(pattern))

    for pattern in ("%d.%m.%Y %H:%M", "%m/%d/%Y %H:%M"):
        np.testing.assert_array_equal(model.predict(spelt(pattern)), model.predict(NEW))
    with pytest.raises(InputError, match=r"'placed' .* days and months"):
        model.predict(spelt("%d/%m/%Y %H:%M"))


@pytest.mark.parametrize("container", [list, pd.DataFrame])
def test_a_time_is_read_alike_beside_those_of_other_types_and_zones(model, container):
    noon = datetime(2024, 3, 2, 12)
    zoned = [noon.replace(tzinfo=timezone(timedelta(hours=hours))) for hours in (9, -5)]
    for times in (zoned, [noon, *zoned], [noon.date(), noon], [np.datetime64("2024-03-02")]):
        rows = [NEW.iloc[0].to_dict() | {"placed": each} for each in times]
        alone = [model.predict(row)[0] for row in rows]
        np.testing.assert_allclose(model.predict(container(rows)), alone)


@pytest.mark.parametrize(("column", "cell"), [("placed", "n.d."), ("note", "ещё"), ("shop_id", 99)])
def test_a_column_of_which_the_model_can_make_nothing_is_named_once(model, column, cell):
    with pytest.warns(UserWarning, match=f"column '{column}' has no value that") as told:
        model.predict(NEW.assign(**{column: cell}))
    assert len(told) == 1


@pytest.mark.parametrize("column", ["placed", "note"])
def test_a_list_in_a_cell_is_refused(model, column):
    with pytest.raises(InputError, match="several values in a cell"):
        model.predict(NEW.iloc[0].to_dict() | {column: ["a"]})


def test_a_code_is_no_subject_when_the_model_is_the_source(model):
    assert "subject," not in lsss_dask.fit(orders(100, 3), model).verdict


def test_the_advice_to_fit_again_still_leaves_out_what_gives_the_label_away(model, tmp_path):
    later = orders(200, 4).assign(site=["a", "b"] * 100)
    later.assign(amount=(later.amount + 9).mask(later.index == 0, -999)).to_csv(
        path := tmp_path / "later.csv", index=False
    )
    verdict = lsss_dask.evaluate(model, path, group="site").verdict
    assert "The label -999 lies far" in verdict
    assert "--drop refund" in verdict
    audit = lsss_dask.evaluate(model, path, group="site", missing=-999)
    command = next(line for line in audit.verdict.splitlines() if line.startswith("lsss-dask"))
    assert "--missing=-999" in shlex.split(command)
    later = pd.read_csv(path).drop(columns="refund")
    assert "refund" not in lsss_dask.evaluate(model, later, group="site").verdict


def test_a_store_says_what_it_cannot_hold(tmp_path):
    NEW.to_csv(path := tmp_path / "orders.csv", index=False)
    words = ["ingest", str(path), "--label", "amount", "--out", str(tmp_path / "s.zarr")]
    assert "learns nothing from 'placed', 'note'" in CliRunner().invoke(cli, words).stdout


def test_a_duration_is_its_seconds_however_pandas_wrote_it():
    whole, broken = (pd.Series(pd.to_timedelta([-2, 4, 11], unit)) for unit in ("D", "h"))
    for waits in (whole, broken):
        for text in (waits.astype(str), waits.map(pd.Timedelta.isoformat)):
            found = Cells().numbers(pa.array(text, pa.string()))
            assert found.to_pylist() == waits.dt.total_seconds().tolist()
