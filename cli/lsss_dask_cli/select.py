"""lsss-dask select"""

from collections.abc import Callable
from typing import Any

import click

from lsss_dask import settings
from lsss_dask_cli import options, target_options
from lsss_dask_cli.launch import launch
from lsss_dask_cli.printing import print_selection
from lsss_dask_cli.table_options import table_options

cut_options: Callable[[Any], Any] = options.together(
    click.option("--max-rows", type=int, metavar="N", help="Keep at most this many rows in all."),
    click.option(
        "--balance",
        type=click.Choice(settings.BALANCES, case_sensitive=False),
        help="Reweight classes by the scorer's true positive rates, or to equal totals.",
    ),
)

test_options: Callable[[Any], Any] = options.together(
    click.option(
        "--method",
        type=click.Choice(settings.METHODS, case_sensitive=False),
        default=settings.METHODS[0],
        show_default=True,
        help="Of the set test.",
    ),
    click.option(
        "--epsilon", default=settings.DEFAULT_EPSILON, show_default=True, help="The test's level."
    ),
    click.option(
        "--folds", type=int, metavar="K", help="Score the target by K-fold cross-fitting."
    ),
    click.option(
        "--holdout",
        type=float,
        metavar="SHARE",
        help="Test against this unseen share of the target.",
    ),
)

selection_options: Callable[[Any], Any] = options.together(
    click.option(
        "--rule",
        type=click.Choice(settings.RULES, case_sensitive=False),
        default=settings.DEFAULT_RULE,
        show_default=True,
        help="How to choose rows: auto validates on the target, lsss is the paper's.",
    ),
    test_options,
    target_options.estimator_option,
    cut_options,
)


@click.command()
@target_options.input_options
@options.output_options
@target_options.task_option
@target_options.metric_option
@selection_options
@options.seed_option
@table_options
@options.cluster_options
@options.json_option
def select(target: str | None, sources: tuple[str, ...], **rest: Any) -> None:
    """Test a source and choose which of its rows to train on.

    The target and each source are a Zarr group with arrays X and y, or a table file.

    \b
    Example:
      lsss-dask select --target red.csv --source white.csv --label quality --out wine.zarr
    """
    launch(
        "select", target, target_options.one_or_several(sources), describe=print_selection, **rest
    )
