"""lsss-dask recut"""

from typing import Any

import click

from lsss_dask import settings
from lsss_dask_cli import options
from lsss_dask_cli.launch import launch
from lsss_dask_cli.printing import print_selection
from lsss_dask_cli.select import cut_options


@click.command()
@click.argument("result")
@click.option(
    "--rule",
    required=True,
    type=click.Choice([rule for rule in settings.RULES if rule != "auto"], case_sensitive=False),
)
@click.option("--epsilon", type=float, help="The test's level.  [default: the result's]")
@cut_options
@options.output_options
@options.cluster_options
@options.json_option
def recut(result: str, rule: str, **rest: Any) -> None:
    """Cut a stored selection under another rule, without scoring again.

    \b
    Example:
      lsss-dask recut run.zarr --rule half --max-rows 100000 --out smaller.zarr
    """
    launch("recut", result, rule, describe=print_selection, **rest)
