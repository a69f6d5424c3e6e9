"""Whatever happens to a job's processes, its result is that of an undisturbed local run."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

import lsss_dask

pytestmark = pytest.mark.slow


def test_the_client_exits_and_then_one_worker_with_one_thread_joins(job, processes, out):
    processes.scheduler()
    file = processes.scheduler_file
    assert processes.command("submit", "--scheduler", file, *job.words(out))[0] == 0
    processes.until(lambda: lsss_dask.status(out).stage == "waiting for workers")
    with pytest.raises(lsss_dask.InputError, match="another job is writing"):
        job.submit(out, processes.address)
    processes.worker()
    processes.until(lambda: lsss_dask.status(out).state != "running")
    job.check(lsss_dask.open_result(out))


def test_one_worker_is_killed_and_then_all_are_replaced(job, processes, out):
    processes.brake.touch()
    processes.scheduler()
    workers = processes.worker(), processes.worker()
    submitted = job.submit(out, processes.address)
    processes.kill(processes.held())
    processes.brake.unlink()
    job.check(submitted.wait())

    processes.brake.touch()
    submitted = job.submit(f"{out}2", processes.address)
    processes.held()
    processes.kill(*workers)
    processes.brake.unlink()
    processes.worker()
    job.check(submitted.wait())


def test_the_scheduler_is_killed_and_the_job_is_submitted_again(job, processes, out):
    processes.brake.touch()
    scheduler, worker = processes.scheduler(), processes.worker()
    job.submit(out, processes.address)
    processes.held()
    processes.kill(scheduler, worker)
    processes.brake.unlink()
    processes.scheduler(), processes.worker()
    processes.until(lambda: lsss_dask.status(out).state == "lost")
    job.check(job.submit(out, processes.address).wait())
    assert len(set(processes.saved())) == len(processes.saved()), "a block was done twice"


def test_ctrl_c_and_a_rerun(job, processes, out):
    processes.brake.touch()
    code = "import brake; from lsss_dask_cli.main import main; main()"
    first = processes.start("-c", code, *job.words(out))
    processes.held()
    first.send_signal(signal.SIGINT)
    processes.until(lambda: lsss_dask.status(out).state == "cancelled")
    processes.brake.unlink()
    assert first.wait(60) == 130
    assert processes.start("-c", code, *job.words(out)).wait(120) == 0
    job.check(lsss_dask.open_result(out))
    assert len(set(processes.saved())) == len(processes.saved()), "a block was done twice"


def test_cancelling_from_another_process_and_resuming_attached(job, processes, out):
    processes.brake.touch()
    processes.scheduler(), processes.worker()
    job.submit(out, processes.address)
    processes.held()
    status, printed, _ = processes.command("cancel", out, "--json")
    assert (status, json.loads(printed)["state"]) == (0, "cancelled")
    processes.brake.unlink()
    with pytest.raises(lsss_dask.InputError, match="incomplete"):
        lsss_dask.open_result(out)
    run = getattr(lsss_dask, job.kind)
    job.check(run(*job.arguments(job.inputs), out=out, client=processes.address))


@pytest.mark.parametrize("job", ["select"], indirect=True)
def test_over_mutual_tls(job, processes, out, tmp_path):
    script = Path(__file__).parents[2] / "deploy" / "make-certs.sh"
    subprocess.run([script, tmp_path / "certs"], check=True, capture_output=True)
    processes.environment["DASK_CONFIG"] = str(tmp_path / "certs" / "dask.yaml")
    processes.scheduler("--protocol", "tls"), processes.worker()
    assert processes.address.startswith("tls://")
    words = ["submit", "--scheduler", processes.address, "--wait", *job.words(out)]
    assert processes.command(*words)[0] == 0
    job.check(lsss_dask.open_result(out))
    with pytest.raises(lsss_dask.InputError, match="needs certificates"):
        job.submit(f"{out}2", processes.address)
