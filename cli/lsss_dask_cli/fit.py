"""lsss-dask fit"""

from typing import Any

import click

from lsss_dask import settings
from lsss_dask_cli import options, target_options
from lsss_dask_cli.launch import launch
from lsss_dask_cli.printing import say
from lsss_dask_cli.select import selection_options
from lsss_dask_cli.table_options import table_options


@click.command()
@target_options.input_options
@options.output_options
@target_options.task_option
@target_options.metric_option
@click.option(
    "--sample-rows",
    default=settings.DEFAULT_SAMPLE_ROWS,
    show_default=True,
    metavar="N",
    help="Learn from a random sample of about this many source rows.",
)
@options.seed_option
@table_options
@selection_options
@options.cluster_options
@options.json_option
def fit(target: str | None, sources: tuple[str, ...], **rest: Any) -> None:
    """Fit the best model for the target, with the help of the sources.

    The model's folder also holds the result of select, which --rule and the options after it
    shape. --estimator is what the model is compared with.

    \b
    Example:
      lsss-dask fit --target red.csv --source white.csv --label quality --out wine.zarr
    """
    source = target_options.one_or_several(sources)
    launch("fit", target, source, describe=lambda model: say(model.verdict), **rest)
