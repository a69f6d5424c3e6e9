"""Any writer's array, read by ranges of rows."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import zarr
from numpy.typing import NDArray

from lsss_dask.errors import InputError
from lsss_dask.store import files
from lsss_dask.store.arrays import absence
from lsss_dask.store.arrays.opening import read_only_store
from lsss_dask.store.arrays.own import corrupt_chunk, missing_chunk
from lsss_dask.store.arrays.plain_chunks import PlainChunks

#: Which chunks may be absent. Other writers leave out those that hold only the fill value.
Absent: TypeAlias = Literal["never", "plausible", "always"]

_ADVICE = (
    ", and the stored chunks do not suggest that it held only {fill!r}; restore it, or if it did, "
    "pass --allow-empty-chunks (allow_empty_chunks=True)"
)


@dataclass(frozen=True, eq=False)
class StoredArray:
    """An array's location. It opens on first use, so it can be sent to workers."""

    location: str
    absent: Absent = "never"
    opened: Any = None  # the open array, if no other process could open it
    _accepted: set[absence.Gap] = field(default_factory=set)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredArray, (self.location, self.absent, self.opened)

    @cached_property
    def array(self) -> "zarr.Array[Any]":
        try:
            if self.opened is not None:
                return self.opened  # type: ignore[no-any-return]
            return zarr.open_array(read_only_store(self.location), mode="r")
        except FileNotFoundError:
            raise InputError(f"there is no Zarr array at {self.location}") from None
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"{self.location} has unreadable Zarr metadata: {error}") from None

    @cached_property
    def grid(self) -> absence.Grid:
        """The grid of stored files, which are shards if the array has those."""
        array = self.array
        fill = np.zeros((), array.dtype)[()] if array.fill_value is None else array.fill_value
        tile = array.shards or array.chunks
        return absence.Grid(array.shape, tile, fill, self._is_stored, self._values)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        values = self._values((slice(start, stop),))
        if self.absent != "always":
            for place in self._places(start, stop):
                rows, *columns = self.grid.region(place)
                part = values[max(rows.start - start, 0) : rows.stop - start, *columns]
                if self.grid.is_empty(part) and not self._is_stored(place):
                    self._require_empty(place)
        return values

    def stamp(self, start: int, stop: int, plain: bool = False) -> str:
        stamps = [files.stamp(self._file(place), plain) for place in self._places(start, stop)]
        return str([self.array.metadata.to_dict(), *stamps])

    def _require_empty(self, place: absence.Place) -> None:
        if any(place in gap for gap in self._accepted):
            return
        if self.absent == "plausible" and (gap := self.grid.plausible_gap(place)):
            self._accepted.add(gap)
            return
        rows, fill = self.grid.region(place)[0], np.asarray(self.grid.fill).item()
        advice = "" if self.absent == "never" else _ADVICE.format(fill=fill)
        raise missing_chunk(self._file(place), rows.start, rows.stop - 1, advice)

    def _values(self, region: tuple[slice, ...]) -> NDArray[Any]:
        rows = region[0]
        try:
            if self._plain and rows.stop > rows.start:
                return self._decoded(self._plain, rows.start, rows.stop)
            return np.asarray(self.array[region])
        except (InputError, OSError):
            raise
        except Exception as error:  # each codec has its own kind
            raise corrupt_chunk(self.location, rows.start, rows.stop - 1, error) from None

    @cached_property
    def _plain(self) -> PlainChunks | None:
        on_disk = self.opened is None and files.is_local(self.location)
        return PlainChunks.of(self.array) if on_disk else None

    def _decoded(self, plain: PlainChunks, start: int, stop: int) -> NDArray[Any]:
        places, chunk = self._places(start, stop), self.array.chunks
        values = np.empty((len(places), *chunk), self.array.dtype)
        for rows, place in zip(values, places, strict=True):
            try:
                plain.decode(np.memmap(self._file(place), np.uint8, "r"), rows)
            except FileNotFoundError:
                rows[:] = self.grid.fill
        return values.reshape(-1, *chunk[1:])[start % chunk[0] :][: stop - start]

    def _places(self, start: int, stop: int) -> list[absence.Place]:
        """The grid positions of the files that hold a row range."""
        height = self.grid.tile[0]
        down = range(start // height, math.ceil(stop / height) if stop > start else 0)
        return list(itertools.product(down, *map(range, self.grid.counts[1:])))

    def _file(self, place: absence.Place) -> str:
        return f"{self.location}/{self.array.metadata.encode_chunk_key(place)}"

    def _is_stored(self, place: absence.Place) -> bool:
        fs, path = files.filesystem(self._file(place))
        # Zarr takes an empty shard file for an absent one.
        return files.exists(self._file(place)) and not (self.array.shards and fs.size(path) == 0)
