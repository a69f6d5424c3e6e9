"""The arrays of a Zarr data set, read as their writer meant them: ours, xarray's or AnnData's."""

import base64
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import zarr
from numpy.typing import NDArray

from lsss_dask.arrays import Matrix
from lsss_dask.data.features import require_numbers
from lsss_dask.errors import InputError
from lsss_dask.store.arrays.stored import Absent, StoredArray


@dataclass(frozen=True)
class Node:
    """An open array or group, and how it is to be read."""

    opened: Any
    location: str
    absent: Absent
    process_local: bool = False  # only this process can open it

    def __getitem__(self, path: str) -> Self:
        return replace(self, opened=self.opened[path], location=f"{self.location}/{path}")

    def lenient(self) -> Self:
        """For an array that may well hold nothing but its fill value."""
        return replace(self, absent="always")

    def stored(self) -> StoredArray:
        if self.process_local:
            return StoredArray(self.location, "always", self.opened)
        return StoredArray(self.location, self.absent)


@dataclass(frozen=True)
class Values:
    """An array, with xarray's markers for missing values and its packing undone."""

    stored: StoredArray

    def __post_init__(self) -> None:
        if "_Unsigned" in self.stored.array.attrs:
            raise InputError(f"{self.stored.location} is packed with _Unsigned; store it decoded")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.array.shape

    def read(self, start: int, stop: int) -> NDArray[Any]:
        values = self.stored.read(start, stop)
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

    def stamp(self, start: int, stop: int, plain: bool = False) -> str:
        return self.stored.stamp(start, stop, plain)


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

    def read(self, start: int, stop: int) -> Matrix:
        indptr = self._pointers(start, stop)
        data, indices = (array.read(indptr[0], indptr[-1]) for array in (self.data, self.indices))
        return sp.csr_matrix((data, indices, indptr - indptr[0]), (stop - start, self.shape[1]))

    def stamp(self, start: int, stop: int, plain: bool = False) -> str:
        first, last = self._pointers(start, stop)[[0, -1]]
        stamps = [array.stamp(first, last, plain) for array in (self.data, self.indices)]
        return str([*stamps, self.indptr.stamp(start, stop + 1, plain)])

    def _pointers(self, start: int, stop: int) -> Any:
        indptr = self.indptr.read(start, stop + 1).astype(np.int64)
        n_values = min(self.data.array.shape[0], self.indices.array.shape[0])
        if indptr[0] < 0 or indptr[-1] > n_values or (np.diff(indptr) < 0).any():
            raise InputError(f"{self.indptr.location} is not valid in the rows from {start:,}")
        return indptr


def open_features(features: Node) -> Values | CsrFeatures:
    node, location = features.opened, features.location
    if isinstance(node, zarr.Array):
        require_numbers(node.dtype, location)
        return Values(features.stored())
    if (layout := node.attrs.get("encoding-type")) != "csr_matrix":
        found = f", but a {layout}; store it as CSR" if layout else ""
        raise InputError(
            f"{location} is neither an array nor a CSR matrix in AnnData's layout{found}"
        )
    shape = node.attrs.get("shape")
    if not (isinstance(shape, list) and [type(size) for size in shape] == [int, int]):
        raise InputError(f"the metadata of {location} gives no valid shape")
    data, indices, indptr = (features[part].stored() for part in ("data", "indices", "indptr"))
    require_numbers(data.array.dtype, location)
    if indptr.array.shape != (shape[0] + 1,):
        raise InputError(
            f"{indptr.location} does not have one entry more than the {shape[0]:,} rows"
        )
    return CsrFeatures(data, indices, indptr, tuple(shape))


def dimensions(array: Any) -> list[str | None]:
    """The names that xarray gave an array's axes, if any."""
    named = getattr(array.metadata, "dimension_names", None)
    return list(named or array.attrs.get("_ARRAY_DIMENSIONS", ()))
