import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from lsss_dask import InputError
from lsss_dask_cli.main import cli


def report(*arguments):
    return CliRunner().invoke(cli, ["report", *map(str, arguments)])


def test_the_page_goes_beside_the_result_and_replaces_an_earlier_one(selection):
    page = Path(selection.out).with_name("run.html")
    assert json.loads(report(f"{selection.out}/", "--json").stdout) == {"to": str(page)}
    first = page.read_bytes()
    page.write_bytes(first[:200])
    assert report(selection.out).exit_code == 0
    assert page.read_bytes() == first


def test_another_file_is_replaced_only_on_request(selection, tmp_path):
    page = tmp_path / "mine.html"
    page.write_text("<!DOCTYPE html>my notes on lsss-dask")
    refused = report(selection.out, "--to", page)
    assert (refused.exit_code, "--overwrite" in refused.stderr) == (2, True)
    assert page.read_text().endswith("my notes on lsss-dask")
    assert report(selection.out, "--to", page, "--overwrite").exit_code == 0
    assert "Rows kept" in page.read_text("utf-8")
    assert list(tmp_path.iterdir()) == [page]


def test_one_of_several_sources(selections, tmp_path):
    page = tmp_path / "flipped.html"
    assert report(selections.out, "--source", "flipped", "--to", page).exit_code == 0
    assert "<h1>Rows from flipped for the target</h1>" in page.read_text("utf-8")


def test_bad_requests_name_their_cause(selection, selections, tmp_path):
    (tmp_path / "folder.html").mkdir()
    for arguments, cause in [
        ((tmp_path / "absent.zarr",), "absent.zarr"),
        ((selection.out, "--to", tmp_path / "page.pdf"), "must end in .html"),
        ((selection.out, "--to", tmp_path / "folder.html", "--overwrite"), "is not a file"),
        ((selection.out, "--to", f"{selection.out}/page.html"), "overlaps"),
        ((selection.out, "--source", "alike"), "several sources"),
        ((selections.out, "--source", "other"), "'flipped', 'alike'"),
    ]:
        refused = report(*arguments)
        assert (refused.exit_code, cause in refused.stderr) == (2, True), refused.stderr
    with pytest.raises(InputError, match="not stored"):
        replace(selection, out=None).report()


@pytest.mark.slow
def test_a_selections_report_loads_no_heavy_library(selection, tmp_path):
    command = ["-X", "importtime", "-m", "lsss_dask_cli", "report", selection.out]
    command += ["--to", tmp_path / "page.html"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "matplotlib" in loaded
    assert not loaded & {"sklearn", "numba", "dask.array", "pandas", "matplotlib.pyplot"}
