"""A table's rows as its user knows them: every column, with its name and its values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.cells import is_number, is_text
from lsss_dask.engine.graph import spans
from lsss_dask.export.spelling import converted, has_codes, narrowest
from lsss_dask.export.survey import Batch, Survey
from lsss_dask.export.writing.arrow_parts import is_large
from lsss_dask.labels import Coded
from lsss_dask.names import Names, is_numbered
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.in_memory import MemoryTable
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table

_BATCHES_A_FRAME_BLOCK = 4


@dataclass(frozen=True, eq=False)
class TableBlock:
    """A table, or the part of one that a task reads."""

    table: Table
    columns: ColumnRoles
    numeric: frozenset[str]  # the features that the job read as numbers
    categorical: frozenset[str]  # and as categories
    apart: Rows | None = None  # beside a frame, whatever came with it as arrays

    @classmethod
    def of(cls, table: Table, schema: Schema, apart: Rows | None = None) -> Self:
        columns, names = ColumnRoles.of(table), Names(table.names, table.name)
        own = {j: names.match(name) for j, name in enumerate(schema.feature_names or ())}
        text = {own.pop(j) for j in schema.categories} | set(columns.literal)
        numeric = frozenset(filter(None, own.values())) - text
        return cls(table, columns, numeric, frozenset(filter(None, text)), apart)

    @property
    def label(self) -> str | None:
        came_apart = self.apart is not None and self.apart.y is not None
        return self.columns.label or (self.table.options.label or "y" if came_apart else None)

    def split(self) -> list[Self]:
        table, apart = self.table, self.apart
        if not isinstance(table, MemoryTable) or apart is None:
            return [replace(self, table=part) for part in parts.split(table)]
        return [
            replace(self, table=table.rows(slice(a, b)), apart=apart[a:b])
            for a, b in spans(len(table.frame), _BATCHES_A_FRAME_BLOCK * table.batch_rows)
        ]

    def survey(self) -> Survey:
        """A column's type must be known before any row is written."""
        types = dict.fromkeys(self.table.names, pa.null())
        if isinstance(self.table, ParquetTable):  # whose footers say most of it
            types = dict(zip(types, self.table.schema.types, strict=True))
        unknown = [n for n, kind in types.items() if self._needs_look(n, kind)]
        found = Survey(types | dict.fromkeys(filter(self.numeric.__contains__, unknown), pa.null()))
        for n_read, batch in self._batches(list(dict.fromkeys([*self.columns.keys, *unknown])), 0):
            cells = {name: batch.column(name) for name in unknown}
            kinds = {name: self._type(name, cells[name], found.types[name]) for name in unknown}
            large = frozenset(name for name in unknown if is_large(cells[name]))
            seen = Survey.of(batch, kinds)
            found = found.extended(replace(seen, n_read=(n_read,), large=large))
        return found

    def batches(self, first_row: int) -> Iterator[Batch]:
        """`first_row` is the number in the whole table of this part's first."""
        return (batch for _, batch in self._batches(self.table.names, first_row))

    def is_padding(self, name: str, kind: Any) -> bool:
        """Trailing separators make nameless, empty columns."""
        return is_numbered(name) and kind == pa.null() and self.table.has_header

    def tidy(self, column: Any, name: str, field: Any) -> Any:
        """Some cells as `field` wants them. Features are tidied as the job read them."""
        reading, used = self.columns.cells, name in self.numeric or name in self.categorical
        if not is_text(column.type):
            if reading.missing and used and is_number(column.type):
                column = pc.if_else(pc.is_null(reading.numbers(column)), None, column)
            return converted(column, field.type)
        if not is_text(field.type):
            return reading.numbers(column).cast(field.type)
        if field.metadata:
            return self._spelt_numbers(column)
        if self.table.typed:
            missing = set(reading.missing if used else ())
        else:
            missing = reading.missing_words(name in self.columns.literal) if used else {""}
            column = pc.utf8_trim_whitespace(column) if used else column
        return pc.if_else(pc.is_in(column, pa.array(missing, column.type)), None, column)

    def _spelt_numbers(self, column: Any) -> Any:
        reading = self.columns.cells
        numbers = reading.numbers(column)
        if reading.decimal != "." or reading.mark == "given":
            return numbers.cast(pa.string())
        text = pc.utf8_trim_whitespace(column)
        if not pc.all(pc.string_is_ascii(text)).as_py():
            return numbers.cast(pa.string())
        return pc.if_else(numbers.is_null(), None, text) if numbers.null_count else text

    def _needs_look(self, name: str, kind: Any) -> bool:
        if is_text(kind):
            return name in self.numeric
        return kind in (pa.null(), pa.int64(), pa.uint64()) or bool(pa.types.is_decimal(kind))

    def _type(self, name: str, column: Any, known: Any) -> Any:
        if column.null_count == len(column) and not self.table.typed:
            return pa.null()
        if not is_text(column.type):
            return column.type
        if is_text(known) or name in self.categorical:
            return pa.string()
        if name in self.numeric:  # the job has parsed them all
            return pa.string() if has_codes(column) else pa.float64()
        return pa.string() if self.table.typed else narrowest(column, self.columns.cells)

    def _batches(self, names: Sequence[str], first_row: int) -> Iterator[tuple[int, Batch]]:
        n_read, weight = 0, self.columns.roles.get("weight")
        for cells in parts.batches_of(self.table, names):
            places, y, groups = self.columns.counted(cells)
            weights = None
            if self.apart is not None:
                apart = self.apart[n_read : n_read + len(cells)]
                y, weights = apart.y if y is None else y, apart.weights
                groups = None if apart.groups is None else Coded.of(apart.groups, self.table.name)
            elif weight and len(names) == len(self.table.names):
                numbers = self.columns.cells.numbers(cells[weight])
                weights = numbers.to_numpy(zero_copy_only=False)[places]
            row = places + first_row + n_read
            yield len(cells), Batch(cells, places, row, y, groups, weights)
            n_read += len(cells)


def without_features(rows: Rows) -> Rows:
    """What may have come beside a frame, which holds the features itself."""
    return Rows(np.empty((len(rows), 0)), rows.y, rows.extra)
