"""Whatever the user passed, as data sets with the same columns."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.base import is_dask_collection

from lsss_dask.data.alignment import align
from lsss_dask.data.dask_arrays import open_dask
from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.matching import match_columns, require_dropped, restricted
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.matrix_files import open_npz
from lsss_dask.readers.scratch import Scratch
from lsss_dask.store import files

if TYPE_CHECKING:
    from lsss_dask.readers.tables.opening import TableFile

Named = Sequence[tuple[str, Any]]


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
    if y is None or is_path(y):
        return y is None
    shape = np.shape(y)
    return len(shape) == 1 or shape[1:] == (1,)


def named_sources(sources: Any) -> list[tuple[str, Any]]:
    """One source, a list or a mapping of them, each with the name that messages will use."""
    if is_one_dataset(sources):
        return [(name_of(sources, "the source"), sources)]
    if isinstance(sources, Mapping):
        return [(str(name), item) for name, item in sources.items()]
    return [(name_of(item, f"source {i}"), item) for i, item in enumerate(sources)]


def name_of(item: Any, otherwise: str) -> str:
    return os.fspath(item) if is_path(item) else otherwise


def locations(items: Named) -> list[str]:
    """Where the stored ones among `items` are; an output must stay clear of these."""
    parts = [part for _, item in items for part in _features_and_labels(item)]
    found = (files.locate(part) if is_path(part) else _zarr_location(part) for part in parts)
    return [location for location in found if location]


def open_inputs(
    items: Named,
    options: ReadOptions,
    scratch: Callable[[], str] | None = None,
    *,
    first: ReadOptions | None = None,
    like: Schema | None = None,
    labelled: bool = False,
) -> list[Dataset]:
    """A data set for each (name, item), with the columns of the first, or else those of `like`.

    `scratch()` gives a folder that workers can see. The first item may have options of its own.
    """
    begun = begin(items, [first or options, *[options] * (len(items) - 1)], like)
    for each in begun:
        if labelled and not each.schema.labelled:
            raise InputError(
                f"{each.name} has no labels: it needs an array y, or a column named with --label"
            )
    return finish(begun, scratch, like)


def begin(
    items: Named, options: Sequence[ReadOptions], like: Schema | None = None
) -> list["Dataset | TableFile"]:
    """Open every input, reading no more than the first rows of a table file."""
    begun: list[Any] = [_open(*item, how, like) for item, how in zip(items, options, strict=True)]
    if waiting := [i for i, data in enumerate(begun) if data is None]:
        from lsss_dask.readers.tables.opening import open_files

        origins = [(items[i][0], _origin(files.locate(items[i][1]), options[i])) for i in waiting]
        for i, file in zip(waiting, open_files(origins, like), strict=True):
            begun[i] = file
    require_dropped([each.schema for each in begun], options[-1])
    return begun


def begin_again(origin: Origin) -> "Dataset | TableFile":
    from lsss_dask.readers.tables.opening import open_files
    from lsss_dask.readers.zarr.groups import has_own_groups

    # In a store of several files, a row's number means little without its group.
    group = origin.options.group or ("groups" if has_own_groups(origin.location) else None)
    data = _open(origin.location, origin.location, replace(origin.options, group=group))
    return data or open_files([(origin.location, origin)])[0]


def finish(
    begun: Sequence["Dataset | TableFile"],
    scratch: Callable[[], str] | None,
    like: Schema | None = None,
) -> list[Dataset]:
    """Read the files and align everything. Columns that do not match are found before reading."""
    if like is None:
        match_columns([(each.name, each.schema) for each in begun])
    return align([_read(each, Scratch(scratch)) for each in begun], like)


def _origin(location: str, options: ReadOptions) -> Origin:
    return Origin(location, formats.stamp(location), options)


def _read(begun: "Dataset | TableFile", scratch: Scratch) -> Dataset:
    if isinstance(begun, Dataset):
        return begun
    buffer = scratch.buffer(begun.key)
    earlier = scratch.folder and begun.is_large and begun.ingested_earlier(buffer.location())
    return earlier or begun.ingested(buffer)


def _open(name: str, item: Any, options: ReadOptions, like: Schema | None = None) -> Dataset | None:
    """None for a file that is still to be read as a stream."""
    if isinstance(item, Dataset):
        return item
    X, y = _features_and_labels(item)
    if _is(X, "pyarrow", "Table") or _is(X, "polars", "DataFrame"):
        X = X.to_pandas()
    if _is(X, "pandas", "DataFrame") or _is(X, "dask.dataframe", "DataFrame"):
        from lsss_dask.readers.tables.frames import open_any_frame

        return open_any_frame(name, X, y, options, like)
    data = (
        _open_path(name, files.locate(X), options)
        if is_path(X)
        else _open_arrays(name, X, y, options)
    )
    return data and replace(data, schema=restricted(data.schema, name, options))


def _open_arrays(name: str, X: Any, y: Any, options: ReadOptions) -> Dataset:
    if location := _zarr_location(X):
        from lsss_dask.readers.zarr.groups import open_arrays, open_zarr

        is_group = _is(X, "zarr", "Group")
        return open_zarr(location, name, options) if is_group else open_arrays(name, X, y, options)
    if _is(X, "zarr", "Group"):
        X, y = X.get("X"), X.get(options.label or "y")
    return open_dask(name, X, y) if is_dask_collection(X) else in_memory(name, X, y)


def _open_path(name: str, location: str, options: ReadOptions) -> Dataset | None:
    kind = formats.format_of(location, name)
    if kind == "zarr":
        from lsss_dask.readers.zarr.groups import open_zarr

        return open_zarr(location, name, options)
    if kind == "npz":
        return replace(open_npz(location, name, options), origin=_origin(location, options))
    return None


def _features_and_labels(item: Any) -> tuple[Any, Any]:
    pair = isinstance(item, tuple | list) and is_one_dataset(item)
    return (item[0], item[1]) if pair else (item, None)


def _is(item: object, module: str, kind: str) -> bool:
    """Without importing the module: if nobody has, `item` is not one of its."""
    return isinstance(item, getattr(sys.modules.get(module), kind, ()))


def _zarr_location(item: object) -> str | None:
    if not (_is(item, "zarr", "Array") or _is(item, "zarr", "Group")):
        return None
    from lsss_dask.readers.zarr.groups import location_of

    return location_of(item)
