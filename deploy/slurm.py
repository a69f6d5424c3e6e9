"""Run a scheduler here, and workers as Slurm jobs while there is work. Needs dask-jobqueue."""

import os
import shlex
import signal
from contextlib import suppress
from typing import Any

import click
import dask
from distributed import Security

# Dask's HTTP servers ask for no certificate and cannot be turned off. Other users of a node can
# reach even its loopback address, so these servers are also left with nothing to serve.
LOOPBACK = "127.0.0.1:0"
NO_ROUTES = "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'"


def secure_options(scheduler_file: str) -> dict[str, Any]:
    """Arguments for SLURMCluster, added to those in the site's own configuration."""
    if not Security().require_encryption:
        raise click.UsageError("no TLS: run make-certs.sh, and set DASK_CONFIG as it says")
    prologue = [*(dask.config.get("jobqueue.slurm.job-script-prologue", None) or []), NO_ROUTES]
    if tls_config := os.environ.get("DASK_CONFIG"):  # some sites pass no environment to jobs
        prologue.append(f"export DASK_CONFIG={shlex.quote(os.path.abspath(tls_config))}")
    return {
        "protocol": "tls://",
        "job_script_prologue": prologue,
        "worker_extra_args": [
            *dask.config.get("jobqueue.slurm.worker-extra-args", []),
            *("--no-dashboard", "--dashboard-address", LOOPBACK),
        ],
        "scheduler_options": {
            **dask.config.get("jobqueue.slurm.scheduler-options", {}),
            "dashboard": False,
            "dashboard_address": LOOPBACK,
            "scheduler_file": scheduler_file,
        },
    }


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--jobs", type=click.IntRange(min=1), default=4, help="Most Slurm jobs at once.")
@click.option("--cores", type=click.IntRange(min=1), default=8, help="Cores of each.")
@click.option("--memory", default="16GiB", help="Memory of each.")
@click.option("--walltime", default="02:00:00", help="Time limit of each.")
@click.option("--queue", help="Slurm partition.")
@click.option("--account", help="Slurm account to charge.")
@click.option("--interface", help="Network interface of scheduler and workers, such as ib0.")
@click.option("--scheduler-file", default="scheduler.json", help="Where to write the address.")
def main(jobs: int, scheduler_file: str, **resources: Any) -> None:
    from dask_jobqueue import SLURMCluster

    options = secure_options(scheduler_file)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the jobs are cancelled
    with (
        suppress(KeyboardInterrupt),
        dask.config.set({"distributed.scheduler.http.routes": []}),
        SLURMCluster(processes=1, job_name="lsss-dask", **resources, **options) as cluster,
    ):
        # A node is slow to get back, so keep an idle one for a minute.
        cluster.adapt(maximum_jobs=jobs, interval="2s", wait_count=30)
        click.echo(f"Ready for: lsss-dask submit --scheduler {shlex.quote(scheduler_file)} ...")
        signal.pause()


if __name__ == "__main__":
    main()
