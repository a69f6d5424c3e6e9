"""The arrays of a Zarr data set, read as their writer meant them: ours, xarray's or AnnData's."""

import base64
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import zarr
from numpy.typing import NDArray

from lsss_dask.arrays import Matrix
from lsss_dask.data.dataset import checksum, one_column
from lsss_dask.data.features import require_numbers
from lsss_dask.errors import InputError
from lsss_dask.store.zarr_array import StoredArray


@dataclass(frozen=True)
class Values:
    """An array, with xarray's markers for missing values and its packing undone."""

    stored: StoredArray
    needs: str

    def __post_init__(self) -> None:
        if "_Unsigned" in self.stored.array.attrs:
            raise InputError(f"{self.stored.location} is packed with _Unsigned; store it decoded")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.array.shape

    def read(self, start: int, stop: int) -> NDArray[Any]:
        values = self.stored.read(start, stop, needs=self.needs)
        if values.dtype.kind not in "iuf":
            return values
        attributes: Any = self.stored.array.attrs
        for marker in _missing_markers(self.stored.array):
            if (missing := values == marker).any():
                values = np.where(missing, np.nan, values)
        if "scale_factor" in attributes or "add_offset" in attributes:
            values = values * np.float64(attributes.get("scale_factor", 1))
            values += attributes.get("add_offset", 0)
        return values

    def stamp(self, start: int, stop: int) -> str:
        return self.stored.stamp(start, stop)


def _missing_markers(array: Any) -> list[float]:
    markers = [array.attrs.get("_FillValue"), *np.ravel(array.attrs.get("missing_value")).tolist()]
    if array.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in array.attrs:
        markers.append(array.metadata.fill_value)
    if isinstance(markers[0], str):  # JSON has no NaN, so xarray writes a float's bytes
        markers[0] = np.frombuffer(base64.b64decode(markers[0]), "<f8").item()
    return [marker for marker in markers if marker is not None and marker == marker]


@dataclass(frozen=True)
class CsrFeatures:
    """AnnData's layout: a group of `data`, `indices` and `indptr`."""

    data: StoredArray
    indices: StoredArray
    indptr: StoredArray
    shape: tuple[int, ...]
    needs: str

    def read(self, start: int, stop: int) -> Matrix:
        indptr = self._pointers(start, stop)
        data, indices = (
            array.read(indptr[0], indptr[-1], needs=self.needs)
            for array in (self.data, self.indices)
        )
        return sp.csr_matrix((data, indices, indptr - indptr[0]), (stop - start, self.shape[1]))

    def stamp(self, start: int, stop: int) -> str:
        first, last = self._pointers(start, stop)[[0, -1]]
        stamps = [array.stamp(first, last) for array in (self.data, self.indices)]
        return str([*stamps, self.indptr.stamp(start, stop + 1)])

    def _pointers(self, start: int, stop: int) -> Any:
        indptr = self.indptr.read(start, stop + 1, needs=self.needs).astype(np.int64)
        n_values = min(self.data.array.shape[0], self.indices.array.shape[0])
        if indptr[0] < 0 or indptr[-1] > n_values or (np.diff(indptr) < 0).any():
            raise InputError(f"{self.indptr.location} is not valid in the rows from {start:,}")
        return indptr


def open_features(node: Any, location: str, needs: str) -> Values | CsrFeatures:
    if isinstance(node, zarr.Array):
        require_numbers(node.dtype, location)
        return Values(StoredArray(location), needs)
    if (layout := node.attrs.get("encoding-type")) != "csr_matrix":
        found = f", but a {layout}; store it as CSR" if layout else ""
        raise InputError(
            f"{location} is neither an array nor a CSR matrix in AnnData's layout{found}"
        )
    shape = node.attrs.get("shape")
    if not (isinstance(shape, list) and [type(size) for size in shape] == [int, int]):
        raise InputError(f"the metadata of {location} gives no valid shape")
    data, indices, indptr = (StoredArray(f"{location}/{p}") for p in ("data", "indices", "indptr"))
    require_numbers(data.array.dtype, location)
    if indptr.array.shape != (shape[0] + 1,):
        raise InputError(
            f"{indptr.location} does not have one entry more than the {shape[0]:,} rows"
        )
    return CsrFeatures(data, indices, indptr, tuple(shape), needs)


@dataclass(frozen=True, eq=False)
class StoredColumn:
    """Labels or groups."""

    values: Values
    names: NDArray[Any] | None = None  # if the values are codes; -1 is missing
    mask: Values | None = None  # true where missing

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:1] if self.values.shape[1:] == (1,) else self.values.shape

    def read(self, start: int, stop: int) -> NDArray[Any]:
        values: NDArray[Any] = one_column(self.values.read(start, stop))
        location = self.values.stored.location
        if self.mask and self.mask.read(start, stop).any():
            raise InputError(f"{location} has missing labels; drop those rows or fill them in")
        if self.names is None:
            return values
        if values.min() < 0 or values.max() >= len(self.names):
            raise InputError(f"{location} has missing labels, or codes that have no name")
        return self.names.take(values)

    def stamp(self, start: int, stop: int) -> str:
        return str([self.values.stamp(start, stop), self.names is None or self.names.tolist()])

    def part(self, start: int, stop: int) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class HeldColumn:
    """Labels in memory, beside stored features: all of them, or those from `start`."""

    values: NDArray[Any]
    start: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def read(self, start: int, stop: int) -> NDArray[Any]:
        return self.values[start - self.start : stop - self.start]

    def stamp(self, start: int, stop: int) -> str:
        return str(checksum([self.read(start, stop)]))

    def part(self, start: int, stop: int) -> Self:
        return replace(self, values=self.read(start, stop), start=start)


def open_column(node: Any, location: str, needs: str) -> StoredColumn:
    if isinstance(node, zarr.Array):
        return StoredColumn(Values(StoredArray(location), needs))
    layout = str(node.attrs.get("encoding-type"))
    if layout == "categorical":
        names = open_column(node["categories"], f"{location}/categories", needs)
        codes = Values(StoredArray(f"{location}/codes"), needs)
        return StoredColumn(codes, names.read(0, names.shape[0]).astype(object))
    if layout.startswith("nullable-"):
        values, mask = (Values(StoredArray(f"{location}/{p}"), needs) for p in ("values", "mask"))
        return StoredColumn(values, mask=mask)
    raise InputError(f"{location} is a group, not an array")


def dimensions(array: Any) -> list[str | None]:
    """The names that xarray gave an array's axes, if any."""
    named = getattr(array.metadata, "dimension_names", None)
    return list(named or array.attrs.get("_ARRAY_DIMENSIONS", ()))
