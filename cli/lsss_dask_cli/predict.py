"""lsss-dask predict"""

from typing import Any

import click

from lsss_dask_cli import options
from lsss_dask_cli.launch import launch
from lsss_dask_cli.printing import say
from lsss_dask_cli.table_options import table_options


@click.command()
@click.argument("model")
@click.argument("data")
@options.to_option
@click.option(
    "--interval", type=float, metavar="LEVEL", help="For numbers: add bounds at this level, as 0.9."
)
@click.option(
    "--threshold",
    type=float,
    metavar="P",
    help="For two classes: predict the second from this probability up.",
)
@click.option(
    "--reasons", type=int, metavar="N", help="Add the N columns that moved each prediction most."
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier file there.")
@table_options
@options.cluster_options
@options.json_option
def predict(model: str, data: str, **rest: Any) -> None:
    """Write a fitted model's predictions for new data.

    Columns are matched by name. There is a row for each row of DATA, in its order and with its
    identifier columns.

    \b
    Example:
      lsss-dask predict wine.zarr new.csv --to predictions.csv
    """
    launch("predict", model, data, describe=lambda result: say(result.verdict), **rest)
