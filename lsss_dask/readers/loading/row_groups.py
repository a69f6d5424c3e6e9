"""Parquet as a data set: workers read the row groups and columns that they need."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Ints
from lsss_dask.data.dataset import Dataset, keys_only
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.data.times import time_forms
from lsss_dask.errors import InputError
from lsss_dask.readers.loading import footers
from lsss_dask.readers.loading.sampling import spread_out
from lsss_dask.readers.loading.survey import Survey, Surveyor
from lsss_dask.readers.loading.workers import Workers
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.store import files

_MOST_CHUNK_ROWS = 1 << 23
_FEWEST_TASKS = 16
_MOST_SEARCHED = 16  # parts, of a million rows or so, in which categories are looked for


class BatchReader(Protocol):
    """Makes rows of a table's batches, as `RowReader` does."""

    @property
    def roles(self) -> ColumnRoles: ...
    @property
    def needs(self) -> Sequence[str]: ...
    @property
    def coded(self) -> Collection[str]: ...
    @property
    def stamp(self) -> str: ...
    def __call__(self, cells: Any, first_row: int) -> Rows: ...


class Span(NamedTuple):
    """Where a row group is."""

    start: int  # among the rows that count
    stop: int
    first_row: int  # among all of the table's


@dataclass(frozen=True, kw_only=True, eq=False)
class ParquetDataset(Dataset):
    table: ParquetTable
    spans: tuple[Span, ...]  # one for each of the table's row groups
    reader: BatchReader

    @classmethod
    def of(
        cls,
        table: ParquetTable,
        location: str,
        counts: Sequence[int],
        reader: BatchReader,
        row_bytes: int,
    ) -> Self:
        """Build it from the `counts` of usable rows in each row group. The caller adds a schema."""
        stops = np.cumsum([0, *counts]).tolist()
        firsts = np.cumsum([0, *(group.n_rows for group in table.row_groups)]).tolist()
        return cls(
            name=table.name,
            n_rows=stops[-1],
            schema=Schema(0),
            chunk_rows=_chunk_rows(counts, files.is_local(location)),
            row_bytes=row_bytes,
            location=location,
            table=table,
            spans=tuple(map(Span, stops, stops[1:], firsts)),
            reader=reader,
        )

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        for cells, first_row, at, wanted in self._batches(start, stop, self.reader.needs):
            rows = replace(self.reader(cells, first_row), start=at)
            yield rows if wanted == slice(0, len(rows)) else rows[wanted]

    def part(self, start: int, stop: int) -> Self:
        first = bisect_right(self.spans, start, key=lambda span: span.stop)
        last = bisect_left(self.spans, stop, key=lambda span: span.start)
        table = self.table.only(self.table.row_groups[first:last])
        return replace(self, table=table, spans=self.spans[first:last])

    def stamp(self, start: int, stop: int) -> str:
        part = self.part(start, stop)
        stored = dict.fromkeys(group.file.location for group in part.table.row_groups)
        read_as = (part.spans, self.table.options, self.reader.roles, self.reader.stamp)
        return hashlib.sha256(ascii([*map(files.stamp, stored), read_as]).encode()).hexdigest()

    def read_keys(self, start: int, stop: int) -> Iterator[Rows]:
        roles = self.reader.roles
        for cells, _, at, wanted in self._batches(start, stop, roles.keys):
            yield keys_only(*roles.counted(cells)[1:], at)[wanted]

    def row_numbers(self, start: int, stop: int) -> Ints:
        part, columns = self.part(start, stop), self.reader.roles
        last, group = part.spans[-1], part.table.row_groups[-1]
        if last.stop == last.first_row + group.n_rows:
            return np.arange(start, stop)
        batches = self._batches(start, stop, columns.keys)
        return np.concatenate([columns.counted(c)[0][own] + row for c, row, _, own in batches])

    def _batches(
        self, start: int, stop: int, columns: Sequence[str]
    ) -> Iterator[tuple[Any, int, int, slice]]:
        """Yield each batch in the range, its start in the table and here, and the slice to use."""
        part = self.part(start, stop)
        for group, span in zip(part.table.row_groups, part.spans, strict=True):
            at, first_row, whole = (
                span.start,
                span.first_row,
                span.stop - span.start == group.n_rows,
            )
            for cells in part.table.only([group]).read(columns, self.reader.coded):
                n_rows = len(cells) if whole else len(self.reader.roles.counted(cells)[0])
                if n_rows and at + n_rows > start:
                    yield cells, first_row, at, slice(max(start - at, 0), min(stop - at, n_rows))
                at, first_row = at + n_rows, first_row + len(cells)
                if stop <= at < span.stop:
                    return
            if at != span.stop:
                raise InputError(f"{self.name} changed while it was read")


def survey_row_groups(
    table: ParquetTable, location: str, surveyor: Surveyor, workers: Workers, every_word: bool
) -> Survey:
    """Survey what the footers leave open. Categories come from a sample, unless `every_word`."""
    pieces, roles = parts.split(table), surveyor.roles
    searched = set(range(len(pieces)))
    if not every_word:
        searched = set(spread_out(range(len(pieces)), _MOST_SEARCHED))
    known = Survey([], partial=bool(surveyor.words) and len(searched) < len(pieces))
    if roles.label and pa.types.is_boolean(table.field(roles.label).type):
        known.written = {0: False, 1: True}
    if surveyor.time and pa.types.is_temporal(kind := table.field(surveyor.time).type):
        known.time_forms = time_forms(pa.array([], kind).to_pandas(date_as_object=False))
        surveyor = replace(surveyor, time=None)
    counting, counted = replace(surveyor, words=()), footers.count_every_row(table, roles)
    each = [(surveyor if i in searched else counting, piece) for i, piece in enumerate(pieces)]
    needed = [bool(own.words or own.time or own.exact or not counted) for own, _ in each]
    found = workers.map(_survey_piece, list(compress(each, needed)), location)
    surveys = (
        next(found) if read else Survey([group.n_rows for group in piece.row_groups])
        for read, (_, piece) in zip(needed, each, strict=True)
        if isinstance(piece, ParquetTable)
    )
    return Survey.total([known, *surveys])


def _survey_piece(task: tuple[Surveyor, Any]) -> Survey:
    surveyor, table = task
    return Survey.total(surveyor(table.only([group])) for group in table.row_groups)


def _chunk_rows(counts: Sequence[int], local: bool) -> int:
    """The rows in a chunk: whole row groups if possible, since one is read from its beginning.

    Among uneven ones, two tasks read the group where they meet. From a server that costs most.
    """
    usual = max(counts)
    if all(count == usual for count in counts[:-1]):
        return min(usual, _MOST_CHUNK_ROWS)
    several = min(max(len(counts) // _FEWEST_TASKS, 1), 4) if local else 8
    return min(several * usual, _MOST_CHUNK_ROWS)
