"""Arrays of ours: whole rows in each chunk, every chunk stored, Blosc-LZ4 and then CRC-32C.

With one layout there is nothing to work out, so a job need not import Zarr to write its result.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.arrays.plain_chunks import PlainChunks, encode


@dataclass(frozen=True)
class OwnArray:
    location: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunk_rows: int

    @classmethod
    def at(cls, location: str) -> Self:
        content = files.read(f"{location}/zarr.json")
        if content is None:
            raise InputError(f"there is no Zarr array at {location}")
        try:
            found = json.loads(content)
            chunk_rows = found["chunk_grid"]["configuration"]["chunk_shape"][0]
            return cls(location, tuple(found["shape"]), np.dtype(found["data_type"]), chunk_rows)
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(f"{location} has unreadable Zarr metadata: {error}") from None

    def chunk_file(self, row: int) -> str:
        return f"{self.location}/c/{row // self.chunk_rows}{'/0' * (len(self.shape) - 1)}"

    def read(self, start: int, stop: int) -> NDArray[Any]:
        firsts = range(start - start % self.chunk_rows, stop, self.chunk_rows)
        chunks = np.empty((len(firsts), self.chunk_rows, *self.shape[1:]), self.dtype)
        for first, rows in zip(firsts, chunks, strict=True):
            if rows.size:
                self._fill(rows, first)
        values = chunks.reshape(len(firsts) * self.chunk_rows, *self.shape[1:])
        return values[start % self.chunk_rows :][: stop - start]

    def write(self, start: int, values: NDArray[Any]) -> None:
        """Write whole chunks, or the last one."""
        assert start % self.chunk_rows == 0
        for first in range(0, len(values) if values.size else 0, self.chunk_rows):
            rows = values[first : first + self.chunk_rows].astype(self.dtype, copy=False)
            if short := self.chunk_rows - len(rows):
                rows = np.pad(rows, [(0, short)] + [(0, 0)] * (rows.ndim - 1))
            files.write(self.chunk_file(start + first), encode(rows))

    def _fill(self, rows: NDArray[Any], first: int) -> None:
        name, last = self.chunk_file(first), min(first + self.chunk_rows, self.shape[0]) - 1
        content = files.read(name)
        if content is None:
            raise missing_chunk(name, first, last)
        try:
            PlainChunks("blosc", checksummed=True).decode(np.frombuffer(content, np.uint8), rows)
        except (ValueError, RuntimeError) as error:
            raise corrupt_chunk(self.location, first, last, error) from None


def create_array(
    location: str,
    shape: Sequence[int],
    dtype: DTypeLike,
    chunk_rows: int,
    dimensions: Sequence[str],
) -> OwnArray:
    """Write the metadata. Chunks that are there stay, so this also resizes an array."""
    kind = np.dtype(dtype)
    if kind.kind not in "biuf":
        raise TypeError(f"cannot store an array of {kind}")
    chunks = [max(int(size), 1) for size in (chunk_rows, *shape[1:])]
    blosc = {"cname": "lz4", "clevel": 3, "shuffle": "shuffle", "blocksize": 0}
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(map(int, shape)),
        "data_type": kind.name,
        "fill_value": kind.type(0).item(),
        "dimension_names": list(dimensions),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "blosc", "configuration": {"typesize": kind.itemsize, **blosc}},
            {"name": "crc32c"},
        ],
        "attributes": {},
    }
    files.write(f"{location}/zarr.json", json.dumps(metadata, indent=1).encode())
    return OwnArray(location, tuple(shape), kind, chunks[0])


def missing_chunk(name: str, first: int, last: int, advice: str = "") -> InputError:
    return InputError(
        f"a chunk is missing: nothing is stored for rows {first:,} to {last:,} at {name}{advice}"
    )


def corrupt_chunk(location: str, first: int, last: int, error: Exception) -> InputError:
    return InputError(f"{location} has a corrupt chunk in rows {first:,} to {last:,}: {error}")
