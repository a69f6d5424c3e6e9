"""lsss-dask gate"""

from typing import Any

import click

import lsss_dask
from lsss_dask_cli import options, target_options
from lsss_dask_cli.launch import computing
from lsss_dask_cli.printing import print_json, print_table, say
from lsss_dask_cli.table_options import table_options


@click.command()
@click.argument("clip_out")
@click.argument("new_data")
@target_options.task_option
@table_options
@options.cluster_options
@options.json_option
def gate(
    clip_out: str,
    new_data: str,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Say whether new data suits the clipped model or the full one.

    CLIP_OUT is a result of clip. NEW_DATA needs no labels; with --group, each group gets an answer.

    \b
    Example:
      lsss-dask gate clipped.zarr new_hospital.csv
    """
    with computing(workers, scheduler) as client:
        answer = lsss_dask.gate(clip_out, new_data, client, progress=True, **reading)
    if isinstance(answer, dict):
        _print_groups(answer, as_json)
    elif as_json:
        print_json(answer.to_dict())
    else:
        say(answer.verdict)


def _print_groups(choices: dict[Any, Any], as_json: bool) -> None:
    if as_json:
        print_json({"groups": {str(group): each.to_dict() for group, each in choices.items()}})
        return
    print_table(
        ["group", "model", "divergence from all", "from clipped"],
        [
            (group, each.model, f"{each.divergence_all:.3f}", f"{each.divergence_clipped:.3f}")
            for group, each in choices.items()
        ],
    )
    for note in next(iter(choices.values())).notes:
        say(note)
