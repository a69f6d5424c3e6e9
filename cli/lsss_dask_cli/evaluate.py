"""lsss-dask evaluate"""

from typing import Any

import click

from lsss_dask import settings
from lsss_dask_cli import options
from lsss_dask_cli.launch import launch
from lsss_dask_cli.printing import say
from lsss_dask_cli.table_options import table_options


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--out", metavar="PATH", help="Store the result here, for `lsss-dask report`.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier result there.")
@click.option(
    "--metric",
    type=click.Choice(settings.METRICS, case_sensitive=False),
    help="What to measure.  [default: the model's own]",
)
@click.option(
    "--interval",
    type=float,
    metavar="LEVEL",
    help="For numbers: check the intervals of this level.  [default: 0.9]",
)
@table_options
@options.cluster_options
@options.json_option
def evaluate(model: str, data: str, **rest: Any) -> None:
    """Check a fitted model against later labels.

    It says whether the stated score still holds, whether probabilities and intervals do, and which
    columns have moved. With --group and --time it does so by site and by period. Those columns, and
    the label, are by default the ones that fit had.

    \b
    Example:
      lsss-dask evaluate wine.zarr later.csv --time day --out audit.zarr
    """
    launch("evaluate", model, data, describe=lambda result: say(result.verdict), **rest)
