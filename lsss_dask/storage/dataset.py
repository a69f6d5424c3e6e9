"""What every input looks like to a job: rows that can be read by range, wherever they live."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lsss_dask.arrays import Matrix, stack_rows
from lsss_dask.errors import InputError
from lsss_dask.storage.features import checked_features

MOST_ROWS = 10**11
_READ_BYTES = 1 << 23  # stays in the processor's cache between checking and scoring


class Rows(NamedTuple):
    """Consecutive rows. Labels and groups are as stored; `labels.encode` numbers them."""

    start: int
    X: Matrix
    y: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None

    @property
    def stop(self) -> int:
        return self.start + int(self.X.shape[0])


@dataclass(frozen=True)
class Schema:
    n_features: int
    sparse: bool = False
    labelled: bool = True
    grouped: bool = False
    feature_names: tuple[str, ...] | None = None
    #: For each text column, by position, the values that its codes 0, 1, ... stand for.
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset(ABC):
    """A data set's description. Workers receive it, so it holds no open store or credential."""

    name: str  # what messages call it
    n_rows: int
    schema: Schema
    chunk_rows: int  # reads that start at a multiple of this waste nothing
    row_bytes: int  # of features in memory, on average
    location: str | None = None  # an absolute path or URL, if it is stored
    notes: tuple[str, ...] = ()  # what was done to it that the user should be told
    transform: Callable[[Rows], Rows] | None = None  # applied to whatever is read

    @abstractmethod
    def read(self, start: int, stop: int) -> Iterator[Rows]:
        """The range in pieces that are small enough to hold, unchecked. Jobs use `Block`."""

    @abstractmethod
    def stamp(self, start: int, stop: int) -> str:
        """A value that changes when the range's contents do."""

    def part(self, start: int, stop: int) -> Self:
        """The least that a worker needs to read the range."""
        return self

    def load(self) -> Rows:
        return Block(self, 0, self.n_rows).load()


@dataclass(frozen=True, eq=False)
class Block:
    """One task's share of a data set. Iterating gives checked rows, a chunk at a time."""

    data: Dataset
    start: int
    stop: int

    def __iter__(self) -> Iterator[Rows]:
        for rows in self.data.read(self.start, self.stop):
            rows = rows._replace(X=checked_features(rows.X, self.data.name, rows.start))
            yield self.data.transform(rows) if self.data.transform else rows

    def load(self) -> Rows:
        _, X, y, groups = zip(*self, strict=True)
        y_all, groups_all = (None if v[0] is None else np.concatenate(v) for v in (y, groups))
        return Rows(self.start, stack_rows(X), y_all, groups_all)

    def stamp(self) -> str:
        return self.data.stamp(self.start, self.stop)


@dataclass(frozen=True, kw_only=True, eq=False)
class MemoryDataset(Dataset):
    """Arrays in memory: the whole data set, or the part that starts at `rows.start`."""

    rows: Rows

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        for first in range(start, stop, self.chunk_rows):
            yield self._between(first, min(first + self.chunk_rows, stop))

    def part(self, start: int, stop: int) -> Self:
        return replace(self, rows=self._between(start, stop))

    def stamp(self, start: int, stop: int) -> str:
        _, X, *columns = self._between(start, stop)
        checksum = 0
        for array in [*((X.data, X.indices, X.indptr) if sp.issparse(X) else [X]), *columns]:
            if array is not None:
                plain = array.astype(str) if array.dtype.kind in "OT" else array
                checksum = zlib.crc32(np.ascontiguousarray(plain).data, checksum)
        return str(checksum)

    def _between(self, start: int, stop: int) -> Rows:
        offset, X, y, groups = self.rows
        span = slice(start - offset, stop - offset)
        return Rows(start, X[span], *(None if v is None else v[span] for v in (y, groups)))


def read_step(n_rows: int, row_bytes: int, stored_rows: int = 1) -> int:
    """Rows to read at a time: whole stored chunks, and enough pieces to share among cores."""
    wanted = min(_READ_BYTES // max(row_bytes, 1), 1 << 16, max(n_rows // 16, 1 << 12))
    return max(wanted // stored_rows, 1) * stored_rows


def check_shapes(name: str, X: tuple[int, ...], *columns: tuple[int, ...] | None) -> None:
    """Refuse features, labels and groups whose shapes do not make a table."""
    if len(X) != 2:
        raise InputError(f"X of {name} must be rows x features; its shape is {X}")
    if 0 in X:
        raise InputError(f"{name} is empty: it has {X[0]:,} rows and {X[1]:,} features")
    if X[0] > MOST_ROWS:
        raise InputError(f"{name} has {X[0]:,} rows; the limit is {MOST_ROWS:,}")
    for what, shape in zip(("labels", "groups"), columns, strict=False):
        if shape is not None and len(shape) != 1:
            raise InputError(f"the {what} of {name} must be one column; their shape is {shape}")
        if shape is not None and shape[0] != X[0]:
            raise InputError(f"{name} has unequal lengths: {X[0]:,} rows, {shape[0]:,} {what}")
