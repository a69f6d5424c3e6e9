"""Results go to stdout, as words or as JSON; everything else goes to stderr."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence
from textwrap import TextWrapper
from typing import Any

import click

_WIDEST = 100
_TOP_ROWS = 10


def printable(text: str) -> str:
    """Escape unprintable characters, so that names from users' data cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    """Print to stdout, wrapping lines on a terminal. Commands stay whole, to be copied."""
    lines = printable(text).split("\n")
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, _WIDEST)
        wrapper = TextWrapper(width, "", "  ", break_long_words=False, break_on_hyphens=False)
        lines = [
            line if line.lstrip().startswith("lsss-dask ") else wrapper.fill(line) for line in lines
        ]
    click.echo("\n".join(lines))


def notice(text: str) -> None:
    """Print to stderr."""
    click.echo(printable(text), err=True)


def print_json(values: dict[str, Any]) -> None:
    click.echo(json.dumps(values, allow_nan=False))


def print_top(header: Sequence[str], rows: Sequence[Sequence[object]], out: str | None) -> None:
    """Print the first rows of a table about the result in `out`, and how to see the rest."""
    from lsss_dask.report.verdict import shell_path

    whole = len(rows) <= _TOP_ROWS + 2
    print_table(header, rows if whole else rows[:_TOP_ROWS])
    if not whole:
        how = f"lsss-dask report {shell_path(out)} --text" if out else "--json"
        click.echo(printable(f"… and {len(rows) - _TOP_ROWS:,} more; for all of them use {how}"))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, with the first column left-aligned and the others right-aligned."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, name in enumerate(header):
        table.add_column(Text(name), justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(table)


def print_selection(result: Any) -> None:
    from lsss_dask.report.verdict import shell_path

    say(result.verdict)
    if hasattr(result, "ranking"):
        say("")
        header, rows = result.table()
        print_top(header, rows, result.out)
    if result.out:
        say("\nFor charts, and a page to pass on:")
        say(f"lsss-dask report {shell_path(result.out)}")
