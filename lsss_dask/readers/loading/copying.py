"""A large table that workers cannot read as it is, parsed once and in parallel into Parquet."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from dask.system import CPU_COUNT

from lsss_dask.data.origin import Origin
from lsss_dask.encoding.batch import Batch
from lsss_dask.encoding.numbers import numbers_of
from lsss_dask.errors import InputError
from lsss_dask.readers.loading.workers import Workers
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.parquet import ParquetTable, open_parquet
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table
from lsss_dask.store import files

_THREADS = min(CPU_COUNT, 4)  # one thread splits the cells, and cannot feed more
_FILES_A_LINE = 32  # files written between progress lines in the log


@dataclass(frozen=True)
class Copier:
    folder: str
    roles: ColumnRoles
    wanted: tuple[str, ...]
    numbers: tuple[str, ...]  # the columns of text to parse

    def copy(
        self, table: Table, origin: Origin, workers: Workers, heartbeat: Callable[[], object]
    ) -> ParquetTable:
        """Copy the table to Parquet, or reuse a finished copy of the same `origin`."""
        marker = f"{self.folder}/_complete"
        content = ascii((origin, self.roles, self.wanted, self.numbers)).encode()
        if not files.exists(marker) or files.read(marker) != content:
            if not self._in_parts(table, origin.location, workers):
                self._in_order(table, heartbeat)
            files.write(marker, content)
        copy = open_parquet(Origin(self.folder, "", table.options), table.name)
        return replace(copy, categorical=table.categorical)

    def _in_parts(self, table: Table, location: str, workers: Workers) -> bool:
        """Copy the parts in parallel, and return whether that worked.

        Errors are left to `_in_order`: a part cannot tell a bad file from a cut inside a quote,
        nor number its rows.
        """
        pieces = list(enumerate(parts.split(table)))
        if len(pieces) > 1 and not isinstance(table, ParquetTable):
            files.remove(self.folder)
            with suppress(InputError):
                return bool(list(workers.map(self._copy_part, pieces, location)))
        return False

    def _copy_part(self, numbered: tuple[int, Table]) -> None:
        self._write(numbered[0], parts.batches_of(numbered[1], self.wanted), 0)

    def _in_order(self, table: Table, heartbeat: Callable[[], object]) -> None:
        files.remove(self.folder)
        pending, n_rows = deque[Future[None]](), 0
        with ThreadPoolExecutor(_THREADS) as pool:
            for number, batches in enumerate(_gathered(parts.batches_of(table, self.wanted))):
                heartbeat()
                pending.append(pool.submit(self._write, number, batches, n_rows))
                n_rows += sum(map(len, batches))
                if len(pending) > _THREADS:
                    pending.popleft().result()
                if (number + 1) % _FILES_A_LINE == 0:
                    logging.getLogger(__name__).info(
                        "reading %r: %s rows", table.name, f"{n_rows:,}"
                    )
            for written in pending:
                written.result()

    def _write(self, number: int, batches: Iterable[Any], first_row: int) -> None:
        loaded = list(batches)
        if not loaded:
            return
        cells = self._parsed(parts.joined(loaded), first_row) if self.numbers else loaded
        cells = pa.Table.from_batches(cells)
        text = {field.name for field in cells.schema if field.type == pa.string()}
        stream = pa.BufferOutputStream()
        pq.write_table(
            cells,
            stream,
            row_group_size=len(cells),
            compression={name: "lz4" if name in text else "none" for name in cells.schema.names},
            use_dictionary=sorted(text),
            write_statistics=False,
            write_page_checksum=True,
        )
        files.write(f"{self.folder}/{number}.parquet", stream.getvalue().to_pybytes())

    def _parsed(self, cells: Any, first_row: int) -> list[Any]:
        """Parse the `numbers` columns. An unlabelled row may hold anything, so it gets NaN.

        It keeps its place, and NaN is quick to write.
        """
        roles, row = self.roles, self.roles.counted(cells)[0]
        columns = dict(zip(cells.schema.names, cells.columns, strict=True))
        whole = len(row) == len(cells)
        text = {name: columns[name] if whole else columns[name].take(row) for name in self.numbers}
        batch = Batch(text, roles.cells, roles.owner, row + first_row)
        for name, values in numbers_of(batch, self.numbers):
            columns[name] = values if whole else np.full(len(cells), np.nan)
            if not whole:
                columns[name][row] = values
        return [pa.record_batch(columns)]


def _gathered(batches: Iterable[Any]) -> Iterator[list[Any]]:
    buffered, n_bytes = [], 0
    for cells in batches:
        buffered.append(cells)
        n_bytes += cells.nbytes
        if n_bytes >= parts.PART_BYTES:
            yield buffered
            buffered, n_bytes = [], 0
    if buffered:
        yield buffered
