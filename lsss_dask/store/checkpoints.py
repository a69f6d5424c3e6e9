"""Finished pieces of work, one file each, so that a job that runs again can skip them."""

import json
from functools import partial
from typing import Any

import google_crc32c
import msgspec
import numpy as np
from numcodecs import blosc
from numpy.typing import NDArray

from lsss_dask.store import files, records
from lsss_dask.store.records import Record

_VALUES = "(values)"  # ends the name of the distinct values that an array's bytes point to
_PROBED_VALUES = 4096
_MOST_COMPRESSED = 1 << 30  # bytes at a time, which is within Blosc's limit


def save(location: str, stamp: str, record: object) -> None:
    """Write `record` as a checkpoint. `stamp` identifies everything that it was computed from."""
    plain, arrays = records.encode(record)
    text = json.dumps(plain)
    members: dict[str, Any] = {}
    for name, array in arrays.items():
        members |= {key: _compressed(each) for key, each in _packed(name, array).items()}
    whole = '{"$frame": null}' not in text  # if a frame was lost, no later run may reuse it
    _write(location, stamp if whole else "", msgspec.msgpack.encode((text, members)))


def load(location: str, stamp: str | None, kind: type[Record]) -> Record | None:
    """The record, unless it is absent, damaged or (if `stamp` is given) out of date."""
    content = _read(location, stamp)
    if content is None:
        return None
    text, members = msgspec.msgpack.decode(content)
    return records.decode(json.loads(text), partial(_unpacked, members), kind)


def write_receipt(location: str, stamp: str, value: int = 0) -> None:
    """Write a checkpoint of one number."""
    _write(location, stamp, str(value).encode())


def read_receipt(location: str, stamp: str) -> int | None:
    content = _read(location, stamp)
    return None if content is None else int(content)


def _packed(name: str, array: NDArray[Any]) -> dict[str, Any]:
    """Return the arrays to store: byte codes and their values, if a long array has few values.

    A forest's scores are such an array, and a byte for each row is much quicker to write.
    """
    is_long = array.dtype == np.float64 and array.ndim == 1 and len(array) > 4 * _PROBED_VALUES
    if is_long and len(np.unique(array[:_PROBED_VALUES])) <= 256:
        import pyarrow as pa

        coded = pa.array(array.view(np.int64)).dictionary_encode()  # by bits, so NaN and -0 survive
        if len(coded.dictionary) <= 256:
            values = coded.dictionary.to_numpy().view(np.float64)
            return {name: coded.indices.to_numpy().astype(np.uint8), name + _VALUES: values}
    return {name: array}


def _unpacked(members: dict[str, Any], name: str) -> Any:
    array, values = _decompressed(*members[name]), members.get(name + _VALUES)
    return array if values is None else _decompressed(*values).take(array)


def _compressed(array: NDArray[Any]) -> tuple[Any, ...]:
    """Compress an array, and return the arguments of `_decompressed`."""
    order: Any = "F" if array.flags.fnc else "C"
    flat, size = array.ravel(order).view(np.uint8), _MOST_COMPRESSED
    shuffle = blosc.SHUFFLE if array.dtype.kind == "f" else blosc.BITSHUFFLE
    pieces = [
        blosc.compress(flat[first : first + size], b"lz4", 3, shuffle, typesize=array.itemsize)
        for first in range(0, len(flat), size)
    ]
    return array.shape, array.dtype.str, order, pieces


def _decompressed(shape: list[int], dtype: str, order: Any, pieces: list[bytes]) -> NDArray[Any]:
    array = np.empty(shape, dtype, order)
    flat = array.ravel(order).view(np.uint8)
    for number, piece in enumerate(pieces):
        blosc.decompress(piece, flat[number * _MOST_COMPRESSED :])
    return array


def _write(location: str, stamp: str, content: bytes) -> None:
    files.write(location, _heading(content, stamp) + b"\n" + content)


def _read(location: str, stamp: str | None) -> bytes | None:
    heading, _, content = (files.read(location) or b"").partition(b"\n")
    if stamp is None:
        return content if heading.startswith(_heading(content, "")) else None
    return content if heading == _heading(content, stamp) else None


def _heading(content: bytes, stamp: str) -> bytes:
    return f"{google_crc32c.value(content):08x} {stamp}".encode()
