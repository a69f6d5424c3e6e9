"""lsss-dask ingest"""

from dataclasses import asdict
from typing import Any

import click

import lsss_dask
from lsss_dask_cli import options
from lsss_dask_cli.printing import print_json, say
from lsss_dask_cli.table_options import table_options


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@options.output_options
@table_options
@options.json_option
def ingest(paths: tuple[str, ...], as_json: bool, **rest: Any) -> None:
    """Store table files as one Zarr group, for large data that you use more than once.

    With several files and no --group, each file becomes a group.

    \b
    Example:
      lsss-dask ingest weather.csv.zip --label RainTomorrow --group Location --out weather.zarr
    """
    stored = lsss_dask.ingest(list(paths), **rest)
    if as_json:
        print_json(asdict(stored))
        return
    counts = {"rows": stored.n_rows, "features": stored.n_features}
    counts |= {"classes": len(stored.classes), "groups": len(stored.groups)}
    say(
        f"Stored in {stored.out}: "
        + ", ".join(f"{n:,} {of}" for of, n in counts.items() if n)
        + "."
    )
    for note in stored.notes:
        say(note)
