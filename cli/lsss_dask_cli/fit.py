"""lsss-dask fit"""

from typing import Any

import click

from lsss_dask import settings
from lsss_dask_cli import options, target_options
from lsss_dask_cli.launch import launch
from lsss_dask_cli.printing import say
from lsss_dask_cli.select import test_options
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
@target_options.estimator_option
@test_options
@click.option("--rule", hidden=True)  # these three are refused, with the advice to run select
@click.option("--max-rows", hidden=True)
@click.option("--balance", hidden=True)
@options.cluster_options
@options.json_option
def fit(target: str | None, sources: tuple[str, ...], **rest: Any) -> None:
    """Fit the best model for the target, with the help of the sources.

    With --group and no target, it fits a model of every site and one of a new site. A --source may
    be an earlier model, which then stands for its own sources.

    --estimator is what the model is compared with. --method and the three options after it shape
    each source's set test. To choose rows for a model of your own, run select.

    \b
    Examples:
      lsss-dask fit --target red.csv --source white.csv --label quality --out wine.zarr
      lsss-dask fit --source all.csv --group site --label outcome --out all.zarr
      lsss-dask fit --target ours.csv --source all.zarr --out ours.zarr
    """
    source = target_options.one_or_several(sources)
    launch("fit", target, source, describe=lambda model: say(model.verdict), **rest)
