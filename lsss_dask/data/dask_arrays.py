"""Dask arrays as a data set."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.base import compute, is_dask_collection

from lsss_dask.data.dataset import Dataset, check_shapes, one_column, read_step
from lsss_dask.data.features import require_numbers
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema

_LABELS_A_CHUNK = 1 << 19


@dataclass(frozen=True, kw_only=True, eq=False)
class DaskDataset(Dataset):
    """Dask arrays of known shape. `Graph.blocks` makes their graph part of the job's."""

    X: Any
    y: Any
    groups: Any = None

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        arrays = (None if a is None else a[start:stop] for a in (self.X, self.y, self.groups))
        X, y, groups = compute(*arrays)
        yield Rows(X, y, start=start).assign(group=groups)

    def stamp(self, start: int, stop: int) -> str:
        return str([a.name for a in (self.X, self.y, self.groups) if a is not None])


def open_dask(name: str, X: Any, y: Any, groups: Any = None) -> Dataset:
    X = _of_known_shape(X)
    y, groups = (None if v is None else one_column(_of_known_shape(v)) for v in (y, groups))
    check_shapes(name, X.shape, *(None if v is None else v.shape for v in (y, groups)))
    require_numbers(X.dtype, name)
    n_rows, n_features = X.shape
    row_bytes = X.dtype.itemsize * n_features
    return DaskDataset(
        name=name,
        n_rows=n_rows,
        schema=Schema(n_features, sp.issparse(X._meta), y is not None, groups is not None),
        chunk_rows=read_step(n_rows, row_bytes),
        row_bytes=row_bytes,
        X=X,
        y=y,
        groups=groups,
    )


def _of_known_shape(values: Any) -> Any:
    """A Dask array. Chunks of unknown size cost a pass over it."""
    import dask.array as da

    if not is_dask_collection(values):
        return da.from_array(np.asarray(values), chunks=_LABELS_A_CHUNK)
    if hasattr(values, "to_dask_array"):
        plain = values.ndim > 1 or isinstance(values.dtype, np.dtype)
        values = (values if plain else values.astype(object)).to_dask_array()
    values = da.asarray(values)
    return values.copy().compute_chunk_sizes() if np.isnan(values.size) else values
