"""What is done with each column of a table, and the numbers that a batch of its rows becomes."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.features import LARGEST_VALUE
from lsss_dask.data.schema import UNWANTED, Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, canonical
from lsss_dask.names import Names, is_numbered
from lsss_dask.readers.tables.cells import TRUTH, Cells, Kind, NotANumberError, is_number
from lsss_dask.readers.tables.table import Table

_DASHES = ("-", "--", ".")
_USED = ("empty", "numbers", "text")


class Batch(NamedTuple):
    """The rows of a batch that have a label and a group, where those are asked for."""

    cells: Any
    row: Ints  # in the table, from 0
    y: Coded | None
    groups: Coded | None


class Features(NamedTuple):
    X: Floats  # text columns are still to be filled in
    words: dict[str, tuple[list[str | None], Ints]]


@dataclass(frozen=True)
class ColumnRoles:
    owner: str
    cells: Cells
    label: str | None
    group: str | None
    kinds: Mapping[str, Kind]  # of the other columns, unless the user dropped them
    unwanted: tuple[str, ...]
    literal: frozenset[str]
    chosen: bool  # the user named the features, so none is left out

    @classmethod
    def of(cls, table: Table, like: Schema | None = None) -> Self:
        """A kind is that in an earlier job, `like`; or "empty" until `settled` sees a value."""
        names, options = Names(table.names, table.name), table.options
        label, group = (name and names.require(name) for name in (options.label, options.group))
        if label and label == group:
            raise InputError(f"{label!r} cannot be both the label and the group")
        dropped = {label, group, *map(names.find, options.drop)}
        wanted = [names.require(name) for name in options.columns] or table.names
        kinds: dict[str, Kind] = {name: "empty" for name in wanted if name not in dropped}
        for earlier, kind in (_kinds_in(like) if like else {}).items():
            if (name := names.match(earlier)) and name in kinds:
                kinds[name] = kind
        literal = frozenset(filter(None, map(names.find, options.text)))
        unwanted = tuple(n for n in table.names if n not in kinds and n not in (label, group))
        chosen = bool(options.columns)
        return cls(table.name, table.cells, label, group, kinds, unwanted, literal, chosen)

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(name for name, kind in self.kinds.items() if kind in _USED)

    @property
    def left_out(self) -> dict[str, str]:
        unusable = {name: kind for name, kind in self.kinds.items() if kind not in _USED}
        return {**unusable, **dict.fromkeys(self.unwanted, UNWANTED)}

    def labelled(self, cells: Any, start: int) -> Batch:
        y, groups = (name and self._classes(name, cells[name]) for name in (self.label, self.group))
        kept = np.ones(len(cells), bool)
        for coded in (y, groups):
            if coded and None in coded.values:
                kept &= np.array([value is not None for value in coded.values])[coded.places]
        row = np.flatnonzero(kept)
        if len(row) < len(cells):
            cells, y, groups = cells.take(row), y and y.take(row), groups and groups.take(row)
        return Batch(cells, row + start, y or None, groups or None)

    def _classes(self, name: str, column: Any) -> Coded:
        if pa.types.is_nested(column.type):
            raise InputError(f"column {name!r} of {self.owner} has several values in a cell")
        words, places = self.cells.words(column, name in self.literal)
        values = [None if word is None else self._class(name, word) for word in words]
        others = {type(value) for value in values if value not in (None, *_DASHES)}
        if others == {int} and name not in self.literal:  # beside "+", a dash is a class
            values = [None if value in _DASHES else value for value in values]
        return Coded(values, places)

    def _class(self, name: str, word: str) -> Label:
        if "\n" in word:
            raise InputError(f"{self.owner} has a quote that is not closed, at {word[:40]!r}")
        if name == self.group or name in self.literal:
            return canonical(word)
        try:
            number = float(TRUTH.get(word.lower(), word.replace(self.cells.decimal, ".")))
        except ValueError:
            return word
        plain = word.isdecimal() or not math.isfinite(number) or "_" in word
        return canonical(word if plain else number, f"column {name!r} of {self.owner}")

    def settled(self, cells: Any) -> Self:
        """With the kind of each column whose first values are among `cells`."""
        empty = [name for name, kind in self.kinds.items() if kind == "empty"]
        found = {name: self._kind(name, cells[name]) for name in empty}
        if all(kind == "empty" for kind in found.values()):
            return self
        return replace(self, kinds={**self.kinds, **found})

    def _kind(self, name: str, column: Any) -> Kind:
        kind = self.cells.kind(name, column)
        if kind != "nested values" and name in self.literal:
            return "text"
        if kind in _USED or not self.chosen:
            return kind
        if kind == "nested values":
            raise InputError(f"column {name!r} of {self.owner} has several values in a cell")
        return "numbers" if self.cells.are_numbers(column) else "text"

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

    def convert(self, cells: Any, row: Ints) -> Features:
        blank, columns, words = pa.nulls(len(cells), "f8"), [], {}
        for name in self.features:
            if self.kinds[name] == "numbers":
                columns.append(self._numbers(name, cells[name], row))
            else:
                columns.append(blank)
                words[name] = self.cells.words(cells[name], name in self.literal)
        X = np.asarray(pa.record_batch(columns, self.features).to_tensor(null_to_nan=True))
        if max(np.fmax.reduce(X, axis=None), -np.fmin.reduce(X, axis=None)) > LARGEST_VALUE:
            i, j = np.argwhere(abs(X) > LARGEST_VALUE)[0]
            raise InputError(
                f"{self._place(self.features[j], row[i])} has an infinite or too large value; "
                f"mend it, or read it as missing with --missing {cells[self.features[j]][i]}"
            )
        single = all(_fits_float32(cells.schema.field(name).type) for name in self.features)
        return Features(X.astype(np.float32) if single else np.require(X, requirements="W"), words)

    def _numbers(self, name: str, column: Any, row: Ints) -> Any:
        try:
            return self.cells.numbers(column)
        except NotANumberError as error:
            marks = re.fullmatch(r"[-+\d., ]+", error.value)
            fix = (
                "use one decimal mark (--decimal) and no digit groups" if marks else "use --missing"
            )
            raise InputError(
                f"{self._place(name, row[error.row])} has {error.value[:40]!r} where numbers are "
                f"expected; mend it, {fix}, or give the column to --text or --drop"
            ) from None

    def _place(self, name: str, row: int) -> str:
        return f"column {name!r} of {self.owner}, in data row {row + 1:,},"


def _fits_float32(kind: Any) -> bool:
    return kind == pa.float32() or (is_number(kind) and kind.bit_width <= 16)


def _kinds_in(schema: Schema) -> dict[str, Kind]:
    names = enumerate(schema.feature_names or ())
    return {
        name: "text" if position in schema.categories else "numbers" for position, name in names
    }
