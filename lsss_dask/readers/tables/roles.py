"""What is done with each column of a table, and which of its rows count."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.arrays import Ints
from lsss_dask.data.schema import GROUP, LABEL, UNWANTED, Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, Column, whole_if_so
from lsss_dask.names import Names, is_numbered
from lsss_dask.readers.tables.cells import Cells, is_number, is_text
from lsss_dask.readers.tables.frame_table import FrameTable
from lsss_dask.readers.tables.kinds import Kind, kinds_of
from lsss_dask.readers.tables.label_cells import LabelCells, present
from lsss_dask.readers.tables.table import Table

_USED: tuple[Kind, ...] = ("empty", "numbers", "text")


@dataclass(frozen=True)
class ColumnRoles:
    owner: str
    cells: Cells
    label: str | None
    group: str | None
    roles: Mapping[str, str]  # the columns of the subject, time and weight
    kinds: Mapping[str, Kind]  # of the other columns, unless the user dropped them
    unwanted: tuple[str, ...]
    literal: tuple[str, ...]  # taken as they are written
    chosen: bool  # the user named the features, so none is left out
    typed: bool  # as opposed to a table in which every cell is text
    in_memory: bool  # no row is left out, so that results line up with the user's frame
    widths: Mapping[str, int] = field(default_factory=dict)  # of the lists of numbers
    digits: tuple[str, ...] = ()  # look like numbers, though their writer stored them as text
    skipped: tuple[str, ...] = ()  # could be features, but the job has no use for them

    @classmethod
    def of(cls, table: Table) -> Self:
        """Each kind is "empty" until `settled` sees a value."""
        names, options = Names(table.names, table.name), table.options
        label, group = (name and names.require(name) for name in (options.label, options.group))
        roles = {role: own for role, name in options.roles.items() if (own := names.find(name))}
        for role, name in {"group": group, **roles}.items():
            if label and name == label:
                raise InputError(f"{label!r} cannot be both the label and the {role}")
        taken = {label, group, *roles.values()}
        dropped = {*taken, *map(names.find, options.drop)}
        wanted = [names.require(name) for name in options.columns] or table.names
        kinds: dict[str, Kind] = {name: "empty" for name in wanted if name not in dropped}
        return cls(
            owner=table.name,
            cells=table.cells,
            label=label,
            group=group,
            roles=roles,
            kinds=kinds,
            unwanted=tuple(name for name in table.names if name not in kinds and name not in taken),
            literal=tuple(filter(None, map(names.find, options.text))),
            chosen=bool(options.columns),
            typed=table.typed,
            in_memory=isinstance(table, FrameTable),
        )

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The columns that features come from."""
        return tuple(self.of_kind(*_USED))

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that a row needs a value in."""
        return tuple(name for name in (self.label, self.group) if name)

    def of_kind(self, *kinds: Kind) -> list[str]:
        skipped = set(self.skipped)
        return [name for name, kind in self.kinds.items() if kind in kinds and name not in skipped]

    def schema(self, words: Mapping[str, tuple[str, ...]]) -> Schema:
        """`words` has the values of each text column, if they are known yet."""
        names, categories = list[str](), {}
        for name in self.features:
            if self.kinds[name] != "numbers":
                categories[len(names)] = words.get(name, ())
            width = self.widths.get(name)
            names += [f"{name}[{i}]" for i in range(width)] if width else [name]
        called = {self.label: LABEL, self.group: GROUP}
        # Workers meet a large typed file's groups one by one, so their case must always count.
        exact = (*self.literal, self.group) if self.group and self.typed else self.literal
        return Schema(
            n_features=len(names),
            labelled=self.label is not None,
            grouped=self.group is not None,
            feature_names=tuple(names),
            categories=categories,
            left_out={
                **{name: kind for name, kind in self.kinds.items() if kind not in _USED},
                **dict.fromkeys(self.unwanted, UNWANTED),
                **{name: f"the {role}" for role, name in self.roles.items()},
            },
            roles=self.roles,
            verbatim=tuple(called.get(name, name) for name in exact),
        )

    def counted(self, cells: Any) -> tuple[Ints, Column | None, Coded | None]:
        """Where in the batch the rows are that have a label and a group, and those two."""
        y = self._reader(self.label).labels(cells[self.label]) if self.label else None
        groups = self._reader(self.group).groups(cells[self.group]) if self.group else None
        masks = [present(column) for column in (y, groups) if column is not None]
        lacking = [mask for mask in masks if mask is not None and not mask.all()]
        if self.in_memory or not lacking:
            return np.arange(len(cells)), y, groups
        row = np.flatnonzero(np.logical_and.reduce(lacking))
        y = None if y is None else y.take(row)
        if isinstance(y, np.ndarray) and y.dtype.kind == "f":
            y = whole_if_so(y)
        return row, y, None if groups is None else groups.take(row)

    def _reader(self, name: str) -> LabelCells:
        place = f"column {name!r} of {self.owner}"
        return LabelCells(place, self.cells, name in self.literal, self.typed, self.in_memory)

    def with_kinds(self, kinds: Mapping[str, Kind], literal: bool = False) -> Self:
        """With these kinds for the columns that it has of those names, loosely matched."""
        names = Names(list(self.kinds), self.owner)
        own = {found: kind for name, kind in kinds.items() if (found := names.match(name))}
        more = dict.fromkeys([*self.literal, *(own if literal else ())])
        return replace(self, kinds={**self.kinds, **own}, literal=tuple(more))

    def settled(self, cells: Any) -> Self:
        """With the kind of each column whose first values are among `cells`."""
        held = set(cells.schema.names)
        empty = [name for name in self.of_kind("empty") if name in held]
        widths = {name: width for name in empty if (width := _embedding_width(cells[name]))}
        judged = kinds_of(self.cells, {name: cells[name] for name in empty})
        found = {n: "numbers" if n in widths else self._kind(n, cells[n], judged[n]) for n in empty}
        if all(kind == "empty" for kind in found.values()):
            return self
        digits = (
            n for n in empty if found[n] == "numbers" and self.typed and is_text(cells[n].type)
        )
        later = replace(self, kinds={**self.kinds, **found}, widths=widths, digits=tuple(digits))
        return self.followed_by(later)

    def followed_by(self, later: Self) -> Self:
        """With the kinds that later rows settle and these do not."""
        found = {name: later.kinds[name] for name in self.of_kind("empty")}
        widths = {name: width for name, width in later.widths.items() if name in found}
        return replace(
            self,
            kinds={**self.kinds, **found},
            widths={**self.widths, **widths},
            digits=(*self.digits, *(name for name in later.digits if name in found)),
        )

    def _kind(self, name: str, column: Any, kind: Kind) -> Kind:
        if kind != "nested values" and name in self.literal:
            return "text"
        if kind in _USED or not self.chosen:
            return kind
        if kind == "nested values":
            raise InputError(f"column {name!r} of {self.owner} has several values in a cell")
        return "numbers" if self.cells.are_numbers(column) else "text"

    def only(self, features: Collection[str]) -> Self:
        """With no column to encode but those that these features come from."""
        wanted = {name.rpartition("[")[0] for name in features} | {*features}
        return replace(self, skipped=tuple(name for name in self.features if name not in wanted))

    def without_padding(self) -> Self:
        """Without the nameless, empty columns that trailing separators make."""
        if all(map(is_numbered, self.kinds)):
            return self
        kinds = {n: kind for n, kind in self.kinds.items() if kind != "empty" or not is_numbered(n)}
        return replace(self, kinds=kinds)

    def with_features(self) -> Self:
        if not self.features:
            found = "".join(f"; {name!r} holds {kind}" for name, kind in self.kinds.items())
            raise InputError(f"{self.owner} has no column to use as a feature{found}")
        return self


def _embedding_width(column: Any) -> int:
    """The length of a column's lists, if they hold numbers and are all as long; or else 0."""
    tests = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    if not any(test(column.type) for test in tests) or not is_number(column.type.value_type):
        return 0
    lengths = pc.min_max(pc.list_value_length(column)).as_py()
    return int(lengths["min"] or 0) if lengths["min"] == lengths["max"] else 0
