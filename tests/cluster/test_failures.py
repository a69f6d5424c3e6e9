"""What cannot work ends in a clear failure, never a hang or a wrong result."""

import shutil
import socket
from functools import partial
from pathlib import Path

import pytest

import lsss_dask
from lsss_dask import InputError, JobError
from lsss_dask.engine.cluster import connection

pytestmark = pytest.mark.slow

NOT_INSTALLED = """
import sys, distributed.versions as versions
from importlib.metadata import version
sys.modules["lsss_dask"] = None
versions.version = lambda name: None if name == "lsss-dask" else version(name)
"""
OTHER_VERSION = "import lsss_dask; lsss_dask.__version__ = '0.0.1'"
OTHER_CODE = "import lsss_dask.engine.code as code; code.DIGEST = 'edited'"
KILLED = """
import os, signal
from lsss_dask.store import checkpoints
checkpoints.save = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
"""
HANGS_UP = """
from lsss_dask.engine.cluster import watcher
def hang_up(scheduler):
    for connection, operation in list(scheduler._comms.items()):
        if operation == "run_function":
            connection.abort()
watcher.SchedulerView = hang_up
"""
ONE_JOB = pytest.mark.parametrize("job", ["select"], indirect=True)  # where its kind plays no part


def test_an_unreachable_scheduler(job, out, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(JobError, match="cannot reach the scheduler"):
            job.submit(out, f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    with pytest.raises(InputError, match="neither a scheduler's address"):
        job.submit(out, out.parent / "no-such-file.json")
    assert not out.exists()


@ONE_JOB
def test_a_worker_without_the_package_or_with_another_version(job, processes, out):
    processes.scheduler()
    for preload, message in [(NOT_INSTALLED, "not have the package"), (OTHER_VERSION, "0.0.1")]:
        worker = processes.worker(preload)
        with pytest.raises(JobError, match=message):
            job.submit(out, processes.address).wait()
        assert message in lsss_dask.status(out).error
        processes.kill(worker)


@ONE_JOB
@pytest.mark.parametrize(
    ("preload", "message"),
    [(NOT_INSTALLED, "lsss.dask"), (OTHER_VERSION, "0.0.1"), (OTHER_CODE, "different code")],
    ids=["without", "other", "edited"],
)
def test_such_a_worker_joining_late(job, processes, out, preload, message):
    processes.brake.touch()
    processes.scheduler(), processes.worker()
    submitted = job.submit(out, processes.address)
    processes.until(processes.saved)
    processes.worker(preload)
    with pytest.raises(JobError, match=message):
        submitted.wait()


@ONE_JOB
def test_a_scheduler_with_other_code(job, processes, out):
    processes.scheduler("--preload", OTHER_CODE)
    with pytest.raises(JobError, match="the scheduler runs different code"):
        job.submit(out, processes.address)
    assert not out.exists()


@ONE_JOB
def test_workers_that_die_in_a_task(job, processes, out):
    allow_none = "def dask_setup(scheduler):\n    scheduler.allowed_failures = 0"
    processes.scheduler("--preload", allow_none)
    for run in (
        lambda: job.submit(out, processes.address).wait(),
        lambda: lsss_dask.select(*job.inputs, out=out, client=processes.address),
    ):
        processes.worker(KILLED, "--memory-limit", "3GiB")
        with pytest.raises(JobError, match=r"died .* lack of memory .*3.00 GiB for 1 thread"):
            run()
        assert "fewer threads" in lsss_dask.status(out).error


@ONE_JOB
def test_workers_that_are_too_small_to_start(job, processes, out):
    impatient = "from lsss_dask.engine.cluster import watcher; watcher._STALL_SECONDS = 0.1"
    processes.scheduler("--preload", impatient), processes.worker("", "--memory-limit", "20MiB")
    with pytest.raises(JobError, match=r"paused for lack of memory .*20.00 MiB"):
        job.submit(out, processes.address).wait()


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


@ONE_JOB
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


@ONE_JOB
@pytest.mark.parametrize("submitted", [True, False])
def test_losing_the_scheduler_in_the_middle_of_a_call(job, processes, out, submitted):
    """The client still says that it is running, as it does just after a scheduler has died."""
    processes.scheduler("--preload", HANGS_UP)
    start = partial(lsss_dask.submit, "select") if submitted else lsss_dask.select
    with pytest.raises(JobError, match="lost the connection to the scheduler"):
        start(*job.inputs, out=out, client=processes.address)
    assert "scheduler" in lsss_dask.status(out).error
