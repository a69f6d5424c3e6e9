"""Which columns of a table have a role and which may be features, and which of its rows count."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.arrays import Ints
from lsss_dask.encoding.cells import Cells, is_text
from lsss_dask.encoding.kinds import MAYBE_PERSON, PERSON, is_identifier_name
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, Column, whole_if_so
from lsss_dask.names import Names
from lsss_dask.readers.tables.in_memory import MemoryTable
from lsss_dask.readers.tables.label_cells import LabelCells, present
from lsss_dask.readers.tables.table import Table


def may_identify(name: str) -> bool:
    """Whether the column could name a row or its subject, and so be of use though no feature."""
    return is_identifier_name(name) or bool(PERSON.search(name) or MAYBE_PERSON.search(name))


@dataclass(frozen=True)
class ColumnRoles:
    owner: str
    cells: Cells
    label: str | None
    group: str | None
    roles: Mapping[str, str]  # the columns of the subject, time and weight
    candidates: tuple[str, ...]  # the other columns, unless the user dropped them
    unwanted: tuple[str, ...]
    literal: tuple[str, ...]  # taken as they are written
    chosen: bool  # the user named the features, so none is left out
    typed: bool  # as opposed to a table in which every cell is text
    in_memory: bool  # the user's own frame, with which results must line up
    every_row: bool  # rows count even without a label or a group

    @classmethod
    def of(cls, table: Table, every_row: bool = False) -> Self:
        """Find the roles that the table's options name. With `every_row` it may lack the group."""
        names, options = Names(table.names, table.name), table.options
        label = options.label and names.require(options.label)
        group = options.group and (names.match if every_row else names.require)(options.group)
        roles = {role: own for role, name in options.roles.items() if (own := names.find(name))}
        for role, name in {"group": group, **roles}.items():
            if label and name == label:
                raise InputError(f"{label!r} cannot be both the label and the {role}")
        taken = {label, group, *roles.values()}
        dropped = {*taken, *map(names.find, options.drop)}
        wanted = dict.fromkeys(map(names.require, options.columns)) or table.names
        candidates = tuple(name for name in wanted if name not in dropped)
        used = {*candidates, *taken}
        return cls(
            owner=table.name,
            cells=table.cells,
            label=label,
            group=group,
            roles=roles,
            candidates=candidates,
            unwanted=tuple(name for name in table.names if name not in used),
            literal=tuple(filter(None, map(names.find, options.text))),
            chosen=bool(options.columns),
            typed=table.typed,
            in_memory=isinstance(table, MemoryTable),
            every_row=every_row or isinstance(table, MemoryTable),
        )

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that a row needs a value in."""
        return tuple(name for name in (self.label, self.group) if name)

    def counted(self, cells: Any) -> tuple[Ints, Column | None, Coded | None]:
        """Return the places of the batch's rows that count, and their labels and groups.

        A row counts if it has a value in each of `keys`, or always with `every_row`.
        """
        y = self.reader(self.label).labels(cells[self.label]) if self.label else None
        groups = self.reader(self.group).groups(cells[self.group]) if self.group else None
        masks = [present(column) for column in (y, groups) if column is not None]
        lacking = [mask for mask in masks if mask is not None and not mask.all()]
        if self.every_row or not lacking:
            return np.arange(len(cells)), y, groups
        row = np.flatnonzero(np.logical_and.reduce(lacking))
        y = None if y is None else y.take(row)
        if isinstance(y, np.ndarray) and y.dtype.kind == "f":
            y = whole_if_so(y)
        return row, y, None if groups is None else groups.take(row)

    def reader(self, name: str) -> LabelCells:
        place = f"column {name!r} of {self.owner}"
        return LabelCells(place, self.cells, name in self.literal, self.typed, self.in_memory)

    def series(self, role: str, cells: Any) -> Any:
        """The subject, time or weight of each row of the batch, in pandas."""
        name = self.roles[role]
        column = cells[name]
        if pa.types.is_nested(column.type):
            raise InputError(f"the {role} column of {self.owner} has several values in a cell")
        if role == "subject" and pa.types.is_integer(column.type):
            column = column.cast(pa.string())  # beside a null, pandas would round long ones
        if is_text(column.type):
            literal = role == "subject" and (self.typed or name in self.literal)
            missing = pa.array(list(self.cells.missing_words(literal)))
            column = pc.if_else(pc.is_in(pc.utf8_trim_whitespace(column), missing), None, column)
            if role != "subject" and self.cells.are_numbers(column):
                column = self.cells.numbers(column)
        return column.to_pandas(date_as_object=False)
