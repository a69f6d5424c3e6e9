"""A table in parts that workers can read apart, and only the columns that they need."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa

from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.parquet_files import RowGroup
from lsss_dask.readers.tables.table import Table

PART_BYTES = 1 << 24
_PART_ROWS = 1 << 20


def split(table: Table) -> Sequence[Table]:
    """Split the table into parts, in order. Text that is cut inside a quote raises when read."""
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
    """Yield batches of these columns. Text in `coded` may arrive as a dictionary."""
    return table.read(list(columns or table.names[:1]), coded)  # a length needs a column


def first_rows(table: Table, columns: Sequence[str], n_rows: int) -> Any:
    """At most `n_rows` rows as one batch; or None if there are none."""
    batches: list[Any] = []
    for cells in batches_of(table, columns):
        batches.append(cells[: n_rows - sum(map(len, batches))])
        if sum(map(len, batches)) == n_rows:
            break
    return joined(batches) if batches else None


def joined(batches: Sequence[Any]) -> Any:
    """Concatenate the batches into one."""
    if len(batches) == 1:
        return batches[0]
    [whole] = pa.Table.from_batches(batches).combine_chunks().to_batches()
    return whole
