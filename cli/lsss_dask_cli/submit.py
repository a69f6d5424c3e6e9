"""lsss-dask submit"""

import click

from lsss_dask_cli import options
from lsss_dask_cli.clip import clip
from lsss_dask_cli.evaluate import evaluate
from lsss_dask_cli.fit import fit
from lsss_dask_cli.launch import Submission
from lsss_dask_cli.predict import predict
from lsss_dask_cli.select import select


@click.group(commands=[fit, predict, evaluate, select, clip])
@click.option(
    "--scheduler",
    "--scheduler-file",
    metavar="ADDRESS",
    help="The scheduler's address, or its scheduler file. TLS comes from Dask's configuration.",
)
@click.option("--wait", is_flag=True, help="Follow the job to its end, and print its result.")
@options.json_option
@click.pass_context
def submit(ctx: click.Context, scheduler: str | None, wait: bool, as_json: bool) -> None:
    """Hand a job to a cluster, where it outlives this command.

    The scheduler and every worker must see the inputs and the output at the same paths or URLs.

    \b
    Example:
      lsss-dask submit --scheduler tls://head:8786 select \\
        --target s3://data/ours.zarr --source s3://data/theirs.zarr --out s3://data/run.zarr
    """
    ctx.obj = Submission(scheduler, wait, as_json)
