"""Finished pieces of work, one file each, so that a job that runs again can skip them."""

from typing import Any

import google_crc32c
import msgspec
import numpy as np
from numcodecs import blosc

from lsss_dask.store import files, records
from lsss_dask.store.records import Record


class _Packed(msgspec.Struct):
    stamp: str
    record: bytes  # JSON, which unlike MessagePack holds integers of any size
    arrays: dict[str, tuple[str, tuple[int, ...], bytes]]


def save(location: str, stamp: str, record: object) -> None:
    """`stamp` stands for everything that `record` was computed from."""
    plain, arrays = records.encode(record)
    packed = {name: (a.dtype.str, a.shape, _compress(a)) for name, a in arrays.items()}
    text = msgspec.json.encode(plain)
    whole = b'{"$frame":null}' not in text  # or else it serves this run, and no later one
    content = msgspec.msgpack.encode(_Packed(stamp if whole else "", text, packed))
    files.write(location, _checksum(content) + content)


def load(location: str, stamp: str | None, kind: type[Record]) -> Record | None:
    """The record, unless it is absent, damaged or (if `stamp` is given) out of date."""
    content = files.read(location)
    if content is None or content[:4] != _checksum(content[4:]):
        return None
    try:
        packed = msgspec.msgpack.decode(memoryview(content)[4:], type=_Packed)
    except msgspec.ValidationError:  # another version's
        return None
    if stamp is not None and packed.stamp != stamp:
        return None
    arrays = {name: _decompress(*array) for name, array in packed.arrays.items()}
    return records.decode(msgspec.json.decode(packed.record), arrays.__getitem__, kind)


def write_receipt(location: str, stamp: str, value: int = 0) -> None:
    """A checkpoint of one number."""
    content = f"{stamp} {value}".encode()
    files.write(location, _checksum(content) + content)


def read_receipt(location: str, stamp: str) -> int | None:
    content = files.read(location) or b""
    found, _, value = content[4:].rpartition(b" ")
    return int(value) if (content[:4], found) == (_checksum(content[4:]), stamp.encode()) else None


def _compress(array: Any) -> bytes:
    if not array.size:
        return b""
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return bytes(blosc.compress(flat, b"lz4", 1, blosc.NOSHUFFLE))


def _decompress(dtype: str, shape: tuple[int, ...], content: bytes) -> Any:
    array = np.empty(shape, dtype)
    if content:
        blosc.decompress(content, array.reshape(-1).view(np.uint8))
    return array


def _checksum(content: bytes) -> bytes:
    return int(google_crc32c.value(content)).to_bytes(4)
