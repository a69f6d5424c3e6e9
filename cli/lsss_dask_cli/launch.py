"""Where a command's job runs: here, on a cluster while we wait, or submitted and left there."""

import gc
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import click

import lsss_dask
from lsss_dask.errors import InputError
from lsss_dask_cli.printing import notice, print_json, say

_WORKERS_NEED = (
    "lsss_dask.engine.cluster.compatibility",
    "lsss_dask.selection.select",
    "numba",
    "lightgbm",
)


@dataclass(frozen=True)
class Submission:
    """What `submit` adds to the command that follows it."""

    scheduler: str | None
    wait: bool
    as_json: bool


@contextmanager
def computing(
    workers: int | None = None, scheduler: str | None = None, job: str | None = None
) -> Iterator[Any]:
    """Yield the `client` that --workers and --scheduler ask for, after importing `job`."""
    if workers and scheduler:
        raise InputError("give either --workers or --scheduler, not both")
    if workers:
        from lsss_dask.engine.cluster.preloading import import_for_workers

        import_for_workers(_WORKERS_NEED)
    with _exempt_from_gc():
        from lsss_dask.compiled import on_first_compilation

        if job:
            getattr(lsss_dask, job)
    with on_first_compilation(lambda: notice("Compiling kernels; only the first run does this.")):
        if workers is None:
            yield scheduler
            return
        from lsss_dask.engine.cluster.connection import local_cluster

        with local_cluster(workers) as client:
            notice(f"Dashboard: {client.dashboard_link}")
            yield client


@contextmanager
def _exempt_from_gc() -> Iterator[None]:
    """Exempt the objects made inside from garbage collection.

    What imports make is never garbage, and one sweep of it is a tenth of a small job's time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def launch(
    job: str,
    *inputs: Any,
    describe: Callable[[Any], None],
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Run the library function `job` and print its result, in words by `describe` or as JSON."""
    submission = click.get_current_context().find_object(Submission)
    if submission is None:
        with computing(workers, scheduler, job) as client:
            result = getattr(lsss_dask, job)(*inputs, client=client, progress=True, **settings)
    else:
        as_json, scheduler = as_json or submission.as_json, scheduler or submission.scheduler
        if workers or not scheduler:
            raise InputError("submit needs a cluster that outlives it: give --scheduler")
        submitted = lsss_dask.submit(job, *inputs, client=scheduler, **settings)
        if not submission.wait:
            _print_receipt(submitted, as_json)
            return
        notice("Submitted. Ctrl-C stops waiting and leaves the job running.")
        try:
            result = submitted.wait(progress=True)
        except KeyboardInterrupt:
            _print_receipt(submitted, as_json)
            raise click.exceptions.Exit(130) from None
    if as_json:
        print_json(result.to_dict())
    else:
        describe(result)


def _print_receipt(job: Any, as_json: bool) -> None:
    if as_json:
        print_json({"state": job.status().state, "out": job.out})
    else:
        say(f"The scheduler has the job. Follow it with: lsss-dask status {shlex.quote(job.out)}")
