"""lsss-dask export"""

import warnings

import click

import lsss_dask
from lsss_dask.errors import InputError
from lsss_dask_cli import options
from lsss_dask_cli.launch import computing
from lsss_dask_cli.printing import print_json, say


@click.command()
@click.argument("out")
@options.to_option
@click.option("--with-target", is_flag=True, help="Put the target's rows first.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier file there.")
@options.cluster_options
@options.json_option
def export(
    out: str,
    to: str,
    with_target: bool,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Write the rows that a finished job kept, ready to train on.

    Each row has its original columns, its row number in its file (from 0), its score and its
    weight. The inputs are read again, so they must be unchanged, and either where the job found
    them or moved together with OUT.

    \b
    Example:
      lsss-dask export wine.zarr --to training.csv --with-target
    """
    result = lsss_dask.open_result(out)
    if not hasattr(result, "export"):
        raise InputError(f"{out} holds a model and no rows; apply it with `lsss-dask predict`")
    with computing(workers, scheduler) as client, warnings.catch_warnings(record=True) as caught:
        how = {"with_target": with_target, "overwrite": overwrite, "client": client}
        n_rows = result.export(to, **how, progress=True)
    names = result.names_in_export(with_target=with_target)
    label, weight, others = names.label, names.weight, names.others
    if is_store := to.rstrip("/").lower().endswith(".zarr"):
        label, weight = label and "y", "weight"
        others = ()
    notes = [str(each.message) for each in caught]
    if as_json:
        roles = {"label": label, "weight": weight, "leave_out": others}
        print_json({"to": to, "n_rows": n_rows, **roles, "notes": notes})
        return
    say("\n".join([f"Wrote {n_rows:,} rows to {to}.", *notes]))
    training = (
        f"Train with {f'{label!r} as the label and ' if label else ''}{weight!r} as the weight"
    )
    say(f"{training}." if is_store else f"{training}, and without {', '.join(map(repr, others))}.")
