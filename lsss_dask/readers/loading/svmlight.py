"""svmlight files. They are parsed into lists of indices and values, and then go as any table does.

Index i is column i, so files agree whether or not they happen to use index 0.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.loading.row_groups import ParquetDataset
from lsss_dask.readers.loading.table import OpenTable
from lsss_dask.readers.loading.workers import Workers
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables import parts
from lsss_dask.readers.tables.parquet import ParquetTable
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table

_COLUMNS = ("y", "indices", "values")
_BATCH_CHARACTERS = 1 << 22


@dataclass(frozen=True, kw_only=True, eq=False)
class _SvmlightTable(Table):
    location: str
    span: range | None = None  # of bytes; only the lines that begin there count

    def split(self, n_bytes: int) -> Sequence[Table]:
        spans = formats.spans_of_lines(self.location, self.options.encoding, 0, n_bytes)
        return [replace(self, span=span) for span in spans] or [self]

    def batches(self) -> Iterator[Any]:
        from sklearn.datasets import load_svmlight_file

        with formats.open_text(self.location, self.name, self.options.encoding, self.span) as text:
            while lines := text.readlines(_BATCH_CHARACTERS):
                try:
                    X, y = load_svmlight_file(io.BytesIO("".join(lines).encode()), zero_based=True)
                except (ValueError, OverflowError) as error:
                    raise InputError(f"{self.name} is not valid svmlight: {error}") from None
                lists = (pa.LargeListArray.from_arrays(X.indptr, v) for v in (X.indices, X.data))
                yield from filter(len, [pa.record_batch([y, *lists], _COLUMNS)])


@dataclass(frozen=True)
class _SparseReader:
    roles: ColumnRoles
    width: int
    needs = _COLUMNS
    coded = ()
    stamp = "svmlight"

    def __call__(self, cells: Any, first_row: int) -> Rows:
        row, y, _ = self.roles.counted(cells)
        cells = cells.take(row) if len(row) < len(cells) else cells
        indices, values = (cells[name].flatten().to_numpy() for name in _COLUMNS[1:])
        pointers = cells["values"].offsets.to_numpy()
        X = sp.csr_matrix(
            (values, indices, pointers - pointers[0]), (len(row), self.width), copy=True
        )
        return Rows(X, y)


@dataclass(frozen=True)
class SvmlightFile:
    name: str
    origin: Origin
    schema = Schema(1, sparse=True, open_width=True)  # until it has been read

    def __post_init__(self) -> None:
        options = self.origin.options
        if options.group or options.columns or options.drop:
            raise InputError(
                f"{self.name} is an svmlight file, which has no columns to group by or drop"
            )

    def loaded_if_small(self, how: Reading) -> Dataset:
        """Return its data set: in memory if it is small, and otherwise a copy that workers read."""
        origin, options = self.origin, ReadOptions(label="y", encoding=self.origin.options.encoding)
        table = _SvmlightTable(
            name=self.name, names=_COLUMNS, options=options, location=origin.location
        )
        opened = OpenTable(table=table, stored=table, roles=ColumnRoles.of(table), origin=origin)
        opened = opened.loaded_if_small(how).staged_for_workers(_COLUMNS, (), how).surveyed((), how)
        stored, counts, location = opened.stored, opened.survey.counts, opened.location
        workers = Workers.of(replace(how, local=how.local or location is None))
        sizes = list(workers.map(_sizes, parts.split(stored), str(location)))
        reader = _SparseReader(opened.roles, max(width for width, _ in sizes))
        data: Dataset
        if isinstance(stored, ParquetTable):
            row_bytes = 8 + 12 * sum(n_values for _, n_values in sizes) // sum(counts)
            data = ParquetDataset.of(stored, str(location), counts, reader, row_bytes)
        else:
            rows = Rows.stack([reader(cells, 0) for cells in stored.batches()])
            data = in_memory(self.name, rows.X, rows.y)
        opened.require_unchanged()
        return replace(data, schema=replace(self.schema, n_features=reader.width), origin=origin)


def _sizes(table: Table) -> tuple[int, int]:
    """The width of its rows, and how many values they hold."""
    width, n_values = 1, 0
    for cells in table.read(["indices"]):
        indices = cells["indices"].flatten()
        width, n_values = max(width, (pc.max(indices).as_py() or 0) + 1), n_values + len(indices)
    return width, n_values
