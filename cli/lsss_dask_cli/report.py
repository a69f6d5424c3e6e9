"""lsss-dask report"""

from typing import Any

import click

import lsss_dask
from lsss_dask.errors import InputError
from lsss_dask_cli import options
from lsss_dask_cli.printing import print_json, print_table, say


@click.command()
@click.argument("out")
@click.option("--to", metavar="FILE", help="By default beside OUT, with the suffix .html.")
@click.option("--source", metavar="NAME", help="Of a selection from several, show only this one.")
@click.option("--overwrite", is_flag=True, help="Replace a file there that is not a report.")
@click.option(
    "--text", is_flag=True, help="Print the verdict and the whole table of sources instead."
)
@options.json_option
def report(
    out: str, to: str | None, source: str | None, overwrite: bool, text: bool, as_json: bool
) -> None:
    """Write a finished job's verdict and charts as one web page.

    The page is a single file that needs no network, so you can send it to a colleague.

    \b
    Example:
      lsss-dask report wine.zarr --to wine.html
    """
    result = lsss_dask.open_result(out)
    if source is not None:
        result = _one_source(result, source)
    if text:
        if to or as_json:
            raise InputError("--text prints words and writes no file, so leave out --to and --json")
        _print(result)
        return
    location = result.report(to, overwrite=overwrite)
    if as_json:
        print_json({"to": location})
    else:
        say(f"Wrote {location}; open it in a browser.")


def _print(result: Any) -> None:
    say(result.verdict)
    content = result._content()
    for table in filter(None, [content.table, *content.more_tables]):
        say("")
        print_table(table.header, table.rows)


def _one_source(result: Any, name: str) -> Any:
    """The source with this name, or the only one whose path ends in it."""
    from lsss_dask.names import listing

    if not isinstance(result, lsss_dask.Selections):
        raise InputError(f"--source needs a selection from several sources; {result.out} is not")
    found = [each for each in result if each.name == name]
    found = found or [each for each in result if each.name.endswith(f"/{name}")]
    if len(found) != 1:
        names = listing([each.name for each in result])
        raise InputError(f"--source must be one of {names}; got {name!r}")
    return found[0]
