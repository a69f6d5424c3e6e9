"""lsss-dask compare"""

from typing import Any

import click

from lsss_dask import settings as defaults
from lsss_dask.settings import DEFAULT_EPSILON
from lsss_dask_cli import options, target_options
from lsss_dask_cli.launch import launch
from lsss_dask_cli.printing import print_table, say
from lsss_dask_cli.table_options import table_options


@click.command()
@target_options.input_options
@click.option(
    "--methods",
    metavar="A,B",
    default=",".join(defaults.COMPARED),
    help=f"Compare only some of {', '.join(defaults.COMPARED)}.",
)
@click.option(
    "--repeats", default=defaults.DEFAULT_REPEATS, show_default=True, help="Holdouts of the target."
)
@click.option(
    "--train-size",
    default=defaults.DEFAULT_TRAIN_SIZE,
    show_default=True,
    help="The share of the target, or the number of its rows, to train on.",
)
@click.option(
    "--source-rows",
    default=defaults.DEFAULT_SOURCE_ROWS,
    show_default=True,
    help="Sample a larger source down to about this size.",
)
@click.option("--epsilon", default=DEFAULT_EPSILON, show_default=True, help="The set test's level.")
@target_options.estimator_option
@target_options.task_option
@target_options.metric_option
@options.seed_option
@table_options
@options.cluster_options
@options.json_option
def compare(
    target: str | None, sources: tuple[str, ...], methods: str, train_size: float, **rest: Any
) -> None:
    """Measure which way of using a source helps the target most.

    Each method is trained on part of the target, and tested on the rest.

    \b
    Example:
      lsss-dask compare --target red.csv --source white.csv --label quality --train-size 100
    """
    launch(
        "compare",
        target,
        list(sources),
        describe=_describe,
        methods=methods.lower().replace(",", " ").split(),
        train_size=int(train_size) if train_size.is_integer() else train_size,
        **rest,
    )


def _describe(result: Any) -> None:
    print_table(*result.table())
    say(f"\n{result.verdict}")
