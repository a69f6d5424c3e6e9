"""Whatever the user passed, as data sets with the same columns."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.base import is_dask_collection

from lsss_dask.data.alignment import align
from lsss_dask.data.centring import centred, offsets_of
from lsss_dask.data.dask_arrays import open_dask
from lsss_dask.data.dataset import Block, Dataset, in_memory
from lsss_dask.data.matching import require_named, restricted
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.matrix_files import open_npz
from lsss_dask.readers.reading import Begun, Reading
from lsss_dask.readers.scratch import Scratch
from lsss_dask.store import files

Named = Sequence[tuple[str, Any]]

_ROWS_FOR_OFFSETS = 4096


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
    if y is None or is_path(y) or _is(y, "polars", "LazyFrame"):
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
    find_subject: bool = False,
    **wanted: Any,
) -> list[Dataset]:
    """A data set for each (name, item), with the columns of the first, or else those of `like`.

    `scratch()` gives a folder that workers can see. The first item may have options of its own,
    and with `find_subject` may name the subject. `wanted` are fields of `Reading`.
    """
    how = Reading(Scratch(scratch), **{"complete": like is not None, **wanted})
    begun = begin(items, [first or options, *[options] * (len(items) - 1)], like)
    for each in begun:
        if labelled and not each.schema.labelled:
            raise InputError(
                f"{each.name} has no labels: it needs an array y, or a column named with --label"
            )
    notes: tuple[str, ...] = ()
    if find_subject and not isinstance(begun[0], Dataset):
        from lsss_dask.readers.encoding.opening import with_default_subject

        begun, notes = with_default_subject(begun, how)
    target, *others = finish(begun, how, like)
    return [replace(target, notes=(*notes, *target.notes)), *others]


def begin(
    items: Named, options: Sequence[ReadOptions], like: Schema | None = None
) -> list[Dataset | Begun]:
    """Open every input, reading no more than the first rows of a table."""
    options[-1].require_files([files.locate(item) for _, item in items if is_path(item)])
    options = [
        how.for_file(files.locate(item) if is_path(item) else "")
        for (_, item), how in zip(items, options, strict=True)
    ]
    begun: list[Any] = [_open(*item, how, like) for item, how in zip(items, options, strict=True)]
    if waiting := [i for i, data in enumerate(begun) if data is None]:
        from lsss_dask.readers.encoding.opening import open_files

        origins = [(items[i][0], _origin(files.locate(items[i][1]), options[i])) for i in waiting]
        for i, file in zip(waiting, open_files(origins, like), strict=True):
            begun[i] = file
    require_named([each.schema for each in begun], options[-1])
    if stores := sys.modules.get("lsss_dask.readers.zarr.groups"):  # imported if an input is Zarr
        stores.require_label(begun, options[-1])
    return begun


def begin_again(origin: Origin) -> Dataset | Begun:
    from lsss_dask.readers.encoding.opening import open_files
    from lsss_dask.readers.zarr.groups import has_own_groups

    # In a store of several files, a row's number means little without its group.
    group = origin.options.group or ("groups" if has_own_groups(origin.location) else None)
    data = _open(origin.location, origin.location, replace(origin.options, group=group))
    return data or open_files([(origin.location, origin)])[0]


def finish(
    begun: Sequence[Dataset | Begun], how: Reading | None = None, like: Schema | None = None
) -> list[Dataset]:
    """Read the tables and align everything."""
    how, notes = how or Reading(), tuple[str, ...]()
    datasets = [each for each in begun if isinstance(each, Dataset)]
    if len(datasets) < len(begun):
        from lsss_dask.readers.encoding.opening import read_together

        datasets, notes = read_together(begun, how, like)
    first, *others = datasets = align(datasets, like, how.frames, how.complete)
    datasets = [replace(first, notes=tuple(dict.fromkeys((*first.notes, *notes)))), *others]
    if like:
        return centred(datasets, like.offsets)
    return centred(datasets, _offsets(first, how)) if how.centre else datasets


def _offsets(data: Dataset, how: Reading) -> dict[int, float]:
    if data.schema.sparse or (data.row_bytes <= 4 * data.schema.n_features and data.checked):
        return {}
    block = Block(data.part(0, stop := min(data.n_rows, _ROWS_FOR_OFFSETS)), 0, stop)
    if data.location is None or data.n_rows == stop:
        return offsets_of(block)
    from lsss_dask.readers.encoding.workers import Workers

    return next(Workers(how.client).map(offsets_of, [block], data.location))


def _origin(location: str, options: ReadOptions) -> Origin:
    return Origin(location, formats.stamp(location), options)


def _open(
    name: str, item: Any, options: ReadOptions, like: Schema | None = None
) -> Dataset | Begun | None:
    """None for a file that is still to be read as a stream."""
    if isinstance(item, Dataset):
        return item
    X, y = _features_and_labels(item)
    X = X.collect() if _is(X, "polars", "LazyFrame") else X
    if (
        _is(X, "pyarrow", "Table")
        or _is(X, "pyarrow", "RecordBatch")
        or _is(X, "polars", "DataFrame")
    ):
        X = X.to_pandas()
    if _is(X, "pandas", "DataFrame") or _is(X, "dask.dataframe", "DataFrame"):
        from lsss_dask.readers.encoding.frames import begin_frame

        return begin_frame(name, X, y, options, like)
    data = (
        _open_path(name, files.locate(X), options)
        if is_path(X)
        else _open_arrays(name, X, y, options)
    )
    return data and replace(data, schema=restricted(data.schema, name, options))


def _open_arrays(name: str, X: Any, y: Any, options: ReadOptions) -> Dataset:
    if _is_zarr(X) or (_is_zarr(y) and not is_dask_collection(X)):
        from lsss_dask.readers.zarr.groups import open_arrays

        return open_arrays(name, X, y, options)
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


def _is_zarr(item: object) -> bool:
    return _is(item, "zarr", "Array") or _is(item, "zarr", "Group")


def _zarr_location(item: object) -> str | None:
    if not _is_zarr(item):
        return None
    from lsss_dask.readers.zarr.groups import location_of

    return location_of(item)
