"""Checksums of a job's inputs, by which export later knows that their rows are still the same.

A Zarr store's is of its rows, taken as they pass through the cache on their way to be scored. A
table's is of its files' bytes, since export writes columns that no job reads. Either is a sum over
pieces, so it does not depend on how those are dealt among tasks.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import google_crc32c
import numpy as np
import scipy.sparse as sp
from dask.task_spec import TaskRef

from lsss_dask.data.dataset import Block, Dataset, MemoryDataset, checksum
from lsss_dask.data.origin import Origin
from lsss_dask.data.rows import Rows
from lsss_dask.engine.graph import MOST_TASKS, Graph, block_rows
from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.parts import data_files

STAGE = "taking checksums"

_MODULUS = 1 << 53  # any reader of JSON holds numbers below this exactly
_RANGE_BYTES = 1 << 27  # part of the stored format
_READ_BYTES = 1 << 20
_SMALL_BYTES = 1 << 24
_MOST_UNREAD = 8  # files are checksummed up to this many times the size of their features

#: For Dask collections and open Zarr arrays: the rows in a job's blocks, and each one's checksum.
#: Only the result that the job returned can export these, and it keeps their data sets alive.
OF_BLOCKS = WeakKeyDictionary[Dataset, tuple[int, Sequence[int]]]()


class ByteRange(NamedTuple):
    location: str
    name: str  # within the input
    start: int
    stamp: str | None


@dataclass(frozen=True, eq=False)
class RowChecksum:
    """A wrapper of a data set's transform that checksums each piece before transforming it."""

    data: Dataset
    pieces: dict[int, int] = field(default_factory=dict)

    def __call__(self, rows: Rows) -> Rows:
        data, origin = self.data, self.data.origin
        # Export reads the groups of our own stores even if the job did not.
        unread = ("group",) if origin and not origin.options.group else ()
        for first in range(0, len(rows), data.chunk_rows):
            piece = rows[first : first + data.chunk_rows] if len(rows) > data.chunk_rows else rows
            X, roles = piece.X, sorted(piece.extra.keys() - unread)
            columns = [X.data, X.indices, X.indptr] if sp.issparse(X) else [X]
            columns += [c for c in (piece.y, *map(piece.extra.get, roles)) if c is not None]
            self.pieces[piece.start] = _hashed(piece.start, *map(_crc, columns))
        return data.transform(rows) if data.transform else rows

    @property
    def value(self) -> int:
        return total(self.pieces.values())


def is_of_rows(data: Dataset) -> bool:
    """Whether the input's checksum is taken of its rows (Zarr), not of its files' bytes."""
    return bool(data.origin and data.origin.piece_rows and data.origin.location == data.location)


def is_lazy_without_origin(data: Dataset) -> bool:
    """Whether it is read anew each time from somewhere that a stored result could not name."""
    return data.origin is None and not isinstance(data, MemoryDataset)


def checksummed(block: Block) -> tuple[Block, RowChecksum]:
    """Return a block that checksums its rows as they are read, and that running checksum."""
    seen = RowChecksum(block.data)
    return replace(block, data=replace(block.data, transform=seen)), seen


def of_block(block: Block) -> int:
    block, seen = checksummed(block)
    for _ in block:
        pass
    return seen.value


def add_for_rows(graph: Graph, data: Dataset) -> TaskRef:
    blocks = graph.blocks(data, block_rows(data))
    return graph.reduce(STAGE, total, [graph.add(STAGE, of_block, block) for block in blocks])


def add_for_bytes(graph: Graph, ranges: Sequence[ByteRange]) -> TaskRef:
    n_bytes = sum(min(_size(each.location), _RANGE_BYTES) for each in ranges)
    n_tasks = min(n_bytes // _RANGE_BYTES + 1, MOST_TASKS)
    shares = [tuple(ranges[first::n_tasks]) for first in range(n_tasks)]
    return graph.reduce(STAGE, total, [graph.add(STAGE, of_bytes, share) for share in shares])


def byte_ranges(location: str) -> list[ByteRange]:
    return [
        ByteRange(file.location, file.location[len(location) :], start, files.stamp(file.location))
        for file in data_files(location)
        for start in range(0, _size(file.location), _RANGE_BYTES)
    ]


def is_as_opened(origin: Origin) -> bool:
    """Whether the files are unchanged since opening, so a checksum is of the rows the job read."""
    return files.joint_stamp(file.location for file in data_files(origin.location)) == origin.stamp


def is_worth_reading(data: Dataset, ranges: Sequence[ByteRange]) -> bool:
    """Whether reading the files again for a checksum is cheap beside the job.

    It is not for a large remote input, or for one that is mostly unused columns.
    """
    n_bytes = sum(map(_size, {each.location for each in ranges}))
    local = all(files.is_local(each.location) for each in ranges)
    return n_bytes <= max(_SMALL_BYTES, local * _MOST_UNREAD * data.n_rows * data.row_bytes)


def total(checksums: Iterable[int]) -> int:
    return sum(checksums) % _MODULUS


def recorded(value: Any, known: Mapping[Origin, Origin]) -> Any:
    """Return `value` with each `Origin` in it, however deep, replaced by its entry in `known`."""
    if isinstance(value, Origin):
        return replace(known.get(replace(value, group=None), value), group=value.group)
    if type(value) in (tuple, list):
        items = [recorded(each, known) for each in value]
        return (
            value if all(a is b for a, b in zip(items, value, strict=True)) else type(value)(items)
        )
    if not is_dataclass(value) or isinstance(value, type):
        return value
    new = {f.name: recorded(getattr(value, f.name), known) for f in fields(value) if f.init}
    changed = {name: each for name, each in new.items() if each is not getattr(value, name)}
    return replace(value, **changed) if changed else value


def of_bytes(ranges: Sequence[ByteRange]) -> int:
    return total(map(_of_range, ranges))


def _of_range(part: ByteRange) -> int:
    (fs, path), crc = files.filesystem(part.location), 0
    with fs.open(path, "rb") as file:
        if part.start:
            file.seek(part.start)
        for _ in range(_RANGE_BYTES // _READ_BYTES):
            crc = google_crc32c.extend(crc, file.read(_READ_BYTES))
    if files.stamp(part.location) != part.stamp:
        raise InputError(f"{part.location} changed while it was read")
    return _hashed(part.name, part.start, crc)


def _size(location: str) -> int:
    fs, path = files.filesystem(location)
    return int(fs.size(path) or 0)


def _crc(column: Any) -> int:
    if not (isinstance(column, np.ndarray) and column.dtype.kind in "biuf"):
        return checksum([column])
    flat = np.ascontiguousarray(column).reshape(-1).view(np.uint8)
    flat.flags.writeable = False  # which google_crc32c insists on
    return int(google_crc32c.value(flat))


def _hashed(*values: int | str) -> int:
    """Hash the values. CRCs are linear, so changes in two pieces could cancel in a plain sum."""
    return int.from_bytes(hashlib.blake2b(ascii(values).encode(), digest_size=8).digest())
