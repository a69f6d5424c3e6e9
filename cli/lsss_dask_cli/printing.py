"""Results go to stdout, as words or as JSON; everything else goes to stderr."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click


def printable(text: str) -> str:
    """Names come from users' data, and must not be able to steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    click.echo(printable(text))


def notice(text: str) -> None:
    click.echo(printable(text), err=True)


def print_json(values: dict[str, Any]) -> None:
    click.echo(json.dumps(values, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column is text, and the others are right-aligned."""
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
