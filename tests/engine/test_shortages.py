"""A full disk and a lack of memory are named, wherever the job runs."""

import errno
import os

import pyarrow as pa
import pytest
from sklearn.naive_bayes import GaussianNB

import lsss_dask
from lsss_dask import InputError, JobError
from lsss_dask.store import checkpoints, files
from lsss_dask.store.journal import Journal, Status
from lsss_dask.store.shortages import explained, naming_shortages
from toys import blobs

FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("how", ["local", "attached", "submitted"])
@pytest.mark.parametrize(
    ("error", "message"),
    [(FULL, "disk is full.*free some space"), (MemoryError(), "out of memory.*fewer threads")],
)
def test_a_job_and_its_status_name_the_shortage(how, error, message, client, tmp_path, monkeypatch):
    def fail(*_):
        raise type(error)(*error.args)

    def select():
        inputs = blobs(60, 1), blobs(200, 2)
        settings = {"rule": "half", "scorer": GaussianNB(), "out": tmp_path / "out"}
        if how == "submitted":
            return lsss_dask.submit("select", *inputs, client=client, **settings).wait()
        return lsss_dask.select(*inputs, client=client if how == "attached" else None, **settings)

    monkeypatch.setattr(checkpoints, "save", fail)
    with pytest.raises(JobError, match=message) as caught:
        select()
    assert lsss_dask.status(tmp_path / "out").error == str(caught.value)


def test_a_failure_is_recorded_on_a_disk_with_no_space_left(tmp_path, monkeypatch):
    def used():
        return sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file())

    def write_if_it_fits(location, content):
        if used() + len(content) > capacity:
            raise FULL
        write(location, content)

    journal, write = Journal(str(tmp_path)), files.write
    journal.claim()
    capacity = used()
    monkeypatch.setattr(files, "write", write_if_it_fits)
    journal.end(Status().ended_by(explained(FULL)))
    assert "disk is full" in journal.status().error


def test_a_shortage_is_found_behind_another_error():
    wrapped = InputError("the output cannot be written")
    wrapped.__context__ = RuntimeError(f"IO Error: {os.strerror(errno.EDQUOT)}")
    assert "disk is full" in str(explained(wrapped))
    assert "out of memory" in str(explained(pa.ArrowMemoryError("malloc of size 9 failed")))


def test_other_errors_are_left_alone():
    quoting = InputError(f"the label {os.strerror(errno.ENOSPC)!r} has one row")
    assert explained(quoting) is quoting
    try:
        raise MemoryError
    except MemoryError:  # a user who falls back on us after running out
        with pytest.raises(InputError, match="mistyped"), naming_shortages():
            raise InputError("mistyped")  # noqa: B904
