"""The options that say how to read input files. Their names are the fields of `ReadOptions`."""

from collections.abc import Callable
from typing import Any

import click

from lsss_dask_cli.options import together


def _split(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    import csv  # so that a name with a comma in it can be quoted

    return [name for names in csv.reader(given) for name in names if name.strip()]


def _character(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    return {"tab": "\t", r"\t": "\t", "space": " "}.get(given or "", given)


def _encodings(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    parts = (each.rpartition("=") for each in given)
    return {path or "*": encoding for path, _, encoding in parts}


def _columns(name: str, help: str) -> Callable[[Any], Any]:
    return click.option(name, metavar="A,B", multiple=True, callback=_split, help=help)


table_options: Callable[[Any], Any] = together(
    click.option(
        "--label",
        metavar="COLUMN",
        help="The column to predict: its name, or its position (1 is the first, -1 the last).",
    ),
    click.option("--group", metavar="COLUMN", help="The column that names each row's source."),
    click.option(
        "--subject",
        metavar="COLUMN",
        help="The column that says which rows are of one patient, customer or the like.  "
        "[default: an identifier whose values repeat]",
    ),
    click.option("--time", metavar="COLUMN", help="Validate forward in this column's time."),
    click.option("--weight", metavar="COLUMN", help="The column of your own row weights."),
    _columns("--columns", "Use only these columns as features."),
    _columns("--drop", "Do not use these columns as features."),
    _columns("--text", "Read these columns as categories, exactly as they are written."),
    click.option(
        "--missing",
        metavar="VALUE",
        multiple=True,
        help="Also read this as a missing value, beside empty cells, NA and ?.",
    ),
    click.option(
        "--separator",
        metavar="CHARACTER",
        callback=_character,
        help="What separates cells, such as ';', tab or space.  [default: detected]",
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: detected]"
    ),
    click.option(
        "--header-line",
        type=click.IntRange(min=0),
        metavar="N",
        help="The line with the column names, or 0 for none.  [default: detected]",
    ),
    click.option(
        "--encoding",
        metavar="[FILE=]NAME",
        multiple=True,
        callback=_encodings,
        help="Of text files, or of one: theirs.csv=cp1252.  [default: utf-8]",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet to read in a workbook."),
    click.option(
        "--allow-empty-chunks",
        is_flag=True,
        help="Read rows for which a Zarr store has no chunk as its fill value.",
    ),
)
