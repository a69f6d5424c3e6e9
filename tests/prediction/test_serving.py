"""A stored model at work on a few rows: dicts, threads, a fork, the manual's service, reasons."""

import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit

import lsss_dask
from shops import classes, sales

NEW = sales(40, 3).drop(columns="amount").assign(shop="ours")
NEW.loc[3, "age"], NEW.loc[4, "colour"], NEW.loc[5, "colour"] = np.nan, None, "mauve"

FORKING = """
import os, sys, lsss_dask
model, row = lsss_dask.open_result(sys.argv[1]), dict(size=1, age=None, colour="red", shop="ours")
expected = model.predict_proba(row).tolist()
if not (child := os.fork()):
    os._exit(model.predict_proba([row]).tolist() != expected)
heavy = {"dask", "distributed", "sklearn", "lightgbm", "pandas", "matplotlib"} & set(sys.modules)
sys.exit(os.waitpid(child, 0)[1] or ", ".join(heavy) or None)
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = pd.concat([sales(100, 0).assign(shop="ours"), sales(500, 1).assign(shop="theirs")])
    out = tmp_path_factory.mktemp("served") / "model.zarr"
    lsss_dask.fit(None, classes(rows), out, label="amount", group="shop", target_group="ours")
    return lsss_dask.open_result(out)


def test_every_container_and_thread_gives_the_numbers_of_a_file(model, tmp_path):
    NEW.to_parquet(tmp_path / "new.parquet")
    expected, records = model.predict_proba(tmp_path / "new.parquet"), NEW.to_dict("records")
    for rows in (records, NEW.to_dict("list"), NEW, pl.from_pandas(NEW)):
        np.testing.assert_array_equal(model.predict_proba(rows), expected)
    np.testing.assert_array_equal(model.predict_proba(NEW.iloc[4]), expected[4:5])
    fresh = lsss_dask.open_result(model.out)  # so that the threads race to prepare it
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(
            np.vstack(list(pool.map(fresh.predict_proba, records))), expected
        )
        parts = pd.concat(pool.map(fresh.contributions, records), ignore_index=True)
    pd.testing.assert_frame_equal(parts, model.contributions(NEW), check_exact=True)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
def test_a_forked_process_predicts_and_nothing_heavy_is_loaded(model):
    subprocess.run([sys.executable, "-c", FORKING, model.out], check=True)


def test_the_manual_s_web_service(model, monkeypatch):
    serving = pytest.importorskip("werkzeug.serving")
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    service = {"__name__": "service"}
    monkeypatch.chdir(Path(model.out).parent)
    exec(re.search(r"```python\n(import flask\n.*?)```", manual, re.DOTALL)[1], service)
    server = serving.make_server("127.0.0.1", 0, service["app"], threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()

    def post(row):
        connection = HTTPConnection("127.0.0.1", server.port)
        connection.request(
            "POST", "/predict", json.dumps(row), {"Content-Type": "application/json"}
        )
        return (response := connection.getresponse()).status, json.load(response)

    try:
        row = NEW.iloc[0].to_dict()
        assert post(row) == (200, {"predictions": model.predict(NEW[:1]).tolist()})
        for bad in ({"age": 1, "colour": "red"}, row | {"size": "large"}, row | {"size": [1, 2]}):
            status, answer = post(bad)
            assert (status, "'size'" in answer["error"]) == (400, True)
    finally:
        server.shutdown()


def test_rows_of_another_site_are_pointed_out(model, tmp_path):
    mixed = NEW.assign(shop=["theirs", None, "OURS", "ours"] * 10)
    mixed.to_csv(tmp_path / "new.csv", index=False)
    for rows in (mixed, mixed.to_dict("records"), tmp_path / "new.csv"):
        with pytest.warns(UserWarning, match="for the site 'ours'.* another in 10 of"):
            model.predict(rows)
    lsss_dask.ingest(NEW.drop(columns="shop").assign(y=1), tmp_path / "new.zarr", label="y")
    assert not lsss_dask.predict(model, tmp_path / "new.zarr", tmp_path / "p.csv").notes


def test_contributions_are_by_the_user_s_columns_and_rows(model):
    rows = NEW.set_index("order_id")
    parts = model.contributions(rows)
    assert parts.columns.tolist() == ["size", "age", "colour", "base"]
    assert parts.index.equals(rows.index)
    np.testing.assert_allclose(parts.sum(axis=1), logit(model.predict_proba(rows)[:, 1]))
    np.testing.assert_allclose(model.contributions(rows, of_class="high"), -parts, atol=1e-9)
    by_colour = parts.colour.groupby(rows.colour).mean()
    assert by_colour["red"] < by_colour["green"] < by_colour["blue"]
    with pytest.raises(lsss_dask.InputError, match="one of 'high', 'low'"):
        model.contributions(rows, of_class="middling")


def test_predict_writes_the_largest_reasons_and_applies_a_threshold(model, tmp_path):
    lsss_dask.predict(model, NEW, tmp_path / "p.parquet", reasons=5, threshold=0.2)
    written, parts = pd.read_parquet(tmp_path / "p.parquet"), model.contributions(NEW).iloc[:, :-1]
    assert written.reason_1.tolist() == parts.abs().idxmax(axis=1).tolist()
    assert written.contribution_3.tolist() == [min(row, key=abs) for row in parts.to_numpy()]
    assert "reason_4" not in written
    assert (written.prediction == "low").tolist() == (written.probability_low >= 0.2).tolist()
    assert written.prediction.tolist() == model.predict(NEW, threshold=0.2).tolist()
    assert written.prediction.tolist() != model.predict(NEW).tolist()
    with pytest.raises(lsss_dask.InputError, match="a threshold is a probability"):
        lsss_dask.predict(model, NEW, tmp_path / "q.csv", threshold=20)
