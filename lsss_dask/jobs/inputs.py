"""Whatever the user passed, as data sets with the same columns."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.base import is_dask_collection

from lsss_dask.errors import InputError
from lsss_dask.storage import files
from lsss_dask.storage.dataset import (
    Dataset,
    MemoryDataset,
    Rows,
    Schema,
    check_shapes,
    read_step,
)
from lsss_dask.storage.options import ReadOptions


@dataclass(frozen=True, kw_only=True, eq=False)
class DaskDataset(Dataset):
    """Dask arrays of known shape. `Graph.blocks` makes their graph part of the job's."""

    X: Any
    y: Any
    groups: Any = None

    def read(self, start: int, stop: int) -> Iterator[Rows]:
        import dask

        arrays = (None if a is None else a[start:stop] for a in (self.X, self.y, self.groups))
        yield Rows(start, *dask.compute(*arrays))

    def stamp(self, start: int, stop: int) -> str:
        return str([a.name for a in (self.X, self.y, self.groups) if a is not None])


def is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def is_one_dataset(item: Any) -> bool:
    """Whether `item` is one data set, as opposed to a list or mapping of them."""
    if not isinstance(item, tuple | list):
        return not isinstance(item, Mapping)
    if len(item) != 2 or is_path(item[0]):
        return False
    y = item[1]
    if isinstance(y, tuple | list):
        return not y or np.ndim(y[0]) == 0
    return y is None or (not is_path(y) and (np.ndim(y) == 1 or np.shape(y)[1:] == (1,)))


def named_sources(sources: Any) -> list[tuple[str, Any]]:
    """One source, a list or a mapping of them, each with the name that messages will use."""
    if is_one_dataset(sources):
        return [(name_of(sources, "the source"), sources)]
    if isinstance(sources, Mapping):
        return [(str(name), item) for name, item in sources.items()]
    return [(name_of(item, f"source {i}"), item) for i, item in enumerate(sources)]


def name_of(item: Any, otherwise: str) -> str:
    return os.fspath(item) if is_path(item) else otherwise


def locations(items: list[tuple[str, Any]]) -> list[str]:
    """Where the stored ones among `items` are; an output must stay clear of these."""
    return [files.locate(item) for _, item in items if is_path(item)]


def open_inputs(
    items: list[tuple[str, Any]], options: ReadOptions, scratch: Callable[[], str] | None = None
) -> list[Dataset]:
    """A data set for each (name, item). `scratch()` gives a folder that workers can see."""
    datasets = [_open(name, item, options) for name, item in items]
    first = datasets[0]
    for data in datasets:
        if data.schema.n_features != first.schema.n_features:
            raise InputError(
                f"the feature counts differ: {first.name} has {first.schema.n_features:,} "
                f"features and {data.name} has {data.schema.n_features:,}"
            )
    return datasets


def _open(name: str, item: Any, options: ReadOptions) -> Dataset:
    if is_path(item):
        from lsss_dask.storage.zarr_input import open_zarr

        return open_zarr(files.locate(item), name, options)
    X, y = item if isinstance(item, tuple | list) and is_one_dataset(item) else (item, None)
    if is_dask_collection(X):
        return _open_dask(name, X, y)
    return _open_memory(name, X, y)


def _open_memory(name: str, X: Any, y: Any) -> Dataset:
    X = X.tocsr() if sp.issparse(X) else np.asarray(X)
    y = None if y is None else np.asarray(y)
    check_shapes(name, X.shape, None if y is None else y.shape)
    if X.dtype.kind not in "biuf":
        raise InputError(f"X of {name} holds {X.dtype}; features must be numbers")
    n_rows, n_features = X.shape
    row_bytes = 8 + 8 * X.nnz // n_rows if sp.issparse(X) else X.itemsize * n_features
    return MemoryDataset(
        name=name,
        n_rows=n_rows,
        schema=Schema(n_features, sp.issparse(X), y is not None),
        chunk_rows=read_step(n_rows, row_bytes),
        row_bytes=row_bytes,
        rows=Rows(0, X, y),
    )


def _open_dask(name: str, X: Any, y: Any) -> Dataset:
    import dask.array as da

    y = None if y is None else da.asarray(y)
    check_shapes(name, X.shape, None if y is None else y.shape)
    n_rows, n_features = X.shape
    row_bytes = X.dtype.itemsize * n_features
    return DaskDataset(
        name=name,
        n_rows=n_rows,
        schema=Schema(n_features, sp.issparse(X._meta), y is not None),
        chunk_rows=read_step(n_rows, row_bytes),
        row_bytes=row_bytes,
        X=X,
        y=y,
    )
