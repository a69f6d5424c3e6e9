"""The labels, groups and other values for each row that lie beside a store's features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import zarr
from numpy.typing import NDArray

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import checksum, one_column
from lsss_dask.errors import InputError
from lsss_dask.labels import Coded
from lsss_dask.readers.zarr.arrays import Node, Values


@dataclass(frozen=True, eq=False)
class StoredColumn:
    values: Values
    categories: NDArray[Any] | None = None  # if the values are another writer's codes
    names: Sequence[Label] = ()  # if they are ours
    mask: Values | None = None  # true where missing

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:1] if self.values.shape[1:] == (1,) else self.values.shape

    def read(self, start: int, stop: int) -> Any:
        values = one_column(self.values.read(start, stop))
        location = self.values.stored.location
        if self.mask and self.mask.read(start, stop).any():
            raise InputError(f"{location} has missing labels; drop those rows or fill them in")
        names = self.names if self.categories is None else self.categories
        if self.categories is None and not self.names:
            return values
        if values.min() < 0 or values.max() >= len(names):
            raise InputError(f"{location} has missing labels, or codes that have no name")
        return Coded(self.names, values) if self.categories is None else self.categories[values]

    def stamp(self, start: int, stop: int, plain: bool = False) -> str:
        names = list(self.names) if self.categories is None else self.categories.tolist()
        return str([self.values.stamp(start, stop, plain), names or True])

    def part(self, start: int, stop: int) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class MemoryColumn:
    """Labels in memory, beside stored features: all of them, or those from `start`."""

    values: Any
    start: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def read(self, start: int, stop: int) -> Any:
        return self.values[start - self.start : stop - self.start]

    def stamp(self, start: int, stop: int, plain: bool = False) -> str:
        return str(checksum([self.read(start, stop)]))

    def part(self, start: int, stop: int) -> Self:
        return replace(self, values=self.read(start, stop), start=start)


Column: TypeAlias = StoredColumn | MemoryColumn


def open_column(node: Node) -> StoredColumn:
    """Open an array, or one of AnnData's groups that stand for one, as a column."""
    if isinstance(node.opened, zarr.Array):
        return StoredColumn(Values(node.stored()))
    layout = str(node.opened.attrs.get("encoding-type"))
    if layout == "categorical":
        names = open_column(node.lenient()["categories"])
        categories = names.read(0, names.shape[0]).astype(object)
        return StoredColumn(Values(node["codes"].stored()), categories)
    if layout.startswith("nullable-"):
        mask = Values(node.lenient()["mask"].stored())
        return StoredColumn(Values(node["values"].stored()), mask=mask)
    raise InputError(f"{node.location} is a group, not an array")


def find_column(group: Node, name: str | None) -> StoredColumn | None:
    """An array of the group, or a column of AnnData's `obs`."""
    paths = (name, f"obs/{name}") if name else ()
    return next((open_column(group[path]) for path in paths if path in group.opened), None)
