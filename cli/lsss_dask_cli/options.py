"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Combine several click options into one decorator."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

seed_option = click.option("--seed", default=0, show_default=True, help="Of all randomness.")

to_option = click.option(
    "--to",
    required=True,
    metavar="FILE",
    help="A name that ends in .parquet, .csv, .tsv or .zarr, or in / for Parquet parts.",
)

output_options: Callable[[Any], Any] = together(
    click.option("--out", required=True, metavar="PATH", help="The Zarr group to write."),
    click.option("--overwrite", is_flag=True, help="Replace an earlier result there."),
)

cluster_options: Callable[[Any], Any] = together(
    click.option(
        "--workers",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Start this many worker processes here.  [default: threads on every core]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Use this cluster (or scheduler file)."),
)
