"""lsss-dask status, and cancel"""

from dataclasses import asdict
from typing import Any

import click

import lsss_dask
from lsss_dask_cli.options import json_option
from lsss_dask_cli.printing import print_json, say


@click.command()
@click.argument("out")
@json_option
def status(out: str, as_json: bool) -> None:
    """Say whether a job is running, done, failed, cancelled or lost.

    This reads only the job's output, and needs no cluster. Once the job is done, --json has its
    result too.

    \b
    Example:
      lsss-dask status run.zarr
    """
    _print(lsss_dask.status(out), out, as_json)


@click.command()
@click.argument("out")
@json_option
def cancel(out: str, as_json: bool) -> None:
    """Stop a job. Running it again resumes it.

    \b
    Example:
      lsss-dask cancel run.zarr
    """
    _print(lsss_dask.cancel(out), out, as_json)


def _print(status: Any, out: str, as_json: bool) -> None:
    from lsss_dask.engine.progress import describe
    from lsss_dask.submission import state_of

    result = lsss_dask.open_result(state_of(out)) if status.state == "done" else None
    if as_json:
        print_json({**(result.to_dict() if result else {}), **asdict(status)})
    elif result:
        say(f"done\n{result.verdict}")
    elif status.state == "running":
        say(f"running: {describe(status)} ({status.progress:.0%})")
    else:
        say(f"{status.state}: {status.error or 'run the job again to resume it'}")
