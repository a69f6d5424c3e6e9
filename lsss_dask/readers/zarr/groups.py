"""A Zarr group with arrays `X` and `y`, ours or another writer's, as a data set."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import zarr

from lsss_dask.data.dataset import Dataset, check_shapes, one_column, read_step
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import as_array
from lsss_dask.readers.zarr.arrays import (
    CsrFeatures,
    HeldColumn,
    StoredColumn,
    Values,
    dimensions,
    open_column,
    open_features,
)
from lsss_dask.store import files
from lsss_dask.store.attributes import read_attributes
from lsss_dask.store.row_writer import FORMAT, Description

_MOST_CHUNKS_COUNTED = 50_000
_LABELS_A_READ = 1 << 22
_STAMPED_RANGES = 16  # asking about every chunk of a huge store would delay each job's start

Column = StoredColumn | HeldColumn


@dataclass(frozen=True, kw_only=True, eq=False)
class ZarrDataset(Dataset):
    X: Values | CsrFeatures
    y: Column | None
    groups: Column | None
    numbers: StoredColumn | None = None  # of the rows in the file that was ingested

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        y, groups = (c.read(start, stop) if c else None for c in (self.y, self.groups))
        for first in range(start, stop, self.chunk_rows):
            last = min(first + self.chunk_rows, stop)
            span = slice(first - start, last - start)
            labels, sources = (None if column is None else column[span] for column in (y, groups))
            yield Rows(self.X.read(first, last), labels, start=first).assign(group=sources)

    def stamp(self, start: int, stop: int) -> str:
        stamps = [part.stamp(start, stop) for part in (self.X, self.y, self.groups) if part]
        return hashlib.sha256(str(stamps).encode()).hexdigest()

    def part(self, start: int, stop: int) -> Self:
        return replace(self, y=self.y and self.y.part(start, stop))

    def labels(self) -> Iterator[Any]:
        assert self.y
        for start in range(0, self.n_rows, _LABELS_A_READ):
            yield self.y.read(start, min(start + _LABELS_A_READ, self.n_rows))

    def row_numbers(self, start: int, stop: int) -> Any:
        return self.numbers.read(start, stop) if self.numbers else np.arange(start, stop)


def open_zarr(location: str, name: str, options: ReadOptions) -> ZarrDataset:
    try:
        data = _open_group(_root(location, name), location, name, options)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"{name} has unreadable Zarr metadata: {error}") from None
    starts = np.unique(np.linspace(0, data.n_rows - 1, _STAMPED_RANGES, dtype=int)).tolist()
    stamps = str([data.stamp(start, start + 1) for start in starts]).encode()
    return replace(data, origin=Origin(location, hashlib.sha256(stamps).hexdigest(), options))


def open_arrays(name: str, X: Any, y: Any, options: ReadOptions) -> ZarrDataset:
    """Zarr arrays that the user opened. `X` must have a `location_of`; `y` may be anything."""
    location, labels = str(location_of(X)), location_of(y)
    features = open_features(X, location, "none" if options.allow_empty_chunks else "any")
    if labels:
        return _dataset(name, location, features, open_column(y, labels, "none"), None)
    held = None if y is None else HeldColumn(one_column(np.asarray(y)))
    return _dataset(name, location, features, held, None)


def has_own_groups(location: str) -> bool:
    """Whether this is a store of ours that has groups."""
    described = (read_attributes(location) or {}).get("lsss_dask")
    return bool(described and described["schema"]["grouped"])


def location_of(node: Any) -> str | None:
    """Where a Zarr array or group is, if other processes can open it there."""
    store = node.store if isinstance(node, zarr.Array | zarr.Group) else None
    if isinstance(store, zarr.storage.LocalStore):
        return files.locate(store.root / node.path)
    if isinstance(store, zarr.storage.FsspecStore):
        return files.locate(store.fs.unstrip_protocol(f"{store.path}/{node.path}"))
    return None


def _root(location: str, name: str) -> zarr.Group:
    try:
        return zarr.open_group(files.for_zarr(location), mode="r", use_consolidated=False)
    except (ValueError, TypeError, KeyError, OSError):
        if not files.exists(location):
            raise InputError(f"{name} does not exist") from None
        fix = "; unpack it first" if location.lower().endswith(".zip") else ""
        raise InputError(f"{name} is not a Zarr group with arrays X and y{fix}") from None


def _open_group(group: zarr.Group, location: str, name: str, options: ReadOptions) -> ZarrDataset:
    if "X" not in group:
        raise InputError(f"{name} has no array X")
    if "lsss_dask" in group.attrs:
        return _open_ours(group, location, name, options)
    X = open_features(group["X"], f"{location}/X", "none" if options.allow_empty_chunks else "any")
    y = _find_column(group, location, options.label) or _find_column(group, location, "y")
    groups = _find_column(group, location, options.group)
    if options.group and not groups:
        raise InputError(f"{name} has no array {options.group}")
    axes = dimensions(X.stored.array) if isinstance(X, Values) else []
    if (
        y
        and len(axes) == 2
        and axes[0] != axes[1]
        and dimensions(y.values.stored.array) == axes[1:]
    ):
        raise InputError(f"X of {name} has dimensions {axes}, but its rows must come first")
    data = _dataset(name, location, X, y, groups)
    names = _feature_names(group, location, axes, data.schema.n_features)
    return replace(data, schema=replace(data.schema, feature_names=names))


def _open_ours(group: zarr.Group, location: str, name: str, options: ReadOptions) -> ZarrDataset:
    described = msgspec.convert(group.attrs["lsss_dask"], Description, str_keys=True)
    if described.format > FORMAT:
        raise InputError(f"{name} was written by a newer lsss-dask; upgrade this one")
    schema = described.schema
    if options.group and not schema.grouped:
        raise InputError(f"{name} has no groups; ingest it with --group")

    def column(array: str, names: Any = ()) -> StoredColumn:
        decoded = as_array(names)
        stored = open_column(group[array], f"{location}/{array}", "all")
        return replace(stored, names=decoded if decoded.dtype == object else None)

    y = column("y", schema.label_names) if schema.labelled else None
    groups = column("groups", schema.group_names) if options.group else None
    data = _dataset(name, location, open_features(group["X"], f"{location}/X", "all"), y, groups)
    schema = schema if groups else replace(schema, grouped=False, group_names=())
    return replace(data, schema=schema, notes=described.notes, numbers=column("row"))


def _dataset(
    name: str, location: str, X: Values | CsrFeatures, y: Column | None, groups: Column | None
) -> ZarrDataset:
    check_shapes(name, X.shape, *(column.shape if column else None for column in (y, groups)))
    n_rows, n_features = X.shape
    if isinstance(X, Values):
        stored_rows, row_bytes = (
            X.stored.array.chunks[0],
            X.stored.array.dtype.itemsize * n_features,
        )
    else:
        stored_rows, row_bytes = 1, 8 + 8 * X.data.array.shape[0] // n_rows
    return ZarrDataset(
        name=name,
        location=location,
        n_rows=n_rows,
        schema=Schema(n_features, isinstance(X, CsrFeatures), bool(y), bool(groups)),
        chunk_rows=read_step(n_rows, row_bytes, stored_rows),
        row_bytes=row_bytes,
        notes=_absent_labels(y.values, name) if isinstance(y, StoredColumn) else (),
        X=X,
        y=y,
        groups=groups,
    )


def _find_column(group: zarr.Group, location: str, name: str | None) -> StoredColumn | None:
    """An array of the group, or a column of AnnData's `obs`."""
    for path in (name, f"obs/{name}") if name else ():
        if path in group:
            return open_column(group[path], f"{location}/{path}", "none")
    return None


def _feature_names(
    group: zarr.Group, location: str, axes: list[str | None], n_features: int
) -> tuple[str, ...] | None:
    """xarray's coordinate along the features or AnnData's `var_names`, if they are real names."""
    path = (
        f"var/{group['var'].attrs.get('_index')}" if "var" in group else "".join(map(str, axes[1:]))
    )
    column = _find_column(group, location, path)
    if column is None or column.shape != (n_features,):
        return None
    values = column.read(0, n_features)
    names = tuple(v.decode() if isinstance(v, bytes) else str(v) for v in values.tolist())
    real = values.dtype.kind in "OSTU" and names != tuple(map(str, range(n_features)))
    return names if real and len(set(names)) == n_features else None


def _absent_labels(y: Values, name: str) -> tuple[str, ...]:
    array = y.stored.array
    countable = not (array.shards or y.stored.location.startswith(("http://", "https://")))
    if y.needs == "all" or not countable or array.nchunks > _MOST_CHUNKS_COUNTED:
        return ()
    absent = array.nchunks - array.nchunks_initialized
    note = f"{absent:,} label chunks of {name} are not stored, and read as {array.fill_value}."
    return (note,) if absent else ()
