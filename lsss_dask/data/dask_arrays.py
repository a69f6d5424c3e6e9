"""Dask arrays as a data set."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.base import compute, is_dask_collection

from lsss_dask.data.dataset import Dataset, check_shapes, one_column, read_step
from lsss_dask.data.features import require_numbers
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.internals.dask_parts import chunk_like, shuffles_in

_LABELS_A_CHUNK = 1 << 19


@dataclass(frozen=True, kw_only=True, eq=False)
class DaskDataset(Dataset):
    """Dask collections of known shape. `Graph.blocks` makes their graph part of the job's."""

    arrays: Mapping[str, Any]  # "X", "y" and the roles of `Rows.extra`
    #: A frame's partitions as delayed `Rows`. Two computations of a shuffled partition differ in
    #: order, so all that the frame says about a row comes from one.
    partitions: tuple[Any, ...] = ()
    starts: tuple[int, ...] = ()  # the first row of each

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        arrays = {role: array[start:stop] for role, array in self.arrays.items()}
        parts = [self.partitions[number] for number in self.partitions_of(start, stop)]
        yield joined(start, stop, *compute(arrays, parts))

    def partitions_of(self, start: int, stop: int) -> range:
        return range(max(bisect_right(self.starts, start) - 1, 0), bisect_left(self.starts, stop))

    def stamp(self, start: int, stop: int) -> str:
        return str([*(a.name for a in self.arrays.values()), *(p.key for p in self.partitions)])


def joined(start: int, stop: int, arrays: Mapping[str, Any], parts: Sequence[Rows]) -> Rows:
    """A range of rows, from its slices of the arrays and the partitions that it touches."""
    extra = dict(arrays)
    if parts:
        rows = Rows.stack([part[max(start - part.start, 0) : stop - part.start] for part in parts])
    else:
        rows = Rows(extra.pop("X"), start=start)
    return replace(rows, y=extra.pop("y", rows.y)).assign(**extra)


def open_dask(name: str, X: Any, y: Any) -> Dataset:
    """Return a data set of Dask features and their labels, without computing their values."""
    X = of_known_shape(X)
    y = None if y is None else one_column(of_known_shape(y))
    require_one_order(name, X, y, "labels")
    check_shapes(name, X.shape, None if y is None else y.shape)
    require_numbers(X.dtype, name)
    n_rows, n_features = X.shape
    row_bytes = X.dtype.itemsize * n_features
    return DaskDataset(
        name=name,
        n_rows=n_rows,
        schema=Schema(n_features, sp.issparse(chunk_like(X)), y is not None),
        chunk_rows=read_step(n_rows, row_bytes),
        row_bytes=row_bytes,
        arrays={"X": X} if y is None else {"X": X, "y": y},
    )


def require_one_order(name: str, X: Any, column: Any, what: str) -> None:
    """Raise unless both come from the same shuffle, whose row order differs in each run."""
    if column is not None and shuffles_in(X) != shuffles_in(column):
        raise InputError(
            f"the rows of {name} and their {what} come from separate runs of a merge, sort or "
            "shuffle, whose orders may differ; pass the Dask frame itself and name the column, "
            "or persist() the frame before you take them from it"
        )


def of_known_shape(values: Any) -> Any:
    """Return a Dask array of known shape. Chunks of unknown size cost a pass over it."""
    import dask.array as da

    if not is_dask_collection(values):
        return da.from_array(np.asarray(values), chunks=_LABELS_A_CHUNK)
    if hasattr(values, "to_dask_array"):
        plain = values.ndim > 1 or isinstance(values.dtype, np.dtype)
        values = (values if plain else values.astype(object)).to_dask_array()
    values = da.asarray(values)
    return values.copy().compute_chunk_sizes() if np.isnan(values.size) else values
