import html
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lsss_dask
from lsss_dask.report.verdict import Verdict
from lsss_dask.validation.estimates import Estimate, Estimates
from lsss_dask_cli.main import cli
from toys import small_forest


def people(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"weight": rng.normal(75, 12, n), "dose": rng.normal(size=n)})
    return frame.assign(cured=np.where(frame.dose + rng.normal(size=n) > 0, "yes", "no"))


def select(target, source, **options):
    return lsss_dask.select(target, source, "half", scorer=small_forest(), label="cured", **options)


def test_the_parts_come_in_order_and_the_command_works_as_printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = people(500, 1)
    people(100, 0).to_csv("ours.csv", index=False)
    source.assign(weight=1000 * source.weight).to_csv("theirs.csv", index=False)
    result = select("ours.csv", "theirs.csv", out="my run.zarr")
    assert lsss_dask.open_result("my run.zarr").verdict == result.verdict
    parts = ["Train on", "check 'weight'", "divide by 1000", "lsss-dask export", "The set test"]
    places = [result.verdict.index(part) for part in parts]
    assert places == sorted(places)
    assert "'cured' as the label and 'lsss_weight' as the sample weight" in result.verdict

    [command] = [line for line in result.verdict.splitlines() if line.startswith("lsss-dask")]
    assert CliRunner().invoke(cli, shlex.split(command)[1:]).exit_code == 0
    assert pd.read_parquet("training.parquet").lsss_weight.sum() == 100 + result.weights.sum()
    assert "weight: other units" in Path(result.report()).read_text("utf-8")


def test_a_leak_comes_first():
    target, source = (t.assign(fee=t.cured == "yes") for t in (people(100, 0), people(300, 1)))
    result = select(target, source)
    assert result.verdict.startswith("'fee' alone all but gives 'cured' away")
    assert result.to_dict()["leaks"][0]["column"] == "fee"


def test_no_rare_class_or_group_is_named(tmp_path):
    target, source = people(100, 0), people(300, 1).assign(site="North")
    target.loc[:3, "cured"] = "Rare Outcome"
    source.loc[:18, ["cured", "site"]] = "Rare Disease", "Rare Clinic"
    source.loc[19:38, "cured"] = "lost"
    source.loc[0, "cured"] = "yes"
    result = select(target, source, group="site")
    page = html.unescape(Path(result.report(tmp_path / "page.html")).read_text("utf-8"))
    assert "Rare" not in page + result.verdict + str(result.table())
    assert "('lost', and 1 too rare to name)" in result.verdict


def test_notes_stored_by_the_first_release_lose_their_values():
    notes = [
        "Taken for other spellings, in column 'a: b': 'rare condition', 'x'.",
        "3 rows were kept unjudged, having too few of their kind to compare with: 'class 2 of a'.",
        "Read as categories: 'a: b'.",
    ]
    assert Verdict(advice="", notes=notes).notes == (
        "Taken for other spellings, in column 'a: b'.",
        "3 rows were kept unjudged, having too few of their kind to compare with.",
        notes[2],
    )


@pytest.mark.parametrize(
    ("metric", "alone", "gain", "error", "words"),
    [
        ("auc", 0.8, 0.05, 0.01, "expect a gain of +0.050 ± 0.010: well"),
        ("r2", 0.5, 0.01, 0.02, "expect a gain of +0.010 ± 0.020: too small"),
        ("mae", 52_000, 3000, 2000, "(lower is better) goes from 52,000 to 49,000"),
    ],
)
def test_the_gain_in_any_metric(selection, metric, alone, gain, error, words):
    before = Estimate(metric, alone, error, 0, 0)
    after = Estimate(metric, alone - gain if metric == "mae" else alone + gain, error, gain, error)
    auto = replace(selection.auto, estimates=Estimates(before, before, after), together=None)
    assert words in replace(selection, auto=auto).verdict


def test_a_long_table_is_cut_short_and_printed_whole_on_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people(16 * 40, 0).assign(site=[f"site-{n % 16}" for n in range(640)]).to_csv(
        "all.csv", index=False
    )
    command = "select --source all.csv --group site --target-group site-0 --label cured --rule half"
    printed = CliRunner().invoke(cli, [*command.split(), "--out", "run.zarr"]).stdout
    whole = CliRunner().invoke(cli, ["report", "run.zarr", "--text"]).stdout
    assert [text.count("\nsite-") for text in (printed, whole)] == [10, 15]
    assert "5 more; for all of them use lsss-dask report run.zarr --text" in printed


def test_rows_with_wrong_labels_are_described():
    source = people(1500, 1)
    source.loc[source.weight > 85, "cured"] = "no"
    source.loc[(source.weight > 85) & (source.dose < 0), "cured"] = "yes"
    result = select(people(300, 0), source)
    assert result.dropped[0].columns[0] == "weight"
    assert result.dropped[0].sentence in result.verdict


def test_columns_go_by_their_real_names_however_they_were_given():
    target, source = people(100, 0).drop(columns="weight"), people(200, 1)
    result = lsss_dask.select(target, source, "half", scorer=small_forest(), label="-1")
    assert "'cured' as the label and 'lsss_weight' as the sample weight" in result.verdict
    assert result.kept().read_pandas().lsss_weight.eq(1).all()
