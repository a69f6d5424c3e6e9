"""What cannot work ends in a clear failure, never a hang or a wrong result."""

import shutil
import socket
from pathlib import Path

import pytest

import lsss_dask
from lsss_dask import InputError, JobError
from lsss_dask.engine import cluster

pytestmark = pytest.mark.slow

NOT_INSTALLED = """
import sys, distributed.versions as versions
from importlib.metadata import version
sys.modules["lsss_dask"] = None
versions.version = lambda name: None if name == "lsss-dask" else version(name)
"""
OTHER_VERSION = "import lsss_dask; lsss_dask.__version__ = '0.0.1'"


def test_an_unreachable_scheduler(job, out, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(JobError, match="cannot reach the scheduler"):
            job.submit(out, f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    with pytest.raises(InputError, match="neither a scheduler's address"):
        job.submit(out, out.parent / "no-such-file.json")
    assert not out.exists()


def test_a_worker_without_the_package_or_with_another_version(job, processes, out):
    processes.scheduler()
    for preload, message in [(NOT_INSTALLED, "not have the package"), (OTHER_VERSION, "0.0.1")]:
        worker = processes.worker(preload)
        with pytest.raises(JobError, match=message):
            job.submit(out, processes.address).wait()
        assert message in lsss_dask.status(out).error
        processes.kill(worker)


@pytest.mark.parametrize("job", ["select"], indirect=True)
@pytest.mark.parametrize(
    ("preload", "message"),
    [(NOT_INSTALLED, "lsss.dask"), (OTHER_VERSION, "0.0.1")],
    ids=["without", "other"],
)
def test_such_a_worker_joining_late(job, processes, out, preload, message):
    processes.brake.touch()
    processes.scheduler(), processes.worker()
    submitted = job.submit(out, processes.address)
    processes.until(processes.saved)
    processes.worker(preload)
    with pytest.raises(JobError, match=message):
        submitted.wait()


def test_paths_that_cannot_be_seen_read_or_written(job, processes, out, tmp_path):
    processes.scheduler(), processes.worker()
    here_only = job.store(f"memory://{tmp_path.name}", *job.arrays)
    with pytest.raises(InputError, match="cannot see memory://"):
        job.submit(out, processes.address, here_only).wait()
    with pytest.raises(InputError, match="cannot see the output"):
        job.submit(f"memory://{tmp_path.name}-out", processes.address)
    with pytest.raises(InputError, match="cannot be written"):
        job.submit(processes.scheduler_file / "out", processes.address)

    damaged = shutil.copytree(job.inputs[1], tmp_path / "damaged")
    Path(damaged, "X/c/4/0").write_bytes(b"garbage")
    words = job.words(out, [job.inputs[0], damaged])
    status, _, errors = processes.command(
        "submit", "--scheduler", processes.address, "--wait", *words
    )
    assert (status, "Traceback" in errors) == (2, False)
    assert "corrupt chunk" in errors.splitlines()[-1]
    assert lsss_dask.status(out).state == "failed"


@pytest.mark.parametrize("job", ["select"], indirect=True)
def test_losing_the_scheduler_ends_a_job_that_is_waited_for(job, processes, out):
    processes.brake.touch()
    scheduler, _ = processes.scheduler(), processes.worker()
    waiting = processes.start(
        "-m", "lsss_dask_cli", *job.words(out), "--scheduler", processes.address
    )
    processes.until(processes.saved)
    processes.kill(scheduler)
    assert waiting.wait(100) == 1
    assert "scheduler" in lsss_dask.status(out).error
