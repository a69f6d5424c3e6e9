"""A table in parts that workers can read apart, and only the columns that they need."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from lsss_dask.readers.tables.frame_table import FrameTable
from lsss_dask.readers.tables.parquet import ParquetTable, RowGroup
from lsss_dask.readers.tables.table import Table

PART_BYTES = 1 << 24
_PART_ROWS = 1 << 20


def split(table: Table) -> Sequence[Table]:
    """In order. A part of a text file that is cut inside a quote raises an `InputError`."""
    if not isinstance(table, ParquetTable):
        return table.split(PART_BYTES)
    parts: list[list[RowGroup]] = []
    n_rows = _PART_ROWS
    for group in table.row_groups:
        if n_rows >= _PART_ROWS:
            parts.append([])
            n_rows = 0
        parts[-1].append(group)
        n_rows += group.n_rows
    return [table.only(groups) for groups in parts]


def batches_of(table: Table, columns: Sequence[str], coded: Collection[str] = ()) -> Iterator[Any]:
    """Text in `coded` may arrive as a dictionary."""
    columns = list(columns or table.names[:1])  # a batch with no column has no length
    if isinstance(table, ParquetTable):
        return table.read(columns, coded)
    if isinstance(table, FrameTable):
        return table.read(columns)
    return (cells.select(columns) for cells in table.batches())


def evenly(batches: Iterable[Any], n_rows: int) -> Iterator[Any]:
    """Batches of `n_rows`, so that what is judged from one does not depend on how it was stored."""
    held: list[Any] = []
    for cells in batches:
        if held and cells.schema != held[0].schema:  # objects in a frame
            yield pa.concat_batches(held)
            held = []
        held.append(cells)
        while sum(map(len, held)) >= n_rows:
            whole = held[0] if len(held) == 1 else pa.concat_batches(held)
            yield whole[:n_rows]
            held = [whole[n_rows:]] if len(whole) > n_rows else []
    if held:
        yield pa.concat_batches(held)
