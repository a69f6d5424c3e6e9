"""A table's rows as its user knows them: every column, with its name and its values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.data.spelling import PLAIN_NUMBER, folded
from lsss_dask.encoding.cells import is_number, is_text
from lsss_dask.encoding.lossless import ReadAs
from lsss_dask.engine.graph import spans
from lsss_dask.export.choosing import Batch
from lsss_dask.export.writing.text import converted
from lsss_dask.labels import Coded
from lsss_dask.names import Names, is_numbered
from lsss_dask.readers.loading.table import OpenTable
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.in_memory import MemoryTable
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table

_BATCHES_A_FRAME_BLOCK = 4


@dataclass(frozen=True, eq=False)
class OriginalTable:
    """A table that was loaded as a job loads it, but with all of its columns."""

    opened: OpenTable
    whole: "TableBlock"

    @classmethod
    def of(
        cls, opened: OpenTable, schema: Schema, how: Reading, alone: bool, apart: Rows | None = None
    ) -> Self:
        """Load the table. Unless it is exported `alone`, long integers may meet others' floats."""
        table, roles = opened.table, opened.roles
        names = Names(table.names, table.name)
        own = {j: names.match(name) for j, name in enumerate(schema.feature_names or ())}
        words = {name: known for j, known in schema.categories.items() if (name := own.pop(j))}
        text = words | dict.fromkeys(roles.literal, ())
        numeric = frozenset(filter(None, own.values())).difference(text)

        def is_open(name: str) -> bool:
            """Return whether only the column's values can tell its type."""
            if not isinstance(table, ParquetTable):
                return True
            kind = table.field(name).type
            is_long = kind in (pa.int64(), pa.uint64()) or pa.types.is_decimal(kind)
            return name in numeric if is_text(kind) else is_long and not alone

        def read_as(name: str) -> ReadAs:
            if name in numeric:
                return "numbers"
            return "text" if name in text or table.typed else "unknown"

        opened = replace(
            replace(opened, roles=replace(roles, unwanted=())).loaded_if_small(how), roles=roles
        )
        exact = {name: read_as(name) for name in table.names if is_open(name)}
        opened = opened.staged_for_workers(table.names, (), how).surveyed((), how, exact)
        return cls(opened, TableBlock(opened.stored, roles, numeric, text, apart))

    @property
    def label(self) -> str | None:
        apart, options = self.whole.apart, self.opened.table.options
        came_apart = apart is not None and apart.y is not None
        return self.opened.roles.label or (options.label or "y" if came_apart else None)

    @property
    def types(self) -> dict[str, Any]:
        """Each column's Arrow type, except the nameless, empty ones from trailing separators."""
        table, found = self.opened.table, dict(self.opened.survey.types)
        if isinstance(table, ParquetTable):
            found = {name: table.field(name).type for name in table.names} | found
        return {
            name: found[name]
            for name in table.names
            if not (is_numbered(name) and found[name] == pa.null() and table.has_header)
        }

    def blocks(self) -> Iterator[tuple["TableBlock", int]]:
        """Yield each block, and how many of its rows the job counted."""
        whole, table, counts = self.whole, self.whole.table, iter(self.opened.survey.counts)
        if isinstance(table, ParquetTable):
            first_row = 0
            for part in parts.split(table):
                assert isinstance(part, ParquetTable)
                n_counted = sum(next(counts) for _ in part.row_groups)
                yield replace(whole, table=part, first_row=first_row), n_counted
                first_row += sum(group.n_rows for group in part.row_groups)
        elif isinstance(table, MemoryTable) and whole.apart is not None:
            for a, b in spans(len(table.frame), _BATCHES_A_FRAME_BLOCK * table.batch_rows):
                part = table.rows(slice(a, b))
                yield replace(whole, table=part, apart=whole.apart[a:b], first_row=a), b - a
        else:
            yield whole, sum(counts)


@dataclass(frozen=True, eq=False)
class TableBlock:
    """The part of a table that a task reads."""

    table: Table
    columns: ColumnRoles
    numeric: frozenset[str]  # the features that the job read as numbers
    categorical: Mapping[str, Sequence[str]]  # and as categories, with its spelling of them
    apart: Rows | None  # beside a frame, whatever came with it as arrays
    first_row: int = 0  # in the whole table

    def batches(self) -> Iterator[Batch]:
        n_read, weight = 0, self.columns.roles.get("weight")
        for cells in self.table.read(self.table.names):
            places, y, groups = self.columns.counted(cells)
            weights = None
            if self.apart is not None:
                apart = self.apart[n_read : n_read + len(cells)]
                y, weights = apart.y if y is None else y, apart.weights
                groups = None if apart.groups is None else Coded.of(apart.groups, self.table.name)
            elif weight:
                numbers = self.columns.cells.numbers(cells[weight].take(places))
                weights = numbers.to_numpy(zero_copy_only=False)
            yield Batch(cells, places, places + self.first_row + n_read, y, groups, weights)
            n_read += len(cells)

    def tidy(self, column: Any, name: str, field: Any) -> Any:
        """Convert cells to `field`'s type. Features are tidied as the job read them."""
        reading, used = self.columns.cells, name in self.numeric or name in self.categorical
        if not is_text(column.type):
            if reading.missing and used and is_number(column.type):
                column = pc.if_else(pc.is_null(reading.numbers(column)), None, column)
            return converted(column, field.type)
        if not is_text(field.type):
            return reading.numbers(column).cast(field.type)
        if field.metadata:
            return self._spelt_numbers(column)
        if self.columns.typed:
            missing = set(reading.missing if used else ())
        else:
            missing = reading.missing_words(name in self.columns.literal) if used else {""}
            column = pc.utf8_trim_whitespace(column) if used else column
        column = pc.if_else(pc.is_in(column, pa.array(missing, column.type)), None, column)
        return _respelt(column, words) if (words := self.categorical.get(name)) else column

    def _spelt_numbers(self, column: Any) -> Any:
        """Return numbers as text: plain ones as they were spelt, and $1,200 or 12% spelt anew."""
        reading = self.columns.cells
        numbers = reading.numbers(column)
        if reading.decimal != ".":
            return numbers.cast(pa.string())
        text = pc.if_else(numbers.is_null(), None, pc.utf8_trim_whitespace(column))
        is_plain = pc.match_substring_regex(text, f"^{PLAIN_NUMBER}$")
        return pc.if_else(is_plain, text, numbers.cast(text.type)) if is_plain.false_count else text


def _respelt(column: Any, words: Sequence[str]) -> Any:
    """Give the job's one spelling to the values that it took as one, such as Male and MALE."""
    coded, known = column.dictionary_encode(), set(words)
    found = coded.dictionary.to_pylist()
    if known.issuperset(found):
        return column
    by_key = {folded(word): word for word in words}
    spelt = [each if each in known else by_key.get(folded(each), each) for each in found]
    return pa.array(spelt, column.type).take(coded.indices)
