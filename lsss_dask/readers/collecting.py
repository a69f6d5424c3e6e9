"""Streams of rows become data sets: in memory while they are small, or else in a Zarr store."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Protocol

import scipy.sparse as sp

from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.features import widened
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.reading import Reading
from lsss_dask.store import files
from lsss_dask.store.attributes import read_attributes
from lsss_dask.store.description import read_description
from lsss_dask.store.row_writer import CHUNK_BYTES, RowWriter


class Stream(Protocol):
    """Its rows have their numbers in `extra["row"]`. Its schema is complete once it is read."""

    @property
    def schema(self) -> Schema: ...
    def __iter__(self) -> Iterator[Rows]: ...


@dataclass(frozen=True)
class DiskBuffer:
    """Where rows go once there are more than `after` bytes of them."""

    location: Callable[[], str]  # asked before each write, so that a job can stop the reading
    after: int = 0
    chunk_bytes: int = CHUNK_BYTES


class Collector(ExitStack):
    def __init__(self, buffer: DiskBuffer) -> None:
        super().__init__()
        self._buffer = buffer
        self._held: list[Rows] = []
        self._n_bytes = 0
        self._writer: RowWriter | None = None

    def append(self, rows: Rows) -> None:
        self._held.append(rows)
        self._n_bytes += 12 * rows.X.nnz + 1 if sp.issparse(rows.X) else rows.X.nbytes
        if self._n_bytes > self._buffer.after:
            location = self._buffer.location()
            if self._writer is None:
                files.remove(location)
                self._writer = self.enter_context(RowWriter(location, self._buffer.chunk_bytes))
            while self._held:
                self._writer.append(self._held.pop(0))

    def finish(
        self, name: str, schema: Schema, notes: Sequence[str], origin: Origin | None
    ) -> Dataset:
        if self._writer:
            self._writer.finish(schema, notes, origin)
            return open_ingested(self._writer.location, name, schema.grouped, origin)
        rows = Rows.stack([replace(r, X=widened(r.X, schema.n_features)) for r in self._held])
        return replace(
            in_memory(name, rows.X),
            rows=replace(rows, start=0).assign(row=None),
            numbers=rows.extra["row"],
            schema=schema,
            notes=tuple(notes),
            origin=origin,
        )


@dataclass(frozen=True)
class BegunStream:
    """A file that can only be read from its beginning to its end."""

    name: str
    origin: Origin
    stream: Stream

    @property
    def schema(self) -> Schema:
        return self.stream.schema

    def held(self, how: Reading) -> Dataset:
        key = f"{self.name} {self.origin.location}"
        buffer = DiskBuffer(lambda: how.scratch.location(key), how.scratch.most_held)
        fs, path = files.filesystem(self.origin.location)
        worth_a_look = how.scratch.folder and fs.size(path) > 1 << 20
        return (self._left_earlier(buffer.location()) if worth_a_look else None) or self.into(
            buffer
        )

    def into(self, buffer: DiskBuffer) -> Dataset:
        with Collector(buffer) as collector:
            for rows in self.stream:
                collector.append(rows)
            data = collector.finish(self.name, self.stream.schema, (), self.origin)
        if formats.stamp(self.origin.location) != self.origin.stamp:
            raise InputError(f"{self.name} changed while it was read")
        return data

    def _left_earlier(self, location: str) -> Dataset | None:
        """What an interrupted job left at `location`, if it is complete and still true."""
        found = read_description(read_attributes(location) or {}, location)
        if found is None or found.origin != self.origin:
            return None
        return open_ingested(location, self.name, self.schema.grouped, self.origin)


def open_ingested(location: str, name: str, grouped: bool, origin: Origin | None) -> Dataset:
    from lsss_dask.readers.zarr.groups import open_zarr

    data = open_zarr(location, name, ReadOptions(group="groups" if grouped else None))
    return replace(data, origin=origin)
