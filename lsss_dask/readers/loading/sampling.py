"""A bounded sample of a table's cells: a few runs of rows, spread over it where that is cheap."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Ints
from lsss_dask.readers.loading.workers import Workers
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.in_memory import MemoryTable
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.table import Table

Item = TypeVar("Item")

_RUNS = 16


def sample_of(
    table: Table, names: Sequence[str], n_rows: int, workers: Workers
) -> tuple[Any, Ints]:
    """A batch of about `n_rows` at most, or None if there are none; and the rows' numbers."""
    if isinstance(table, MemoryTable):
        row, length = np.arange(len(table.frame)), max(n_rows // _RUNS, 1)
        if len(row) > n_rows:
            starts = np.linspace(0, len(row) - length, _RUNS).astype(np.intp)
            row = np.unique(starts[:, None] + np.arange(length))
            table = table.rows(row)
        place = {name: j for j, name in enumerate(table.names)}
        columns = {name: table.column(place[name]) for name in names or table.names[:1]}
        return pa.record_batch(columns), row
    if not isinstance(table, ParquetTable):
        cells = parts.first_rows(table, names, n_rows)
        return cells, np.arange(0 if cells is None else len(cells))
    firsts = np.cumsum([0, *(group.n_rows for group in table.row_groups)]).tolist()
    most = max(_RUNS, n_rows * len(table.row_groups) // max(firsts[-1], 1))
    chosen = spread_out(range(len(table.row_groups)), most)
    pieces = [table.only([table.row_groups[number]]) for number in chosen]
    read = partial(parts.first_rows, columns=names, n_rows=n_rows // max(len(chosen), 1) + 1)
    found = list(workers.map(read, pieces, *table.locations[:1]))
    rows = [firsts[number] + np.arange(len(c)) for number, c in zip(chosen, found, strict=True)]
    return (parts.joined(found), np.concatenate(rows)) if found else (None, np.arange(0))


def spread_out(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` of the items, evenly spaced from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round()
    return [items[int(place)] for place in places]
