import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import lsss_dask
from lsss_dask_cli.main import cli
from quirky import f1, quirky_sources, stacked
from toys import store

SOURCES, QUIRKS = quirky_sources((600, 600))


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def printed(*arguments):
    done = invoke(*arguments, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout, parse_constant=pytest.fail)


def table(sources, sites):
    X, y, groups = stacked(sources)
    return pd.DataFrame(X, columns=list("abcd")).assign(sick=y, site=np.take(sites, groups))


def test_stores_are_clipped_and_one_is_protected(tmp_path):
    paths = [store(tmp_path / f"in{i}", *source) for i, source in enumerate(SOURCES)]
    values = printed("clip", *paths, "--out", tmp_path / "out", "--protect", paths[1])
    stored = lsss_dask.open_result(tmp_path / "out")
    assert values["source_removed"] == [(~stored.masks[0]).sum(), 0]
    assert values["divergence_after"] == stored.divergence_after < values["divergence_before"]


def test_a_table_is_clipped_by_group_and_gates_new_ones(tmp_path):
    old, new, out = tmp_path / "old.csv", tmp_path / "new.csv", tmp_path / "out"
    table(SOURCES, ["Oslo", "Perth"]).to_csv(old, index=False)
    done = invoke("clip", old, "--label", "sick", "--group", "site", "--out", out)
    assert "Perth" in done.stdout
    assert f1(lsss_dask.open_result(out), QUIRKS) >= 0.95

    clean, quirky = (quirky_sources((500,), share=share, seed=3)[0][0] for share in (0, 0.1))
    table([clean], ["x"])[list("dcba")].to_csv(new, index=False)
    assert "the rows that clipping kept" in invoke("gate", out, new).stdout
    table([clean, quirky], ["clean", "quirky"]).to_csv(new, index=False)
    groups = printed("gate", out, new, "--label", "sick", "--group", "site")["groups"]
    assert (groups["clean"]["model"], groups["quirky"]["model"]) == ("clipped", "all")
    assert "quirky" in invoke("gate", out, new, "--group", "site").stdout

    table([clean], ["x"])[list("abc")].to_csv(new, index=False)
    assert invoke("gate", out, new).exit_code == 2


def test_one_source_is_refused_and_nothing_is_written(tmp_path):
    done = invoke("clip", store(tmp_path / "in", *SOURCES[0]), "--out", tmp_path / "out")
    assert (done.exit_code, "--group" in done.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
