"""The one encoder of a job. It is fitted once, and then a row's features depend on no other row."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, Self, TypeAlias

import msgspec
import numpy as np

from lsss_dask.arrays import Floats, Ints, Matrix
from lsss_dask.data.features import LARGEST_VALUE, is_too_large
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.batch import Batch
from lsss_dask.encoding.columns import OTHER, Blank, Category, Number
from lsss_dask.encoding.dates.columns import Date, Interval
from lsss_dask.encoding.text.columns import Code, Text
from lsss_dask.encoding.words import missing_numbers
from lsss_dask.errors import InputError
from lsss_dask.names import list_of

#: The kinds of column that can be stored.
AnyColumn: TypeAlias = Number | Blank | Category | Date | Interval | Text | Code

_PLAIN_NUMBERS = frozenset(
    {float, int, bool, type(None), np.bool_, np.int32, np.int64, np.float32, np.float64}
)


@dataclass(frozen=True, eq=False)
class Encoder:
    columns: tuple[AnyColumn, ...]  # none if the inputs were matrices without names
    width: int  # features
    sparse: bool = False
    left_out: Mapping[str, str] = field(default_factory=dict)  # the user's other columns, and why
    missing: tuple[str, ...] = ()  # the user's own spellings of a missing value
    #: What is subtracted from a feature, by position, so that float32 can hold the rest.
    offsets: Mapping[int, float] = field(default_factory=dict)
    #: The columns that were the "label", "group", "subject", "time" and "weight" in training.
    roles: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, schema: Schema, missing: Sequence[str] = ()) -> Self:
        """The encoder that gives the numbers and codes which `schema` describes."""

        def column(place: int, name: str) -> AnyColumn:
            if not (words := schema.categories.get(place)):
                return Number(name)
            partial = words[-1] == OTHER
            return Category(name, words[: len(words) - partial], name in schema.verbatim, partial)

        columns = tuple(column(*each) for each in enumerate(schema.feature_names or ()))
        kept = (schema.sparse, schema.left_out, tuple(missing), schema.offsets, schema.roles)
        return cls(columns, schema.n_features, *kept)

    def with_columns(self, columns: Sequence[AnyColumn], order: Sequence[str]) -> Self:
        """Return the encoder with these columns in place of its own, in the `order` of names."""
        place, names = {name: j for j, name in enumerate(order)}, {each.name for each in columns}
        return replace(
            self,
            columns=tuple(sorted(columns, key=lambda column: place[column.name])),
            width=sum(len(column.features) for column in columns),
            left_out={name: why for name, why in self.left_out.items() if name not in names},
        )

    def named(self, names: Sequence[str]) -> Self:
        """Return the encoder with these column names, if it was fitted on nameless matrices."""
        return self if self.columns else replace(self, columns=tuple(map(Number, names)))

    def concealed(self, seen: Sequence[Matrix]) -> Self:
        """The same transform, with a hash for each value that few of the encoded rows share."""
        columns = list(self.columns)
        for place, column, span in self._others:
            columns[place] = column.concealed(np.concatenate([X[:, span] for X in seen]))
        return replace(self, columns=tuple(columns))

    @cached_property
    def schema(self) -> Schema:
        """The schema of the features."""
        return Schema(
            n_features=self.width,
            sparse=self.sparse,
            feature_names=tuple(name for each in self.columns for name in each.features) or None,
            categories={
                span.start + place: words
                for _, column, span in self._others
                for place, words in column.categories.items()
            },
            left_out=self.left_out,
            verbatim=tuple(c.name for c in self.columns if isinstance(c, Category) and c.verbatim),
            offsets=self.offsets,
            derived={
                span.start + place: (column.name, part)
                for _, column, span in self._others
                for place, part in enumerate(column.parts)
            },
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns that it reads. Each place in a column of lists is one, as in `v[3]`."""
        return tuple(dict.fromkeys(column.name for column in self.columns))

    @cached_property
    def wanted(self) -> Schema:
        """What the columns of new data are matched to."""
        names = self.names or None
        width = len(names) if names else self.width
        return Schema(
            width, self.sparse, feature_names=names, left_out=self.left_out, roles=self.roles
        )

    @cached_property
    def owners(self) -> tuple[str, ...]:
        """For each feature, the user's column that it comes from."""
        lists = {list_of(name) for name in self.names if name.endswith("[0]")}
        owners = (list_of(c.name) if list_of(c.name) in lists else c.name for c in self.columns)
        return tuple(o for o, c in zip(owners, self.columns, strict=True) for _ in c.features)

    @cached_property
    def stamp(self) -> int:
        """A value that changes when the transform does."""
        return zlib.crc32(msgspec.msgpack.encode(self, enc_hook=lambda array: array.tobytes()))

    def transform(self, batch: Batch) -> Floats:
        """Rows x features, column by column in memory; float32 if that holds every value."""
        from lsss_dask.encoding.numbers import fits_float32, numbers_of

        if self.missing:
            missing = tuple(dict.fromkeys([*batch.cells.missing, *self.missing]))
            batch = replace(batch, cells=replace(batch.cells, missing=missing))
        names = [name for name in self._numbers if name in batch.columns]
        single = not self.offsets and all(fits_float32(batch.columns[n].type) for n in names)
        X = np.empty((len(batch), self.width), np.float32 if single else np.float64, "F")
        if len(names) < len(self._numbers):
            X.fill(np.nan)
        for name, values in numbers_of(batch, names):
            X[:, self._numbers[name]] = values
        for _, column, span in self._others:
            cells = batch.columns.get(column.name)
            if cells is not None and cells.type.num_fields and not isinstance(column, Blank):
                raise InputError(
                    f"column {column.name!r} of {batch.owner} has several values in a cell"
                )
            X[:, span] = column.absent if cells is None else column.transform(batch)
        if is_too_large(X.T):
            i, j = np.argwhere(abs(X) > LARGEST_VALUE)[0].tolist()
            raise InputError(
                f"{batch.place(self.owners[j], i)} has an infinite or too large value; "
                f"mend it, or read it as missing with --missing={X[i, j]}"
            )
        return self._centre(X)

    def transform_values(self, rows: Sequence[Mapping[str, Any]]) -> Floats | None:
        """Transform a few rows quickly; or return None if a value needs `transform`."""
        if any(isinstance(column, Interval) for _, column, _ in self._others):
            return None
        numbers = [row[name] for row in rows for name in self._numbers]
        if not _PLAIN_NUMBERS.issuperset(map(type, numbers)):
            return None
        values = np.array(numbers, np.float64).reshape(len(rows), len(self._numbers))
        for number in self._missing_numbers:
            values[values == number] = np.nan
        if is_too_large(values):
            return None
        X = np.empty((len(rows), self.width))
        X[:, self._number_places] = values
        for _, column, span in self._others:
            cells = [row[column.name] for row in rows]
            if any(isinstance(cell, list | tuple | dict | np.ndarray) for cell in cells):
                return None
            X[:, span] = column.transform_values(cells, self.missing)
        return self._centre(X)

    def transform_matrix(self, X: Floats) -> Floats:
        """Apply the missing values and offsets to a dense matrix of features, as to a table."""
        if not (self._missing_numbers or self.offsets):
            return X
        X = X.astype(np.float64 if self.offsets else X.dtype)
        places = self._number_places if self.columns else slice(None)
        X[:, places] = np.where(np.isin(X[:, places], self._missing_numbers), np.nan, X[:, places])
        return self._centre(X)

    def _centre(self, X: Floats) -> Floats:
        """Subtract the offsets in place, and return `X`, which is float64 if there are any."""
        if self.offsets:
            X[:, list(self.offsets)] -= list(self.offsets.values())
        return X

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(column.features) for column in self.columns), initial=0))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """The place among the features of each column of numbers."""
        places = zip(self.columns, self._starts, strict=False)
        return {column.name: place for column, place in places if isinstance(column, Number)}

    @cached_property
    def _number_places(self) -> Ints:
        return np.fromiter(self._numbers.values(), np.intp)

    @cached_property
    def _others(self) -> list[tuple[int, AnyColumn, slice]]:
        """The other columns, each with its place among all columns and those of its features."""
        return [
            (place, column, slice(*self._starts[place : place + 2]))
            for place, column in enumerate(self.columns)
            if not isinstance(column, Number)
        ]

    @cached_property
    def _missing_numbers(self) -> list[float]:
        return missing_numbers(self.missing)
