"""Finished pieces of work, one file each, so that a job that runs again can skip them."""

import io
import json
from functools import partial
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import NDArray

from lsss_dask.store import files, records
from lsss_dask.store.records import Record

_RECORD = "(record)"  # which no array's name can be
_VALUES = "(values)"  # ends the name of the distinct values that an array's bytes point to
_HEAD = 4096


def save(location: str, stamp: str, record: object) -> None:
    """`stamp` stands for everything that `record` was computed from."""
    plain, arrays = records.encode(record)
    text, content = json.dumps(plain), io.BytesIO()
    members: dict[str, Any] = {_RECORD: np.array(text.encode())}
    for name, array in arrays.items():
        members |= _packed(name, array)
    np.savez(content, **members)
    whole = '{"$frame": null}' not in text  # or else it serves this run, and no later one
    _write(location, stamp if whole else "", content.getvalue())


def load(location: str, stamp: str | None, kind: type[Record]) -> Record | None:
    """The record, unless it is absent, damaged or (if `stamp` is given) out of date."""
    content = _read(location, stamp)
    if content is None:
        return None
    members = np.load(io.BytesIO(content))
    return records.decode(json.loads(members[_RECORD].item()), partial(_unpacked, members), kind)


def write_receipt(location: str, stamp: str, value: int = 0) -> None:
    """A checkpoint of one number."""
    _write(location, stamp, str(value).encode())


def read_receipt(location: str, stamp: str) -> int | None:
    content = _read(location, stamp)
    return None if content is None else int(content)


def _packed(name: str, array: NDArray[Any]) -> dict[str, Any]:
    """A forest's scores take few values, and a byte for each row is written much sooner."""
    is_long = array.dtype == np.float64 and array.ndim == 1 and len(array) > 4 * _HEAD
    if is_long and len(np.unique(array[:_HEAD])) <= 256:
        import pyarrow as pa

        coded = pa.array(array.view(np.int64)).dictionary_encode()  # by bits, so NaN and -0 survive
        if len(coded.dictionary) <= 256:
            values = coded.dictionary.to_numpy().view(np.float64)
            return {name: coded.indices.to_numpy().astype(np.uint8), name + _VALUES: values}
    return {name: array}


def _unpacked(members: Any, name: str) -> Any:
    values = members.get(name + _VALUES)
    return members[name] if values is None else values.take(members[name])


def _write(location: str, stamp: str, content: bytes) -> None:
    files.write(location, _heading(content, stamp) + b"\n" + content)


def _read(location: str, stamp: str | None) -> bytes | None:
    heading, _, content = (files.read(location) or b"").partition(b"\n")
    if stamp is None:
        return content if heading.startswith(_heading(content, "")) else None
    return content if heading == _heading(content, stamp) else None


def _heading(content: bytes, stamp: str) -> bytes:
    return f"{google_crc32c.value(content):08x} {stamp}".encode()
