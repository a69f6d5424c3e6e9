"""The parts of a verdict, in the order in which every result gives them."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lsss_dask.data.schema import Schema
from lsss_dask.explain.terms import FEWEST_QUOTED
from lsss_dask.store.migration import without_listed_values

_MOST_TABLE_COLUMNS = 2000


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A result in words. Each string is one line, the same in a terminal, notebook or page."""

    warnings: Sequence[str] = ()  # what would make all the rest untrue, such as a leak
    advice: str  # what to do
    provisos: Sequence[str] = ()  # how to do it, and what to do first
    gain: Sequence[str] = ()  # how much that gains, and how sure it is
    why: Sequence[str] = ()
    steps: Sequence[str] = ()  # what to do next; those made by `Command` are set as code
    test: Sequence[str] = ()  # for those who want the statistics
    notes: Sequence[str] = ()  # what was done to the inputs

    def __post_init__(self) -> None:
        notes = dict.fromkeys(map(without_listed_values, self.notes))
        object.__setattr__(self, "notes", tuple(notes))

    def __str__(self) -> str:
        answer = [*self.warnings, self.advice, *self.provisos, *self.gain]
        parts = answer, self.why, self.steps, [*self.test, *self.notes]
        return "\n\n".join("\n".join(part) for part in parts if part)


class Command(str):
    """A line to copy into a shell or a program."""


def exports_as_matrix(schema: Schema) -> bool:
    """Whether to advise an export to Zarr, because a table file would be unwieldy."""
    return schema.sparse or schema.n_features > _MOST_TABLE_COLUMNS


def shell_path(location: str) -> str:
    """A location as one word of a command; relative if it is under the current folder."""
    inside = location.removeprefix(os.getcwd() + os.sep)
    return shlex.quote(f"./{inside}" if inside.startswith("-") else inside)


def shareable(values: Iterable[object], counts: Iterable[int], what: str) -> list[str]:
    """Classes or groups as text; one that few rows share is given by its number instead."""
    return [
        str(value) if count >= FEWEST_QUOTED else f"small {what} {number}"
        for number, (value, count) in enumerate(zip(values, counts, strict=True), 1)
    ]
