"""Each kind of job on each kind of input, once. CI also runs this on the oldest libraries."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from lsss_dask_cli.main import cli


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in a folder with a target, and a source of three sites."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(700, 2)), columns=["a", "b"])
    rows["ward"] = rng.choice(["north", "south"], len(rows))
    rows["y"] = np.where(rows.a + rng.normal(0, 0.2, len(rows)) > 0, "yes", "no")
    rows[:100].to_csv("ours.csv", index=False)
    rows[100:].assign(site=list("pqr") * 200).to_parquet("theirs.parquet")

    def command(line):
        result = CliRunner().invoke(cli, line)
        assert result.exit_code == 0, result.output

    return command


def test_fit_predict_and_report(run, tmp_path):
    run("fit --target ours.csv --source theirs.parquet --label y --group site --out model.zarr")
    run("predict model.zarr theirs.parquet --to predicted.csv")
    run("report model.zarr")
    predicted, truth = pd.read_csv("predicted.csv"), pd.read_parquet("theirs.parquet")
    assert (predicted.prediction == truth.y.to_numpy()).mean() > 0.85
    assert "<svg" in (tmp_path / "model.html").read_text()


def test_select_from_zarr_and_export(run):
    run("ingest theirs.parquet --label y --drop site --out theirs.zarr")
    run("select --target ours.csv --source theirs.zarr --label y --out rows.zarr")
    run("export rows.zarr --to kept.parquet")
    assert 300 < len(pd.read_parquet("kept.parquet")) <= 600


def test_clip(run):
    run("clip theirs.parquet --label y --group site --out clipped.zarr")
    run("export clipped.zarr --to kept.csv")
    assert 500 < len(pd.read_csv("kept.csv")) <= 600
