"""A stream of rows of unknown length becomes a Zarr store of ours."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lsss_dask.arrays import Matrix
from lsss_dask.data.origin import Origin
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.store.arrays.own import create_array
from lsss_dask.store.attributes import write_attributes
from lsss_dask.store.description import Description, write_description
from lsss_dask.store.label_spool import LabelSpool

CHUNK_BYTES = 1 << 23
_MOST_CHUNK_ROWS = 1 << 16  # of features: a task should have several chunks to loop over


class Appender:
    """A growing array. It buffers less than a chunk, while the chunk before is being written."""

    def __init__(self, location: str, dimensions: Sequence[str], chunk_bytes: int) -> None:
        self.location, self.dimensions, self.chunk_bytes = location, dimensions, chunk_bytes
        self.n_rows = self._n_buffered = self._chunk_rows = 0
        self._buffered: list[NDArray[Any]] = []
        self._pool = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def append(self, values: NDArray[Any]) -> None:
        like = self._buffered[0] if self._buffered else values
        most = _MOST_CHUNK_ROWS if like.ndim > 1 else 4 * _MOST_CHUNK_ROWS
        row_bytes = like.itemsize * int(np.prod(like.shape[1:]))
        chunk_rows = min(max(self.chunk_bytes // row_bytes, 1), most)
        while self._n_buffered + len(values) >= chunk_rows:
            room = chunk_rows - self._n_buffered
            self._flush([*self._buffered, values[:room]])
            self._buffered, self._n_buffered, values = [], 0, values[room:]
        self._buffered.append(values)
        self._n_buffered += len(values)

    def finish(self) -> None:
        if self._n_buffered or not self.n_rows:
            self._flush(self._buffered)
        self._wait()
        self.stop()

    def stop(self) -> None:
        self._pool.shutdown()

    def _flush(self, parts: list[NDArray[Any]]) -> None:
        self._wait()
        self._writing = self._pool.submit(self._write, self.n_rows, parts)
        self.n_rows += sum(map(len, parts))

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()

    def _write(self, start: int, parts: list[NDArray[Any]]) -> None:
        values = np.empty((sum(map(len, parts)), *parts[0].shape[1:]), parts[0].dtype)
        np.concatenate(parts, out=values)  # in C order, whatever theirs
        shape = (start + len(values), *values.shape[1:])
        self._chunk_rows = self._chunk_rows or len(values)
        stored = create_array(self.location, shape, values.dtype, self._chunk_rows, self.dimensions)
        stored.write(start, values)


class RowWriter:
    """A writer of `X`, `y`, `groups` and more. Text labels and groups are stored as codes."""

    def __init__(self, location: str, chunk_bytes: int = CHUNK_BYTES) -> None:
        self.location, self.chunk_bytes = location, chunk_bytes
        self.n_rows = 0
        self._arrays: dict[str, Appender] = {}
        self._spools = {"y": LabelSpool(), "groups": LabelSpool()}
        self._n_values = 0

    def __enter__(self) -> "RowWriter":
        return self

    def __exit__(self, *_: object) -> None:
        for array in self._arrays.values():
            array.stop()
        for spool in self._spools.values():
            spool.close()

    def append(self, rows: Rows) -> None:
        """Add rows. Each of `rows.extra` goes to an array of its name, but "group" to `groups`."""
        if sp.issparse(rows.X):
            self._append_sparse(rows.X)
        else:
            self._append("X", rows.X, "sample", "feature")
        for name, column in (("y", rows.y), ("groups", rows.groups)):
            if column is not None:
                self._spools[name].append(column)
        for name, values in rows.assign(group=None).extra.items():
            self._append(name, values, "sample")
        self.n_rows += len(rows)

    def finish(self, schema: Schema, notes: Sequence[str], origin: Origin | None = None) -> None:
        for name, spool in self._spools.items():
            for values in spool:
                self._append(name, values, "sample")
        for array in self._arrays.values():
            array.finish()
        if schema.sparse:
            layout = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0"}
            shape = [self.n_rows, schema.n_features]
            write_attributes(f"{self.location}/X", {**layout, "shape": shape})
        labels, groups = (spool.names for spool in self._spools.values())
        schema = replace(schema, label_names=labels, group_names=groups)
        write_description(self.location, Description(schema, tuple(notes), origin))

    def _append(self, name: str, values: NDArray[Any], *dimensions: str) -> None:
        if name not in self._arrays:
            self._arrays[name] = Appender(f"{self.location}/{name}", dimensions, self.chunk_bytes)
        self._arrays[name].append(values)

    def _append_sparse(self, X: Matrix) -> None:
        pointers = X.indptr[min(self.n_rows, 1) :].astype(np.int64) + self._n_values
        self._append("X/indptr", pointers, "pointer")
        self._append("X/indices", X.indices.astype(np.int32, copy=False), "value")
        self._append("X/data", X.data, "value")
        self._n_values += X.nnz
