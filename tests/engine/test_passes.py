"""What a job that runs again need not write again."""

import numpy as np
import pytest

import lsss_dask
from lsss_dask.store.output import Output
from toys import assert_same_selection, blobs, small_forest, store


@pytest.fixture
def job(tmp_path, monkeypatch):
    """A job that wrote all its blocks and then failed, and the first row of each later write."""
    source, written, write = store(tmp_path / "s", *blobs(12_000, 1)), [], Output.write

    def select(rule="half", out=tmp_path / "out"):
        return lsss_dask.select(blobs(60), source, rule, scorer=small_forest(), out=out)

    with monkeypatch.context() as patch:
        patch.setattr(Output, "finish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            select()
    monkeypatch.setattr(Output, "write", lambda *a: written.append(a[2]) or write(*a))
    return select, written


def test_only_a_block_with_a_lost_chunk_is_written_again(job, tmp_path):
    select, written = job
    (tmp_path / "out/weights/c/1").unlink()
    result = select()
    assert written == [4000]
    assert_same_selection(result, select(out=None))
    assert result.kept().read_all().num_rows == result.n_selected  # so its checksum is whole


def test_another_rule_writes_every_block(job):
    select, written = job
    result = select("peak")
    assert sorted(written) == [0, 4000, 8000]
    np.testing.assert_array_equal(result.mask, result.scores <= result.target_scores.min())
