"""An input's rows as its user knows them: every column, with its name, as Arrow arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Dataset
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded, classes_of
from lsss_dask.names import numbered
from lsss_dask.readers.subsets import pieces
from lsss_dask.readers.tables.cells import is_text
from lsss_dask.readers.tables.delimited import TextTable
from lsss_dask.readers.tables.roles import Batch, ColumnRoles
from lsss_dask.readers.tables.table import MAX_COLUMNS, Table
from lsss_dask.store.row_writer import Piece

_DENSE_CELLS = 1 << 22
_NARROWEST_FIRST = (pa.null(), pa.int64(), pa.float64(), pa.string())
#: Numbers that would not survive being read as numbers: 007, a telephone's, or very long ones.
_CODE = r"^\s*(0\d+|\+\d{7,}|-?\d{16,})\s*$"
_PROBE_CELLS = 1000


class Survey(NamedTuple):
    types: Mapping[str, Any]  # of the columns, in order; that of the labels is settled later
    label: str | None
    labels: tuple[Label, ...]


class Original(Protocol):
    @property
    def survey(self) -> Survey: ...

    def __iter__(self) -> Iterator[Batch]:
        """The rows that the job saw."""

    def tidy(self, cells: Any, name: str, kind: Any) -> Any:
        """A column of some of those rows, as the Arrow type `kind`."""


@dataclass(frozen=True)
class TableRows:
    table: Table
    y: Any = None  # labels and groups that came apart from the table
    groups: Any = None

    @cached_property
    def columns(self) -> ColumnRoles:
        return ColumnRoles.of(self.table)

    def __iter__(self) -> Iterator[Batch]:
        start = 0
        for cells in self.table.batches():
            batch = self.columns.labelled(cells, start)
            start += len(cells)
            if self.y is not None:
                batch = batch._replace(y=Coded.of(self.y[batch.row], self.table.name))
            if self.groups is not None:
                batch = batch._replace(groups=Coded.of(self.groups[batch.row], self.table.name))
            if len(batch.row):
                yield batch

    @cached_property
    def survey(self) -> Survey:
        """Takes a pass over the table: a column's type must be known before any row is written."""
        columns, labels = self.columns, set[Any]()
        types = dict.fromkeys(self.table.names, pa.null())
        for batch in self:
            columns = columns.settled(batch.cells)
            labels.update(batch.y.values if batch.y else ())
            for name, known in types.items():
                types[name] = self._type(name, batch.cells[name], columns, known)
        padding = columns.kinds.keys() - columns.without_padding().kinds.keys()
        label = columns.label or (None if self.y is None else self.table.options.label or "y")
        return Survey({n: t for n, t in types.items() if n not in padding}, label, tuple(labels))

    def _type(self, name: str, column: Any, columns: ColumnRoles, known: Any) -> Any:
        kind = columns.kinds.get(name)
        if not is_text(column.type):
            return column.type
        if kind == "numbers":  # the job has read them all, so a look at a few will do
            return (
                pa.string() if is_text(known) or _has_codes(column[:_PROBE_CELLS]) else pa.float64()
            )
        if kind == "empty":
            return pa.string() if any(columns.cells.words(column)[0]) else known
        textual = kind == "text" or name in columns.literal or not isinstance(self.table, TextTable)
        if textual or known == pa.string() or not columns.cells.are_numbers(column):
            return pa.string()
        if _has_codes(column):
            return pa.string()
        values = pc.drop_null(columns.cells.numbers(column)).to_numpy()
        whole = (values == np.floor(values)).all() and (abs(values) < 1 << 53).all()
        return max(known, pa.int64() if whole else pa.float64(), key=_NARROWEST_FIRST.index)

    def tidy(self, cells: Any, name: str, kind: Any) -> Any:
        column, reading = cells[name], self.columns.cells
        if not is_text(column.type):
            if reading.missing and name in self.columns.kinds and reading.are_numbers(column):
                column = pc.if_else(pc.is_null(reading.numbers(column)), None, column)
            return as_type(column, kind)
        if self.survey.types[name] == pa.null():
            return pa.nulls(len(column), kind)
        if not is_text(kind):
            return reading.numbers(column).cast(kind)
        column = pc.utf8_trim_whitespace(column)
        missing = pa.array(list(reading.missing_words(name in self.columns.literal)))
        return pc.if_else(pc.is_in(column, missing), None, column)


@dataclass(frozen=True)
class MatrixRows:
    data: Dataset
    label: str

    def __iter__(self) -> Iterator[Batch]:
        step = max(_DENSE_CELLS // self.data.schema.n_features, 1)
        for whole in pieces(self.data):
            for start in range(0, whole.X.shape[0], step):
                piece = whole.take(np.arange(start, min(start + step, whole.X.shape[0])))
                yield Batch(self._cells(piece), piece.more["row"], piece.y, piece.groups)

    @cached_property
    def names(self) -> tuple[str, ...]:
        schema = self.data.schema
        if schema.n_features > MAX_COLUMNS:
            raise InputError(
                f"{self.data.name} has {schema.n_features:,} features, and a table may have "
                f"{MAX_COLUMNS:,} columns; export to a path that ends in .zarr"
            )
        return schema.feature_names or numbered(schema.n_features)

    @cached_property
    def survey(self) -> Survey:
        first = next(iter(self)).cells
        types = dict(zip(first.schema.names, first.schema.types, strict=True))
        if not self.data.schema.labelled:
            return Survey(types, None, ())
        label = self.label + "_" * (self.label in types)
        return Survey(types, label, self.data.schema.label_names or self._labels())

    def _labels(self) -> tuple[Label, ...]:
        found = (classes_of(y, self.data.name) for y in self.data.labels())
        return tuple({label for labels in found for label in labels})

    def tidy(self, cells: Any, name: str, kind: Any) -> Any:
        return as_type(cells[name], kind)

    def _cells(self, piece: Piece) -> Any:
        names = self.names
        by_column = piece.X.toarray("F").T if sp.issparse(piece.X) else piece.X.T.copy()
        columns = [pa.array(values, from_pandas=True) for values in by_column]
        for position, words in self.data.schema.categories.items():
            columns[position] = pa.array(words, pa.string()).take(columns[position].cast("i4"))
        if piece.groups and "group" not in names:
            groups = pa.array(map(str, piece.groups.values)).take(piece.groups.places)
            columns, names = [*columns, groups], (*names, "group")
        return pa.record_batch(columns, names)


def _has_codes(column: Any) -> bool:
    return bool(pc.match_substring_regex(column, _CODE).true_count)


def as_type(column: Any, kind: Any) -> Any:
    if pa.types.is_nested(column.type) and is_text(kind):
        return pa.array([None if v is None else str(v) for v in column.to_pylist()], kind)
    return column.cast(kind, safe=False)
