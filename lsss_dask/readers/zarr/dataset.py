"""Zarr arrays as a data set."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from lsss_dask.data.dataset import Dataset, MemoryDataset, check_shapes, keys_only, read_step
from lsss_dask.data.roles import as_role
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.readers.zarr.arrays import CsrFeatures, Values
from lsss_dask.readers.zarr.columns import Column, StoredColumn

_MOST_CHUNKS_COUNTED = 50_000


@dataclass(frozen=True, kw_only=True, eq=False)
class LoadedStore(MemoryDataset):
    """All the rows of a store that only this process can open."""

    label_found: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class ZarrDataset(Dataset):
    X: Values | CsrFeatures
    y: Column | None
    groups: Column | None
    roles: Mapping[str, StoredColumn] = field(default_factory=dict)  # subject, time and weight
    time_forms: frozenset[str] | None = None  # of another writer's times
    #: Of the rows in the file that was ingested. Only our stores have them.
    numbers: StoredColumn | None = None
    label_found: bool = True  # false if the label that was asked for is not one of its arrays

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        y, groups = (c.read(start, stop) if c else None for c in (self.y, self.groups))
        extra = {"group": groups} | {role: self._role(role, start, stop) for role in self.roles}
        for first in range(start, stop, self.chunk_rows):
            last = min(first + self.chunk_rows, stop)
            span = slice(first - start, last - start)
            own = {role: values[span] for role, values in extra.items() if values is not None}
            yield Rows(self.X.read(first, last), None if y is None else y[span], own, start=first)

    def stamp(self, start: int, stop: int, plain: bool = False) -> str:
        parts = (self.X, self.y, self.groups, *self.roles.values())
        stamps = [part.stamp(start, stop, plain) for part in parts if part]
        return hashlib.sha256(str(stamps).encode()).hexdigest()

    def part(self, start: int, stop: int) -> Self:
        return replace(self, y=self.y and self.y.part(start, stop))

    def read_keys(self, start: int, stop: int) -> Iterator[Rows]:
        y, groups = (c.read(start, stop) if c else None for c in (self.y, self.groups))
        yield keys_only(y, groups, start)

    def row_numbers(self, start: int, stop: int) -> Any:
        return self.numbers.read(start, stop) if self.numbers else np.arange(start, stop)

    def loaded(self) -> LoadedStore:
        [rows] = replace(self, chunk_rows=self.n_rows).read(0, self.n_rows)
        described = {each.name: getattr(self, each.name) for each in fields(Dataset)}
        described["location"] = None
        return LoadedStore(
            **described,
            rows=rows,
            numbers=self.row_numbers(0, self.n_rows),
            label_found=self.label_found,
        )

    def _role(self, role: str, start: int, stop: int) -> Any:
        values = self.roles[role].read(start, stop)
        if self.numbers:  # our own stores hold them converted
            return values
        return as_role(role, values, self.name, self.time_forms)


def dataset_of(
    name: str,
    location: str,
    X: Values | CsrFeatures,
    y: Column | None,
    groups: Column | None = None,
    roles: Mapping[str, StoredColumn] | None = None,
) -> ZarrDataset:
    check_shapes(name, X.shape, *(column.shape if column else None for column in (y, groups)))
    n_rows, n_features = X.shape
    for role, column in (roles or {}).items():
        if column.shape != (n_rows,):
            raise InputError(f"{name} has {n_rows:,} rows, but {role}s of shape {column.shape}")
    if isinstance(X, Values):
        array = X.stored.array
        stored_rows, row_bytes = array.chunks[0], array.dtype.itemsize * n_features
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
        roles=roles or {},
    )


def _absent_labels(y: Values, name: str) -> tuple[str, ...]:
    array = y.stored.array
    countable = not (array.shards or y.stored.location.startswith(("http://", "https://")))
    if y.stored.absent == "never" or not countable or array.nchunks > _MOST_CHUNKS_COUNTED:
        return ()
    absent = array.nchunks - array.nchunks_initialized
    note = f"{absent:,} label chunks of {name} are not stored, and read as {array.fill_value}."
    return (note,) if absent else ()
