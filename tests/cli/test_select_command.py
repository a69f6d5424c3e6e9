import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr
from click.testing import CliRunner

import lsss_dask
from lsss_dask_cli.main import COMMANDS, cli
from toys import blobs, store

X, Y = blobs(3000, 2)


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def select(folder, *more):
    paths = ["--target", folder / "target", "--source", folder / "source", "--out", folder / "out"]
    return invoke("select", *paths, *more)


def with_value(array, value):
    changed = array.astype(float)
    changed[7] = value
    return changed


def test_json_is_strict_and_has_the_results_attributes(tmp_path):
    store(tmp_path / "target", *blobs(60, 1))
    store(tmp_path / "source", X, 1 - Y)
    done = select(tmp_path, "--rule", "lsss", "--json")
    assert done.exit_code == 0
    printed = json.loads(done.stdout, parse_constant=pytest.fail)
    stored = lsss_dask.open_result(tmp_path / "out")
    for name in ("p_value", "log_p_value", "method", "relevant", "n_source", "n_selected"):
        assert printed[name] == getattr(stored, name)
    assert (printed["relevant"], printed["n_selected"]) == (False, 0)
    assert json.loads(invoke("status", tmp_path / "out", "--json").stdout)["state"] == "done"
    again = invoke("recut", tmp_path / "out", "--rule", "half", "--out", tmp_path / "again")
    assert "by rule half" in again.stdout


def lose(name):
    return lambda path: Path(store(path, X, Y), name).unlink()


def spoil(name):
    return lambda path: Path(store(path, X, Y), name).write_bytes(b"{garbage")


BAD_SOURCES = {
    "does not exist": lambda path: None,
    "no array X": zarr.create_group,
    "no labels": lambda path: store(path, X, None),
    "unequal lengths": lambda path: store(path, X, Y[:-1]),
    "feature": lambda path: store(path, X[:, :5], Y),
    "is empty": lambda path: store(path, X[:0], Y[:0]),
    "missing labels": lambda path: store(path, X, with_value(Y, np.nan)),
    "continuous labels": lambda path: store(path, X, with_value(Y, 0.5)),
    "infinite": lambda path: store(path, with_value(X, -np.inf), Y),
    "chunk is missing": lose("X/c/1/0"),
    "corrupt chunk": spoil("X/c/1/0"),
    "y has a corrupt chunk": spoil("y/c/2"),
    "metadata": spoil("X/zarr.json"),
}


def assert_refused(done, cause):
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr.splitlines()[-1].startswith("Error: ")
    assert cause in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("cause", BAD_SOURCES)
def test_a_bad_source_gets_one_line_that_names_the_cause(tmp_path, cause):
    store(tmp_path / "target", *blobs(20, 1))
    BAD_SOURCES[cause](tmp_path / "source")
    assert_refused(select(tmp_path), cause)
    with pytest.raises(lsss_dask.InputError):
        lsss_dask.open_result(tmp_path / "out")


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        (np.ones(40, int), [], "only one class"),
        (np.arange(40), ["--task", "classification"], "continuous"),
        (Y[:40], ["--estimator", "os.getcwd()"], "--estimator"),
        (Y[:40], ["--task", "regression", "--metric", "auc"], "r2, mae"),
        (Y[:40], ["--epsilon", 2], "epsilon must be from 0 to 1"),
        (Y[:40], ["--epsilon", "nan"], "epsilon must be from 0 to 1"),
        (Y[:40], ["--rule", "best"], "--rule"),
        (Y[:40], ["--holdout", 0.99], "fewer than two classes"),
        (Y[:40], ["--seed", -1], "seed"),
        (Y[:40], ["--workers", 1, "--scheduler", "127.0.0.1:1"], "not both"),
    ],
)
def test_a_bad_target_or_setting_is_refused_before_anything_is_written(
    tmp_path, labels, options, cause
):
    store(tmp_path / "target", X[:40], labels)
    store(tmp_path / "source", X, Y)
    assert_refused(select(tmp_path, *options), cause)
    assert not (tmp_path / "out").exists()


def test_the_demo_keeps_the_helpful_source_and_beats_both_alternatives():
    printed = json.loads(invoke("demo", "--json").stdout)
    careful, mistyped = printed["model"]["sources"]
    assert careful["relevant"] > mistyped["relevant"]
    alone, pooled, selected = printed["accuracy"].values()
    assert selected > max(alone, pooled) + 0.1


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example(command):
    assert f"lsss-dask {command}" in invoke(command, "--help").stdout.partition("Example")[2]


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from lsss_dask_cli.main import cli; cli(['--help'], standalone_mode=False);"
        "print({'numpy', 'dask', 'rich', 'fsspec'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
