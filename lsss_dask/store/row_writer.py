"""A stream of rows of unknown length becomes a Zarr store of ours, or arrays in memory."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lsss_dask.arrays import Ints, Matrix
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.labels import Coded, Vocabulary, as_array
from lsss_dask.store.attributes import write_attributes
from lsss_dask.store.zarr_array import StoredArray, create_array, resize, write_rows

FORMAT = 1
CHUNK_BYTES = 1 << 23
_MOST_CHUNK_ROWS = 1 << 16  # of features: a task should have several chunks to loop over


class Piece(NamedTuple):
    X: Matrix
    y: Coded | None
    groups: Coded | None
    more: Mapping[str, NDArray[Any]]  # other values for each row, such as its number

    def take(self, rows: Ints) -> "Piece":
        y, groups = (column and column.take(rows) for column in (self.y, self.groups))
        return Piece(self.X[rows], y, groups, {name: v[rows] for name, v in self.more.items()})


class StartAgain(Exception):
    """A stream's columns turned out to be others, so what it has given is void."""


@dataclass(frozen=True)
class Description:
    """The attribute `lsss_dask` of a store of ours. It is written last."""

    format: int
    schema: Schema
    notes: tuple[str, ...]
    origin: Origin | None


class Appender:
    """One growing array. It holds less than a chunk, while the chunk before is being written."""

    def __init__(self, location: str, dimensions: Sequence[str], chunk_bytes: int) -> None:
        self.location, self.dimensions, self.chunk_bytes = location, dimensions, chunk_bytes
        self.n_rows = self._n_held = 0
        self._held: list[NDArray[Any]] = []
        self._pool = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def append(self, values: NDArray[Any]) -> None:
        like = self._held[0] if self._held else values
        most = _MOST_CHUNK_ROWS if like.ndim > 1 else 4 * _MOST_CHUNK_ROWS
        row_bytes = like.itemsize * int(np.prod(like.shape[1:]))
        chunk_rows = min(max(self.chunk_bytes // row_bytes, 1), most)
        while self._n_held + len(values) >= chunk_rows:
            room = chunk_rows - self._n_held
            self._flush([*self._held, values[:room]])
            self._held, self._n_held, values = [], 0, values[room:]
        self._held.append(values)
        self._n_held += len(values)

    def finish(self) -> None:
        if self._n_held or not self.n_rows:
            self._flush(self._held)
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
        values = np.concatenate(parts)
        shape = (start + len(values), *values.shape[1:])
        if start:
            resize(self.location, shape)
        else:
            create_array(self.location, shape, values.dtype, len(values), self.dimensions)
        write_rows(self.location, start, values)


class RowWriter:
    """Writes `X`, `y`, `groups` and more. Labels and groups are stored as codes unless whole."""

    def __init__(self, location: str, chunk_bytes: int = CHUNK_BYTES) -> None:
        self.location, self.chunk_bytes = location, chunk_bytes
        self.n_rows = 0
        self._arrays: dict[str, Appender] = {}
        self._names = {"y": Vocabulary(), "groups": Vocabulary()}
        self._n_values = 0

    def __enter__(self) -> "RowWriter":
        return self

    def __exit__(self, *_: object) -> None:
        for array in self._arrays.values():
            array.stop()

    def append(self, piece: Piece) -> None:
        if sp.issparse(piece.X):
            self._append_sparse(piece.X)
        else:
            self._append("X", piece.X, "sample", "feature")
        for name, coded in (("y", piece.y), ("groups", piece.groups)):
            if coded:
                self._append(name, self._names[name].encode(coded), "sample")
        for name, values in piece.more.items():
            self._append(name, values, "sample")
        self.n_rows += piece.X.shape[0]

    def finish(self, schema: Schema, notes: Sequence[str], origin: Origin | None = None) -> None:
        for array in self._arrays.values():
            array.finish()
        if schema.sparse:
            layout = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0"}
            shape = [self.n_rows, schema.n_features]
            write_attributes(f"{self.location}/X", {**layout, "shape": shape})
        for name, vocabulary in self._names.items():
            self._decode_if_whole(name, as_array(list(vocabulary)))
        labels, groups = map(tuple, self._names.values())
        schema = replace(schema, label_names=labels, group_names=groups)
        described = Description(FORMAT, schema, tuple(notes), origin)
        attribute = msgspec.to_builtins(described, str_keys=True)
        write_attributes(self.location, {"lsss_dask": attribute})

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

    def _decode_if_whole(self, name: str, values: NDArray[Any]) -> None:
        """So that other programs read the labels themselves."""
        if values.dtype.kind == "i" and not np.array_equal(values, np.arange(len(values))):
            stored = StoredArray(f"{self.location}/{name}")
            for start in range(0, self.n_rows, stored.file_rows):
                codes = stored.read(start, min(start + stored.file_rows, self.n_rows))
                write_rows(stored.location, start, values[codes])
