"""The rows of a data set as the job saw them, for a store or as columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from lsss_dask.arrays import Ints
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.engine import checksums
from lsss_dask.engine.graph import spans
from lsss_dask.errors import InputError
from lsss_dask.export.choosing import Batch
from lsss_dask.export.writing.arrow_parts import from_numbers
from lsss_dask.export.writing.text import converted
from lsss_dask.labels import Coded
from lsss_dask.names import numbered
from lsss_dask.readers.tables.table import MAX_COLUMNS

_DENSE_CELLS = 1 << 22
_TRANSPOSED_CELLS = 1 << 15  # at a time, to stay within the processor's cache


@dataclass(frozen=True, eq=False)
class MatrixBlock:
    block: Block
    numbers: Ints | None  # of its rows in their file, unless the block can tell
    expected: int | None  # its checksum, if its input has no origin to keep one

    def batches(self) -> Iterator[Batch]:
        block, schema = self.block, self.block.data.schema
        numbers = self.numbers
        if numbers is None:
            numbers = block.data.row_numbers(block.start, block.stop)
        for rows in self._verified(block):
            rows = replace(rows, X=schema.uncentred(rows.X), frame=None)
            own = numbers[rows.start - block.start : rows.stop - block.start]
            groups = None if rows.groups is None else Coded.of(rows.groups, block.data.name)
            yield Batch(rows, np.arange(len(rows)), own, rows.y, groups, rows.weights)

    def as_tables(self, rows: Rows) -> Iterator[tuple[slice, Any]]:
        """Arrow batches of some rows, each small enough to be dense."""
        data = self.block.data
        names = column_names(data)
        for start, stop in spans(len(rows), max(_DENSE_CELLS // data.schema.n_features, 1)):
            part = rows[start:stop]
            columns = list(map(from_numbers, _by_column(part.X)))
            for position, words in data.schema.categories.items():
                columns[position] = pa.array(words, pa.string()).take(columns[position].cast("i4"))
            if len(names) > len(columns):
                groups = Coded.of(part.groups, data.name)
                columns.append(pa.array(map(str, groups.values)).take(groups.places))
            yield np.s_[start:stop], pa.record_batch(columns, names)

    def tidy(self, column: Any, name: str, field: Any) -> Any:
        return converted(column, field.type)

    def _verified(self, block: Block) -> Iterable[Rows]:
        if self.expected is None:
            return block
        block, checksum = checksums.checksummed(block)
        pieces = list(block)
        if checksum.value != self.expected:
            raise InputError(
                f"{block.data.name} has changed since the job, or gives its rows in another order "
                "each time; persist it or store it, and run the job again"
            )
        return pieces


def column_names(data: Dataset) -> tuple[str, ...]:
    schema = data.schema
    if schema.n_features > MAX_COLUMNS:
        raise InputError(
            f"{data.name} has {schema.n_features:,} features, and a table may have "
            f"{MAX_COLUMNS:,} columns; export to a path that ends in .zarr"
        )
    names = schema.feature_names or numbered(schema.n_features)
    return (*names, "group") if schema.grouped and "group" not in names else names


def column_types(data: Dataset, dtype: np.dtype[Any]) -> dict[str, Any]:
    schema = data.schema
    numbers = pa.from_numpy_dtype(dtype)
    return {
        name: pa.string() if j in schema.categories or j == schema.n_features else numbers
        for j, name in enumerate(column_names(data))
    }


def _by_column(X: Any) -> Any:
    if sp.issparse(X):
        return X.toarray("F").T
    transposed = np.empty(X.shape[::-1], X.dtype)
    for start, stop in spans(len(X), max(_TRANSPOSED_CELLS // X.shape[1], 16)):
        transposed[:, start:stop] = X[start:stop].T
    return transposed
