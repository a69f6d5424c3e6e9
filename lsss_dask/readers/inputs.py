"""Whatever the user passed, as data sets with the same columns."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from dask.base import is_dask_collection

from lsss_dask.data.dask_arrays import open_dask
from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.matching import require_named, restricted
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.origin import Origin
from lsss_dask.data.schema import Schema
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.encoding.memory import library_of
from lsss_dask.errors import InputError
from lsss_dask.readers import formats
from lsss_dask.readers.npz import open_npz
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.scratch import Scratch
from lsss_dask.readers.together import read_together
from lsss_dask.store import files

if TYPE_CHECKING:
    from lsss_dask.readers.loading.svmlight import SvmlightFile
    from lsss_dask.readers.loading.table import OpenTable

    Unread: TypeAlias = Dataset | OpenTable | SvmlightFile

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


def open_inputs(items: Named, options: ReadOptions, *more: Any, **how: Any) -> list[Dataset]:
    """The data sets of `fit_inputs`."""
    return fit_inputs(items, options, *more, **how)[1]


def fit_inputs(
    items: Named,
    options: ReadOptions,
    scratch: Callable[[], str] | None = None,
    *,
    first: ReadOptions | None = None,
    like: Encoder | Schema | None = None,
    labelled: bool = False,
    find_subject: bool = False,
    **wanted: Any,
) -> tuple[Encoder, list[Dataset]]:
    """One encoder, fitted to all items unless it is `like`; and a data set for each (name, item).

    `scratch()` gives a folder that workers can see. The first item may have options of its own,
    and with `find_subject` may name the subject. `wanted` are fields of `Reading`.
    """
    wanted = {"complete": like is not None, "missing": options.missing, **wanted}
    how = Reading(Scratch(scratch), **wanted)
    unread = open_unread(items, [first or options, *[options] * (len(items) - 1)], how.every_row)
    for each in unread:
        if labelled and not each.schema.labelled:
            raise InputError(
                f"{each.name} has no labels: it needs an array y, or a column named with --label"
            )
    opened, notes = [_loaded_if_small(each, how) for each in unread], tuple[str, ...]()
    if find_subject and not isinstance(opened[0], Dataset):
        from lsss_dask.readers.loading.subjects import require_one_case, with_default_subject

        features = like.names if isinstance(like, Encoder) else ()
        opened, notes = with_default_subject(opened, how, features)
        require_one_case(opened, how)
    encoder, (target, *others) = read_together(opened, how, like)
    return encoder, [replace(target, notes=(*notes, *target.notes)), *others]


def open_unread(
    items: Named, options: Sequence[ReadOptions], every_row: bool = False
) -> list["Unread"]:
    """Open every input, reading no more of a table than its layout takes."""
    options[-1].require_files([files.locate(item) for _, item in items if is_path(item)])
    options = [
        how.for_file(files.locate(item) if is_path(item) else "")
        for (_, item), how in zip(items, options, strict=True)
    ]
    pairs = zip(items, options, strict=True)
    unread: list[Any] = [_open(name, item, how, every_row) for (name, item), how in pairs]
    if waiting := [i for i, data in enumerate(unread) if data is None]:
        origins = [(items[i][0], _origin(files.locate(items[i][1]), options[i])) for i in waiting]
        for i, file in zip(waiting, _open_files(origins, every_row), strict=True):
            unread[i] = file
    if not every_row:  # new data need not have the roles that a model remembers
        require_named([each.schema for each in unread], options[-1])
    if stores := sys.modules.get("lsss_dask.readers.zarr.groups"):  # imported if an input is Zarr
        stores.require_label(unread, options[-1])
    return unread


def reopen(origin: Origin) -> "Unread":
    """Open an earlier job's input again, with the options that it had then."""
    from lsss_dask.readers.zarr.groups import has_own_groups

    # In a store of several files, a row's number means little without its group.
    group = origin.options.group or ("groups" if has_own_groups(origin.location) else None)
    data = _open(origin.location, origin.location, replace(origin.options, group=group))
    return data or _open_files([(origin.location, origin)])[0]


def read_opened(
    unread: Sequence["Unread"], how: Reading, like: Encoder | Schema | None = None
) -> list[Dataset]:
    """The inputs as data sets with the same features."""
    return read_together([_loaded_if_small(each, how) for each in unread], how, like)[1]


def _loaded_if_small(unread: "Unread", how: Reading) -> "Dataset | OpenTable":
    return unread if isinstance(unread, Dataset) else unread.loaded_if_small(how)


def _origin(location: str, options: ReadOptions) -> Origin:
    origin = Origin(location, "", options)
    return replace(origin, stamp=formats.stamp(origin))


def _open(name: str, item: Any, options: ReadOptions, every_row: bool = False) -> "Unread | None":
    """Open one input; or return None for a file that is neither Zarr nor .npz."""
    if isinstance(item, Dataset):
        return item
    X, y = _features_and_labels(item)
    X = X.collect() if _is(X, "polars", "LazyFrame") else X
    if library_of(X) or _is(X, "dask.dataframe", "DataFrame"):
        from lsss_dask.readers.loading.frames import open_frame_table

        return open_frame_table(name, X, y, options, every_row)
    data = (
        _open_path(name, files.locate(X), options)
        if is_path(X)
        else _open_arrays(name, X, y, options)
    )
    return data and replace(data, schema=restricted(data.schema, name, options))


def _open_files(named: Sequence[tuple[str, Origin]], every_row: bool = False) -> list["Unread"]:
    """Open table and svmlight files. A table with no header takes that of another as wide."""
    from lsss_dask.readers.loading.svmlight import SvmlightFile
    from lsss_dask.readers.loading.table import OpenTable
    from lsss_dask.readers.tables.any_format import open_table
    from lsss_dask.readers.tables.roles import ColumnRoles

    opened = [open_table(origin, name) for name, origin in named]
    headers = {len(t.names): t.names for t in reversed(opened) if t and t.has_header}
    found: list[Unread] = []
    for (name, origin), table in zip(named, opened, strict=True):
        if table is None:
            found.append(SvmlightFile(name, origin))
            continue
        if not table.has_header and len(table.names) in headers:
            table = replace(table, names=headers[len(table.names)])
            origin = replace(origin, names=table.names)
        roles = ColumnRoles.of(table, every_row)
        found.append(OpenTable(table=table, stored=table, roles=roles, origin=origin))
    return found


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
    """Whether `item` is a `module.kind`, which it cannot be if the module is not yet imported."""
    return isinstance(item, getattr(sys.modules.get(module), kind, ()))


def _is_zarr(item: object) -> bool:
    return _is(item, "zarr", "Array") or _is(item, "zarr", "Group")


def _zarr_location(item: object) -> str | None:
    if not _is_zarr(item):
        return None
    from lsss_dask.readers.zarr.groups import location_of

    return location_of(item)
