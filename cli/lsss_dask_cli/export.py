"""lsss-dask export"""

import click

import lsss_dask
from lsss_dask_cli import options
from lsss_dask_cli.printing import print_json, say


@click.command()
@click.argument("out")
@click.option(
    "--to", required=True, metavar="FILE", help="A name that ends in .parquet, .csv, .tsv or .zarr."
)
@click.option("--with-target", is_flag=True, help="Put the target's rows first, with weight 1.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier file there.")
@options.json_option
def export(out: str, to: str, with_target: bool, overwrite: bool, as_json: bool) -> None:
    """Write the rows that a finished job kept, ready to train on.

    Each row has its original columns, its row number in its file (from 0), its score and its
    weight. The inputs are read again, so they must still be where the job found them.

    \b
    Example:
      lsss-dask export wine.zarr --to training.csv --with-target
    """
    n_rows = lsss_dask.open_result(out).export(to, with_target=with_target, overwrite=overwrite)
    if as_json:
        print_json({"to": to, "n_rows": n_rows})
    else:
        say(f"Wrote {n_rows:,} rows to {to}.")
