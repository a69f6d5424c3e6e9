"""What `row_writer` still calls. `arrays.own` replaces it."""

from typing import Any

import zarr

from lsss_dask.store.arrays.opening import read_only_store
from lsss_dask.store.arrays.own import OwnArray, create_array

__all__ = ["StoredArray", "create_array", "resize", "write_rows"]


class StoredArray:
    def __init__(self, location: str) -> None:
        own = OwnArray.at(location)
        self.location, self.file_rows, self.read = location, own.chunk_rows, own.read


def write_rows(location: str, start: int, values: Any) -> None:
    OwnArray.at(location).write(start, values)


def resize(location: str, shape: tuple[int, ...]) -> None:
    own, metadata = (
        OwnArray.at(location),
        zarr.open_array(read_only_store(location), mode="r").metadata,
    )
    create_array(location, shape, own.dtype, own.chunk_rows, metadata.dimension_names)  # type: ignore[union-attr,arg-type]
