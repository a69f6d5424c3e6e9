"""Zarr arrays that never read a lost or damaged chunk as data."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike, NDArray
from zarr.codecs import BloscCodec, Crc32cCodec

from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.plain_chunks import PlainChunks, encode


@dataclass(frozen=True)
class StoredArray:
    """An array's location. It opens on first use, so it can be sent to workers."""

    location: str

    def __reduce__(self) -> tuple[type["StoredArray"], tuple[str]]:
        return StoredArray, (self.location,)

    @cached_property
    def array(self) -> "zarr.Array[Any]":
        try:
            return zarr.open_array(files.for_zarr(self.location), mode="r")
        except FileNotFoundError:
            raise InputError(f"there is no Zarr array at {self.location}") from None
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self.location} has unreadable Zarr metadata: {error}") from None

    @property
    def file_rows(self) -> int:
        """The rows in one stored file."""
        return int((self.array.shards or self.array.chunks)[0])

    def read(self, start: int, stop: int, *, needs: str = "all") -> NDArray[Any]:
        """The rows from `start` to `stop`.

        Other writers leave out chunks that hold only the fill value, so `needs` says which of
        the files of a row range must be there: "all", "any" or "none".
        """
        try:
            values = self._decode(start, stop)
        except (InputError, OSError):
            raise
        except Exception as error:  # each codec has its own kind
            raise InputError(
                f"{self.location} has a corrupt chunk in rows {start:,} to {stop - 1:,}: {error}"
            ) from None
        if needs != "none":
            self._require_files(start, stop, needs)
        return values

    @cached_property
    def _plain(self) -> PlainChunks | None:
        return PlainChunks.of(self.array) if files.is_local(self.location) else None

    def _decode(self, start: int, stop: int) -> NDArray[Any]:
        chunks, height = self.chunk_files(start, stop), self.file_rows
        if not (self._plain and chunks):
            return np.asarray(self.array[start:stop])
        values = np.empty((len(chunks), *self.array.chunks), self.array.dtype)
        for rows, (name,) in zip(values, chunks.values(), strict=True):
            try:
                self._plain.decode(np.fromfile(name, np.uint8), rows)
            except FileNotFoundError:
                rows[:] = self.array.fill_value or 0
        return values.reshape(-1, *self.array.shape[1:])[start % height :][: stop - start]

    def stamp(self, start: int, stop: int) -> str:
        stored = [name for names in self.chunk_files(start, stop).values() for name in names]
        return str([self.array.metadata.to_dict(), *map(files.stamp, stored)])

    def _require_files(self, start: int, stop: int, needs: str) -> None:
        for first, names in self.chunk_files(start, stop).items():
            lost = [name for name in names if not files.exists(name)]
            if lost and (needs == "all" or lost == names):
                last = min(first + self.file_rows, self.array.shape[0]) - 1
                hint = "" if needs == "all" else "; if they really are empty, allow empty chunks"
                raise InputError(
                    f"a chunk is missing: nothing is stored for rows {first:,} to {last:,} "
                    f"at {lost[0]}{hint}"
                )

    def chunk_files(self, start: int, stop: int) -> dict[int, list[str]]:
        """The files that hold a row range, by their first row."""
        height, *widths = self.array.shards or self.array.chunks
        across = [
            range(math.ceil(n / w)) for n, w in zip(self.array.shape[1:], widths, strict=True)
        ]
        key = self.array.metadata.encode_chunk_key
        return {
            down * height: [
                f"{self.location}/{key((down, *place))}" for place in itertools.product(*across)
            ]
            for down in range(start // height, math.ceil(stop / height) if stop > start else 0)
        }


def create_array(
    location: str,
    shape: Sequence[int],
    dtype: DTypeLike,
    chunk_rows: int,
    dimensions: Sequence[str],
) -> None:
    """An array of ours: whole rows in each chunk, quick to decompress, with checksums."""
    zarr.create_array(
        files.for_zarr(location),
        shape=tuple(shape),
        chunks=tuple(max(size, 1) for size in (chunk_rows, *shape[1:])),
        dtype=np.dtype(dtype),
        compressors=[BloscCodec(cname="lz4", clevel=3, shuffle="shuffle"), Crc32cCodec()],
        dimension_names=tuple(dimensions),
        zarr_format=3,
        overwrite=True,
    )


def write_rows(location: str, start: int, values: NDArray[Any]) -> None:
    """Write whole chunks of an array of ours, or its last one.

    Empty chunks are stored too, so that a lost one can be told from them.
    """
    stored = StoredArray(location)
    height = stored.file_rows
    assert start % height == 0
    for first, names in stored.chunk_files(start, start + len(values)).items():
        rows = values[first - start :][:height].astype(stored.array.dtype, copy=False)
        if len(rows) < height:
            rows = np.pad(rows, [(0, height - len(rows))] + [(0, 0)] * (rows.ndim - 1))
        for name in names:  # one, or none if the array has no columns
            files.write(name, encode(rows))


def resize(location: str, shape: tuple[int, ...]) -> None:
    zarr.open_array(files.for_zarr(location), mode="r+", zarr_format=3).resize(shape)
