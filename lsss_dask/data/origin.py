"""Where an input came from. A result keeps this, so that its rows can be exported later."""

from dataclasses import dataclass

from lsss_dask.arrays import Label
from lsss_dask.data.options import ReadOptions


@dataclass(frozen=True)
class Origin:
    location: str
    stamp: str  # changes when the contents do
    options: ReadOptions
    names: tuple[str, ...] = ()  # for a table with no header, those of another input
    group: Label | None = None  # the input is only the rows of this group
