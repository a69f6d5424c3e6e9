"""Streams of rows become data sets: in memory while they are small, or else in a Zarr store."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Label, stack_rows
from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.features import widened
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.labels import Coded, Vocabulary
from lsss_dask.store import files
from lsss_dask.store.row_writer import CHUNK_BYTES, Piece, RowWriter, StartAgain

_SECONDS_BETWEEN_LINES = 5


class Stream(Protocol):
    """Its schema and notes are complete once it has been read."""

    @property
    def schema(self) -> Schema: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    def __iter__(self) -> Iterator[Piece]: ...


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
        self._held: list[Piece] = []
        self._n_bytes = 0
        self._writer: RowWriter | None = None

    def append(self, piece: Piece) -> None:
        self._held.append(piece)
        self._n_bytes += 12 * piece.X.nnz + 1 if sp.issparse(piece.X) else piece.X.nbytes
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
        Xs, ys, groups, more = zip(*self._held, strict=True)
        X = stack_rows([widened(X, schema.n_features) for X in Xs])
        (y, label_names), (group, group_names) = _joined(ys), _joined(groups)
        schema = replace(schema, label_names=label_names, group_names=group_names)
        numbers = np.concatenate([each["row"] for each in more])
        data = replace(in_memory(name, X, y, group), numbers=numbers)
        return replace(data, schema=schema, notes=tuple(notes), origin=origin)


def ingest(stream: Stream, name: str, buffer: DiskBuffer, origin: Origin | None = None) -> Dataset:
    while True:
        with suppress(StartAgain), Collector(buffer) as collector:
            for piece in _logged(stream, name):
                collector.append(piece)
            return collector.finish(name, stream.schema, stream.notes, origin)


def _logged(stream: Stream, name: str) -> Iterator[Piece]:
    n_rows, last = 0, time.monotonic()
    for piece in stream:
        yield piece
        n_rows += piece.X.shape[0]
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            logging.getLogger(__name__).info("reading %r: %s rows", name, f"{n_rows:,}")


def open_ingested(location: str, name: str, grouped: bool, origin: Origin | None) -> Dataset:
    from lsss_dask.readers.zarr.groups import open_zarr

    data = open_zarr(location, name, ReadOptions(group="groups" if grouped else None))
    return replace(data, origin=origin)


def _joined(parts: Sequence[Coded | None]) -> tuple[Any, tuple[Label, ...]]:
    vocabulary = Vocabulary()
    codes = [vocabulary.encode(part) for part in parts if part]
    whole = Coded(list(vocabulary), np.concatenate(codes)).decoded() if codes else None
    return whole, tuple(vocabulary)
