"""A job's summary: a record stored as JSON and one flat array for each type, under one checksum."""

import hashlib
import json
import math
import zlib
from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from lsss_dask.errors import InputError
from lsss_dask.store import migration, records
from lsss_dask.store.arrays.own import OwnArray, create_array
from lsss_dask.store.attributes import read_attributes
from lsss_dask.store.marker import require_marker
from lsss_dask.store.records import Arrays, Record

_CHUNK_VALUES = 1 << 22


class Packed(NamedTuple):
    summary: Any  # strict JSON, in which an array is its type, its start and its shape
    arrays: Arrays  # flat, by the name of their type

    @property
    def checksum(self) -> int:
        total = crc(self.summary)
        for name in sorted(self.arrays):
            total = zlib.crc32(self.arrays[name].data, total)
        return total

    def write_arrays(self, location: str) -> None:
        for name, values in self.arrays.items():
            size = math.ceil(len(values) / (len(values) // _CHUNK_VALUES + 1))
            array = create_array(f"{location}/summary/{name}", values.shape, name, size, [name])
            array.write(0, values)


def pack(record: object) -> Packed:
    """The record as it is stored. Equal arrays, such as splits that models share, are kept once."""
    plain, arrays = records.encode(record)
    parts: dict[str, list[NDArray[Any]]] = {}
    starts: dict[tuple[str, bytes], int] = {}
    sizes: Counter[str] = Counter()

    def placed(value: dict[str, Any]) -> dict[str, Any]:
        if "$array" not in value:
            return value
        array = arrays[value["$array"]]
        name, flat, key = array.dtype.name, array.ravel(), _identity(array)
        if key not in starts:
            starts[key] = sizes[name]
            sizes[name] += flat.size
            parts.setdefault(name, []).append(flat)
        return {"$array": name, "start": starts[key], "shape": list(array.shape)}

    summary = json.loads(json.dumps(plain), object_hook=placed)
    return Packed(summary, {name: np.concatenate(each) for name, each in parts.items()})


def sharing_arrays(record: Record, kind: type[Record]) -> Record:
    """A copy of the record in which equal arrays are one, and nothing is cached."""
    plain, arrays = records.encode(record)
    firsts: dict[object, NDArray[Any]] = {}
    shared = {n: firsts.setdefault((_identity(a), a.shape), a) for n, a in arrays.items()}
    return records.decode(plain, shared.__getitem__, kind)


def read_summary(location: str, kind: type[Record]) -> Record:
    """The summary of the finished output at `location`, in whichever format it was stored."""
    marker, summary = require_marker(location), (read_attributes(location) or {}).get("summary")
    corrupt = InputError(f"the summary of {location} is corrupt: it fails its checksum")
    arrays: Arrays = {}

    @cache
    def array_at(name: str, start: int | None, shape: tuple[int, ...]) -> NDArray[Any]:
        if name not in arrays:
            stored = OwnArray.at(f"{location}/summary/{name}")
            arrays[name] = stored.read(0, stored.shape[0])
        if start is None:  # it is stored by itself
            return arrays[name]
        return arrays[name][start : start + math.prod(shape)].reshape(shape)

    try:
        tree = records.restore(
            summary, lambda at: array_at(at["$array"], at.get("start"), tuple(at.get("shape", ())))
        )
    except InputError:
        raise
    except (ValueError, TypeError):
        raise corrupt from None
    if Packed(summary, migration.checksummed(arrays, marker.format)).checksum != marker.checksum:
        raise corrupt
    try:
        return records.convert(migration.upgraded(tree, marker.kind, marker.format), kind)
    except msgspec.ValidationError as error:  # it has passed its checksum, so this is no damage
        raise InputError(f"{location} is from another version of lsss-dask ({error})") from None


def _identity(array: NDArray[Any]) -> tuple[str, bytes]:
    return array.dtype.name, hashlib.sha256(array.ravel().data).digest()


def crc(plain: Any) -> int:
    return zlib.crc32(json.dumps(plain, sort_keys=True).encode())
