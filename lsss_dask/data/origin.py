"""Where an input came from. A result keeps this, so that its rows can be exported later."""

from dataclasses import dataclass

from lsss_dask.arrays import Label
from lsss_dask.data.options import ReadOptions


@dataclass(frozen=True)
class Origin:
    location: str
    stamp: str  # of files, their sizes and times of change; of a Zarr store, its description
    options: ReadOptions
    names: tuple[str, ...] = ()  # for a table with no header, those of another input
    group: Label | None = None  # the input is only the rows of this group
    format: int = 2  # the first stored format whose version read inputs in this way
    #: For a Zarr store, the rows in each piece of its checksum. Files go by their bytes.
    piece_rows: int | None = None
    checksum: int | None = None  # of the contents, once a job has read them
