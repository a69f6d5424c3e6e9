"""What every input looks like to a job: rows that can be read by range, wherever they live."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from lsss_dask.arrays import Ints, Label
from lsss_dask.data.features import as_numbers, checked_features, require_numbers
from lsss_dask.data.origin import Origin
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded

MOST_ROWS = 10**11
_READ_BYTES = 1 << 23  # stays in the processor's cache between checking and scoring


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset(ABC):
    """A data set's description. Workers receive it, so it holds no open store or credential."""

    name: str  # what messages call it
    n_rows: int
    schema: Schema
    chunk_rows: int  # reads that start at a multiple of this waste nothing
    row_bytes: int  # of features in memory, on average
    location: str | None = None  # an absolute path or URL, if it is stored
    origin: Origin | None = None  # the file or store that the user named
    notes: tuple[str, ...] = ()  # what was done to it that the user should be told
    checked: bool = False  # `read` has already checked the features that it gives
    transform: Callable[[Rows], Rows] | None = None  # applied to whatever is read
    respell: Callable[[Rows], Rows] | None = None  # `transform` for labels and groups alone
    #: Classes as its table has them, such as "01" or True, by their canonical forms.
    written_labels: Mapping[Label, bool | int | float | str] = field(default_factory=dict)

    @abstractmethod
    def read(self, start: int, stop: int) -> Iterator[Rows]:
        """Yield the range, unchecked, in pieces that fit in memory. Jobs use `Block`."""

    @abstractmethod
    def stamp(self, start: int, stop: int) -> str:
        """A value that changes when the range's contents do."""

    def part(self, start: int, stop: int) -> Self:
        """Return a data set with only what a worker needs to read the range."""
        return self

    def read_keys(self, start: int, stop: int) -> Iterator[Rows]:
        """Yield the range's labels and groups alone. Features need not be decoded."""
        return (keys_only(rows.y, rows.groups, rows.start) for rows in self.read(start, stop))

    def row_numbers(self, start: int, stop: int) -> Ints:
        """Where the rows are in the file that they came from, counted from 0."""
        return np.arange(start, stop)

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
            if not self.data.checked:
                rows = replace(rows, X=checked_features(rows.X, self.data.name, rows.start))
            yield self.data.transform(rows) if self.data.transform else rows

    def labels_and_groups(self) -> Iterator[Rows]:
        """Yield the rows without their features, which is often far quicker."""
        pieces = self.data.read_keys(self.start, self.stop)
        return map(self.data.respell, pieces) if self.data.respell else pieces

    def load(self) -> Rows:
        return Rows.stack(list(self))

    def stamp(self) -> str:
        return self.data.stamp(self.start, self.stop)


@dataclass(frozen=True, kw_only=True, eq=False)
class MemoryDataset(Dataset):
    """Arrays in memory: the whole data set, or the part that starts at `rows.start`."""

    rows: Rows
    numbers: Ints | None = None  # of the rows in their file, if some were left out
    frame: Any = None  # the table that the rows were made from, if the user passed one

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        for first in range(start, stop, self.chunk_rows):
            yield self._between(first, min(first + self.chunk_rows, stop))

    def part(self, start: int, stop: int) -> Self:
        numbers = None if self.numbers is None else self.row_numbers(start, stop)
        return replace(self, rows=self._between(start, stop), numbers=numbers, frame=None)

    def stamp(self, start: int, stop: int) -> str:
        rows = self._between(start, stop)
        X, columns = rows.X, (rows.y, *rows.extra.values(), rows.frame)
        features = (X.data, X.indices, X.indptr) if sp.issparse(X) else (X,)
        return str(checksum([*features, *(column for column in columns if column is not None)]))

    def row_numbers(self, start: int, stop: int) -> Ints:
        if self.numbers is None:
            return np.arange(start, stop)
        return self.numbers[start - self.rows.start : stop - self.rows.start]

    def _between(self, start: int, stop: int) -> Rows:
        return self.rows[start - self.rows.start : stop - self.rows.start]


def keys_only(y: Any, groups: Any, start: int) -> Rows:
    return Rows(np.empty((len(y), 0)), y, start=start).assign(group=groups)


def checksum(arrays: Iterable[Any]) -> int:
    total = 0
    for array in arrays:
        if isinstance(array, Coded):
            total, array = zlib.crc32(ascii(list(array.values)).encode(), total), array.places
        elif hasattr(array, "columns"):
            array = _row_hashes(array)
        plain = np.array(array.tolist(), str) if array.dtype.kind in "OT" else array
        total = zlib.crc32(np.ascontiguousarray(plain).view(np.uint8).data, total)
    return total


def _row_hashes(frame: Any) -> Any:
    import pandas as pd

    # Objects may be lists, which have no hash.
    columns = (cells.map(repr) if cells.dtype == object else cells for _, cells in frame.items())
    frame = pd.DataFrame({j: cells.array for j, cells in enumerate(columns)}, range(len(frame)))
    return pd.util.hash_pandas_object(frame).to_numpy()


def read_step(n_rows: int, row_bytes: int, stored_rows: int = 1) -> int:
    """The rows to read at a time: whole stored chunks, and enough pieces to share among cores."""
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


def one_column(values: Any) -> Any:
    """Labels or groups of shape (n, 1) as (n,)."""
    return values[:, 0] if values.shape[1:] == (1,) else values


def as_column(values: Any) -> Any:
    return values if isinstance(values, Coded) else one_column(np.asarray(values))


def in_memory(name: str, X: Any, y: Any = None, groups: Any = None) -> MemoryDataset:
    X = X.tocsr() if sp.issparse(X) else as_numbers(X, name)
    y, groups = (None if v is None else as_column(v) for v in (y, groups))
    check_shapes(name, X.shape, *(None if v is None else v.shape for v in (y, groups)))
    require_numbers(X.dtype, name)
    n_rows, n_features = X.shape
    row_bytes = 8 + 8 * X.nnz // n_rows if sp.issparse(X) else X.itemsize * n_features
    return MemoryDataset(
        name=name,
        n_rows=n_rows,
        schema=Schema(n_features, sp.issparse(X), y is not None, groups is not None),
        chunk_rows=read_step(n_rows, row_bytes),
        row_bytes=row_bytes,
        rows=Rows(X, y).assign(group=groups),
    )
