"""What is stored, what may be replaced, and what survives an interruption."""

import threading
import time
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr

import lsss_dask
from lsss_dask import InputError, JobError
from lsss_dask.engine import row_arrays
from lsss_dask.readers import scratch
from lsss_dask.readers.loading.copying import Copier
from lsss_dask.selection import cutting
from lsss_dask.store.journal import Journal, current_journal
from toys import assert_same_selection, blobs, small_forest, store

TARGET, SOURCE = blobs(50, 1), blobs(20_000, 2)
N_BLOCKS = 5


@pytest.fixture
def source(tmp_path):
    return store(tmp_path / "source", *SOURCE, chunk_rows=4000)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def select(source=SOURCE, target=TARGET, **settings):
    return lsss_dask.select(target, source, **{"scorer": small_forest(), "rule": "half"} | settings)


@pytest.fixture
def scoring(monkeypatch):
    """Records the blocks that get scored, and runs `scoring.before(block)` first."""

    class Spy:
        def __init__(self):
            self.starts, self.before = [], lambda block: None

    def score(scoring, block, reading):
        spy.before(block)
        spy.starts.append(block.start)
        return real(scoring, block, reading)

    spy, real = Spy(), cutting.score
    monkeypatch.setattr(cutting, "score", score)
    return spy


def interrupt(scoring, source, out, **settings):
    """Run a job that fails at its fourth block; return the blocks that it finished."""

    def fail_late(block):
        if len(scoring.starts) >= 3:
            raise MemoryError

    scoring.before = fail_late
    with pytest.raises(lsss_dask.JobError, match="memory"):
        select(source, out=out, **settings)
    finished, scoring.starts, scoring.before = scoring.starts, [], lambda block: None
    return finished


def test_plain_zarr_and_xarray_read_the_output(out):
    result = select(out=out)
    np.testing.assert_array_equal(zarr.open_group(out, mode="r")["mask"][:], select().mask)
    table = xarray.open_zarr(out, consolidated=False)
    np.testing.assert_array_equal(table["weights"], result.weights)
    assert table.attrs["lsss_dask_output"]["format"] == 3
    assert result.to_dict() == lsss_dask.open_result(out).to_dict()
    assert not (out / "job" / "work").exists()


def test_a_large_stored_result_is_lazy_and_notices_being_replaced(out, monkeypatch):
    monkeypatch.setattr(row_arrays, "LAZY_FROM_ROWS", 100)
    mask = select(out=out).mask
    np.testing.assert_array_equal(mask.compute(), select().mask)
    select(out=out, rule="peak", overwrite=True)
    with pytest.raises(InputError, match="has been replaced"):
        mask.compute()


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(("harm", "message"), [(flip_a_bit, "corrupt"), (Path.unlink, "missing")])
def test_damage_to_an_output_is_noticed(out, harm, message):
    select(out=out)
    harm(out / "mask" / "c" / "1")
    with pytest.raises(InputError, match=message):
        np.asarray(lsss_dask.open_result(out).mask)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"n_source": 20000', '"n_source": 2', "checksum"), ('"format": 3', '"format": 4', "upgrade")],
)
def test_an_edited_summary_or_a_newer_format_is_refused(out, old, new, message):
    select(out=out)
    (out / "zarr.json").write_text((out / "zarr.json").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        lsss_dask.open_result(out)


def test_a_result_is_replaced_only_on_request_and_files_put_beside_it_stay(out):
    select([SOURCE, blobs(100)], out=out)
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already holds a result"):
        select(out=out)
    assert select(out=out, rule="peak", overwrite=True).rule == "peak"
    assert (out / "notes.txt").read_text() == "mine"
    assert not (out / "source_1").exists()


def test_an_input_or_someone_elses_folder_is_never_replaced(tmp_path, source):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "thesis.tex").write_text("years of work")
    (tmp_path / "link").symlink_to(source)
    other = store(tmp_path / "other", *TARGET)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for out in (source, f"{source}/inside", tmp_path, tmp_path / "link"):
        with pytest.raises(InputError, match="overlaps the input"):
            select(source, out=out, overwrite=True)
    for out in (tmp_path / "folder", tmp_path / "folder" / "thesis.tex", other):
        with pytest.raises(InputError, match="not an output of lsss-dask"):
            select(source, out=out, overwrite=True)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_a_failed_replacement_leaves_the_old_result(source, out):
    old = select(out=out, rule="peak")
    Path(source, "X/c/3/0").write_bytes(b"garbage")
    with pytest.raises(InputError, match="corrupt chunk"):
        select(source, out=out, overwrite=True)
    assert lsss_dask.status(out).state == "failed"
    assert_same_selection(lsss_dask.open_result(out), old)


@pytest.mark.parametrize("rule", ["half", "auto"])
def test_running_again_scores_only_the_unfinished_blocks(scoring, source, out, rule):
    finished = interrupt(scoring, source, out, rule=rule)
    with pytest.raises(InputError, match="incomplete"):
        lsss_dask.open_result(out)
    resumed = select(source, out=out, rule=rule)
    assert sorted(finished + scoring.starts) == list(range(0, 20_000, 4000))
    assert_same_selection(resumed, select(rule=rule))


def test_a_changed_chunk_or_a_damaged_checkpoint_is_scored_again(scoring, source, out):
    finished = interrupt(scoring, source, out)
    X, changed = SOURCE[0].copy(), slice(finished[0], finished[0] + 4000)
    X[changed] *= -1
    zarr.open_array(f"{source}/X", mode="r+")[changed] = X[changed]
    flip_a_bit(out / "job" / "work" / f"0.{finished[1] // 4000}")
    resumed = select(source, out=out)
    assert set(finished) & set(scoring.starts) == set(finished[:2])
    assert_same_selection(resumed, select((X, SOURCE[1])))


@pytest.mark.parametrize("change", [{"seed": 1}, {"target": blobs(50, 9)}, {"method": "ranksum"}])
def test_changed_settings_reuse_nothing_that_they_affect(scoring, source, out, change):
    interrupt(scoring, source, out)
    resumed = select(source, out=out, **change)
    assert len(scoring.starts) == N_BLOCKS
    assert_same_selection(resumed, select(**change))


def test_a_second_job_is_refused_and_the_first_can_be_cancelled(scoring, out):
    started, errors = threading.Event(), []

    def dawdle(block):
        started.set()
        while lsss_dask.status(out).state == "running":
            time.sleep(0.05)

    def first():
        with pytest.raises(JobError, match="cancelled") as caught:
            select(out=out)
        errors.append(caught.value)

    scoring.before = dawdle
    thread = threading.Thread(target=first, daemon=True)
    thread.start()
    started.wait(60)
    with pytest.raises(InputError, match="another job is writing"):
        select(out=out, overwrite=True)
    assert lsss_dask.status(out).stage == "scoring"
    assert lsss_dask.cancel(out).state == "cancelled"
    thread.join()
    assert errors


def test_a_job_that_loses_its_claim_stops_before_it_writes(scoring, out):
    def take_over(block):
        Journal(str(out)).claim()

    scoring.before = take_over
    with pytest.raises(JobError, match="another job has taken over"):
        select(blobs(100), out=out)
    assert not (out / "scores").exists()


def test_a_path_is_never_taken_for_a_pattern_or_a_chain_of_urls(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "thesis.tex").write_text("years of work")
    for name in ("mine::v2", "min[e]"):
        assert select(blobs(100), out=tmp_path / name).mask.shape == (100,)
    assert (tmp_path / "mine" / "thesis.tex").exists()
    with pytest.raises(InputError, match="pattern"):
        select(out="memory://bucket/run[1]")


def test_lazy_rows_notice_that_their_source_has_changed(source):
    result = select(source)
    zarr.open_array(f"{source}/X", mode="r+")[:100] = 9
    with pytest.raises(InputError, match="has changed"):
        result.mask.compute()


def test_a_job_owns_its_output_while_it_reads_a_table(tmp_path, out, monkeypatch):
    def cancel_while_reading(*arguments):
        seen.append(lsss_dask.status(out).stage)
        current_journal(str(out)).request_cancel()
        append(*arguments)

    seen, append = [], Copier._write
    monkeypatch.setattr(Copier, "_write", cancel_while_reading)
    monkeypatch.setattr(scratch, "SENT_BYTES", 0)
    for name, (X, y) in {"target.csv": TARGET, "source.csv": SOURCE}.items():
        np.savetxt(tmp_path / name, np.c_[X, y], delimiter=",")
    with pytest.raises(JobError, match="cancelled"):
        select(tmp_path / "source.csv", tmp_path / "target.csv", label=-1, out=out)
    assert (seen, lsss_dask.status(out).state) == (["reading tables"], "cancelled")
