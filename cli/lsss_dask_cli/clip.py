"""lsss-dask clip"""

from typing import Any

import click

from lsss_dask import settings
from lsss_dask_cli import options, target_options
from lsss_dask_cli.launch import launch
from lsss_dask_cli.printing import print_top, say
from lsss_dask_cli.table_options import table_options


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@options.output_options
@click.option(
    "--rule",
    type=click.Choice(settings.CLIP_RULES, case_sensitive=False),
    help="auto removes rows that contradict the other sources, if that helps; paper removes all "
    "that stand out.  [default: auto; paper with --count, --one-by-one or --ignore-labels]",
)
@target_options.task_option
@target_options.metric_option
@click.option(
    "--max-share",
    type=float,
    metavar="SHARE",
    help="The most that any source may lose.  "
    f"[default: as much as is faulty; {settings.PAPER_MAX_SHARE} with rule paper]",
)
@click.option(
    "--count", type=int, metavar="N", help="Remove this many rows, those that stand out most."
)
@click.option(
    "--protect", multiple=True, metavar="SOURCE", help="A source or group that loses no rows."
)
@click.option("--one-by-one", is_flag=True, help="Remove one row per step, as in the paper. Slow.")
@click.option("--ignore-labels", is_flag=True, help="Compare rows whatever their class.")
@click.option(
    "--reference-rows",
    default=settings.DEFAULT_REFERENCE_ROWS,
    show_default=True,
    metavar="N",
    help="Sampled from each class of each source. More find smaller quirks, and take longer.",
)
@options.seed_option
@table_options
@options.cluster_options
@options.json_option
def clip(sources: tuple[str, ...], **rest: Any) -> None:
    """Find faulty sources and rows, and remove them if that helps.

    Give two or more sources, or one with --group. Each is a Zarr group or a table file.

    \b
    Example:
      lsss-dask clip patients.csv --group hospital --label outcome --out clipped.zarr
    """
    launch("clip", list(sources), describe=describe, **rest)


def describe(result: Any) -> None:
    from lsss_dask.clipping.report import table, verdict

    say(f"{result.verdict}\n")
    print_top(*table.of(verdict.renamed(result)), result.out)
    say(f"\nThe result is in {result.out}; `lsss-dask report`, `export` and `gate` read it.")
