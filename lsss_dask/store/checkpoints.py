"""Finished pieces of work, one file each, so that a job that runs again can skip them."""

import io
import json
from typing import Any

import google_crc32c
import numpy as np

from lsss_dask.store import files, records
from lsss_dask.store.records import Record

_RECORD = "(record)"  # which no array's name can be


def save(location: str, stamp: str, record: object) -> None:
    """`stamp` stands for everything that `record` was computed from."""
    plain, arrays = records.encode(record)
    text, content = json.dumps(plain), io.BytesIO()
    members: dict[str, Any] = arrays | {_RECORD: np.array(text.encode())}
    np.savez(content, **members)
    whole = '{"$frame": null}' not in text  # or else it serves this run, and no later one
    _write(location, stamp if whole else "", content.getvalue())


def load(location: str, stamp: str | None, kind: type[Record]) -> Record | None:
    """The record, unless it is absent, damaged or (if `stamp` is given) out of date."""
    content = _read(location, stamp)
    if content is None:
        return None
    arrays = np.load(io.BytesIO(content))
    return records.decode(json.loads(arrays[_RECORD].item()), arrays.__getitem__, kind)


def write_receipt(location: str, stamp: str, value: int = 0) -> None:
    """A checkpoint of one number."""
    _write(location, stamp, str(value).encode())


def read_receipt(location: str, stamp: str) -> int | None:
    content = _read(location, stamp)
    return None if content is None else int(content)


def _write(location: str, stamp: str, content: bytes) -> None:
    files.write(location, _heading(content, stamp) + b"\n" + content)


def _read(location: str, stamp: str | None) -> bytes | None:
    heading, _, content = (files.read(location) or b"").partition(b"\n")
    if stamp is None:
        return content if heading.startswith(_heading(content, "")) else None
    return content if heading == _heading(content, stamp) else None


def _heading(content: bytes, stamp: str) -> bytes:
    return f"{google_crc32c.value(content):08x} {stamp}".encode()
