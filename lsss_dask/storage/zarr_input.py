"""A Zarr group with arrays `X` and `y`, ours or another writer's, as a data set."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import zarr

from lsss_dask.arrays import Matrix
from lsss_dask.errors import InputError
from lsss_dask.storage import files
from lsss_dask.storage.dataset import Dataset, Rows, Schema, check_shapes, read_step
from lsss_dask.storage.options import ReadOptions
from lsss_dask.storage.zarr_array import StoredArray

_MOST_CHUNKS_COUNTED = 50_000


@dataclass(frozen=True)
class DenseFeatures:
    values: StoredArray
    needs: str

    def read(self, start: int, stop: int) -> Matrix:
        return self.values.read(start, stop, needs=self.needs)

    def stamp(self, start: int, stop: int) -> str:
        return self.values.stamp(start, stop)


@dataclass(frozen=True)
class CsrFeatures:
    """AnnData's layout: a group of `data`, `indices` and `indptr`."""

    data: StoredArray
    indices: StoredArray
    indptr: StoredArray
    n_features: int
    needs: str

    def read(self, start: int, stop: int) -> Matrix:
        indptr = self._pointers(start, stop)
        data, indices = (
            array.read(indptr[0], indptr[-1], needs=self.needs)
            for array in (self.data, self.indices)
        )
        return sp.csr_matrix((data, indices, indptr - indptr[0]), (stop - start, self.n_features))

    def stamp(self, start: int, stop: int) -> str:
        first, last = self._pointers(start, stop)[[0, -1]]
        stamps = [array.stamp(first, last) for array in (self.data, self.indices)]
        return str([*stamps, self.indptr.stamp(start, stop + 1)])

    def _pointers(self, start: int, stop: int) -> Any:
        indptr = self.indptr.read(start, stop + 1, needs=self.needs).astype(np.int64)
        n_values = min(self.data.array.shape[0], self.indices.array.shape[0])
        if indptr[0] < 0 or indptr[-1] > n_values or (np.diff(indptr) < 0).any():
            raise InputError(f"{self.indptr.location} is not valid in the rows from {start:,}")
        return indptr


@dataclass(frozen=True, kw_only=True, eq=False)
class ZarrDataset(Dataset):
    X: DenseFeatures | CsrFeatures
    y: StoredArray | None
    groups: StoredArray | None
    labels_need: str

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        y, groups = (
            column and column.read(start, stop, needs=self.labels_need)
            for column in (self.y, self.groups)
        )
        for first in range(start, stop, self.chunk_rows):
            last = min(first + self.chunk_rows, stop)
            span = slice(first - start, last - start)
            columns = (None if column is None else column[span] for column in (y, groups))
            yield Rows(first, self.X.read(first, last), *columns)

    def stamp(self, start: int, stop: int) -> str:
        stamps = [part.stamp(start, stop) for part in (self.X, self.y, self.groups) if part]
        return hashlib.sha256(str(stamps).encode()).hexdigest()


def open_zarr(location: str, name: str, options: ReadOptions) -> ZarrDataset:
    group = _open_group(location, name)
    ours = "lsss_dask" in group.attrs
    needs = "all" if ours else "none" if options.allow_empty_chunks else "any"
    if "X" not in group:
        raise InputError(f"{name} has no array X")
    X, shape, chunk_rows, row_bytes = _open_features(group["X"], f"{location}/X", needs)
    label = options.label if options.label and options.label in group else "y"
    y = _open_column(group, location, label) if label in group else None
    if options.group and options.group not in group:
        raise InputError(f"{name} has no array {options.group}")
    groups = _open_column(group, location, options.group) if options.group else None
    check_shapes(name, shape, *(column and column.array.shape for column in (y, groups)))
    return ZarrDataset(
        name=name,
        location=location,
        n_rows=shape[0],
        schema=Schema(shape[1], isinstance(X, CsrFeatures), bool(y), bool(groups)),
        chunk_rows=read_step(shape[0], row_bytes, chunk_rows),
        row_bytes=row_bytes,
        notes=() if ours or y is None else _absent_labels(y, name),
        X=X,
        y=y,
        groups=groups,
        labels_need="all" if ours else "none",
    )


def _open_group(location: str, name: str) -> zarr.Group:
    if not files.exists(location):
        raise InputError(f"{name} does not exist")
    try:
        return zarr.open_group(location, mode="r", use_consolidated=False)
    except (ValueError, TypeError, KeyError, OSError):
        raise InputError(f"{name} is not a Zarr group with arrays X and y") from None


def _open_features(
    node: Any, location: str, needs: str
) -> tuple[DenseFeatures | CsrFeatures, tuple[int, ...], int, int]:
    """The features, their shape, the rows in a stored chunk and the bytes in a row."""
    if isinstance(node, zarr.Array):
        values = _plain(StoredArray(location))
        if node.dtype.kind not in "biuf":
            raise InputError(f"{location} holds {node.dtype}; features must be numbers")
        row_bytes = node.dtype.itemsize * int(np.prod(node.shape[1:]))
        return DenseFeatures(values, needs), node.shape, (*node.chunks, 1)[0], row_bytes
    if node.attrs.get("encoding-type") != "csr_matrix":
        raise InputError(f"{location} is neither an array nor a CSR matrix in AnnData's layout")
    n_rows, n_features = node.attrs["shape"]
    data, indices, indptr = (StoredArray(f"{location}/{p}") for p in ("data", "indices", "indptr"))
    if indptr.array.shape != (n_rows + 1,):
        raise InputError(f"{indptr.location} does not have one entry more than the {n_rows:,} rows")
    row_bytes = 8 + 8 * data.array.shape[0] // max(n_rows, 1)
    return CsrFeatures(data, indices, indptr, n_features, needs), (n_rows, n_features), 1, row_bytes


def _open_column(group: zarr.Group, location: str, name: str) -> StoredArray:
    if not isinstance(group[name], zarr.Array):
        raise InputError(f"{location}/{name} is a group, not an array")
    return _plain(StoredArray(f"{location}/{name}"))


def _plain(stored: StoredArray) -> StoredArray:
    if packing := sorted({"scale_factor", "add_offset"} & set(stored.array.attrs)):
        raise InputError(f"{stored.location} is packed with {packing[0]}; store it decoded")
    return stored


def _absent_labels(y: StoredArray, name: str) -> tuple[str, ...]:
    if y.array.shards or y.array.nchunks > _MOST_CHUNKS_COUNTED:
        return ()
    absent = y.array.nchunks - y.array.nchunks_initialized
    note = f"{absent:,} label chunks of {name} are not stored, and read as {y.array.fill_value}."
    return (note,) if absent else ()
