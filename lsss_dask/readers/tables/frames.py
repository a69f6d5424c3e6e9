"""pandas and Dask DataFrames as data sets. No row is left out, so results line up with them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from dask.base import compute, is_dask_collection
from dask.delayed import delayed

from lsss_dask.data.dask_arrays import open_dask
from lsss_dask.data.dataset import Dataset, in_memory
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.roles import with_columns
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.labels import Vocabulary
from lsss_dask.readers.tables.cells import is_number
from lsss_dask.readers.tables.encoder import (
    MOST_CATEGORIES,
    fill_codes,
    schema_of,
    without_free_text,
)
from lsss_dask.readers.tables.frame_table import open_frame
from lsss_dask.readers.tables.roles import ColumnRoles
from lsss_dask.readers.tables.table import Table


def open_any_frame(
    name: str, frame: Any, y: Any, options: ReadOptions, like: Schema | None
) -> Dataset:
    lazy = is_dask_collection(frame)
    parts = frame.to_delayed() if lazy else [frame]
    table = open_frame(_first_with_rows(parts, name), name, _for_frame(options, frame, y))
    columns = _settled(table, like, whole=len(parts) == 1)
    surveys = compute(*((delayed(_survey) if lazy else _survey)(p, columns) for p in parts))
    vocabularies: dict[str, Vocabulary] = {}
    for _, words in surveys:
        for column, found in words.items():
            vocabularies.setdefault(column, Vocabulary()).codes(found)
    columns = without_free_text(columns, vocabularies).with_features()
    label, groups = (
        frame[frame.columns[table.names.index(column)]] if column else None
        for column in (columns.label, columns.group)
    )
    y = label if y is None else y
    if lazy:
        X = _lazy_features(parts, [n_rows for n_rows, _ in surveys], columns, vocabularies)
        data = with_columns(open_dask(name, X, y), group=groups)
    else:
        data = replace(
            in_memory(name, _features(frame, columns, vocabularies), y, groups), frame=table
        )
    schema = schema_of(columns, vocabularies)
    dtypes = dict(zip(table.names, map(str, frame.dtypes), strict=False))
    return replace(data, schema=replace(schema, labelled=y is not None, dtypes=dtypes))


def _for_frame(options: ReadOptions, frame: Any, y: Any) -> ReadOptions:
    """Where labels are given apart, the label column is that of other inputs."""
    if y is None or options.label is None:
        return options
    own = [options.label] if options.label in map(str, frame.columns) else []
    return replace(options, label=None, drop=(*options.drop, *own))


def _first_with_rows(parts: list[Any], name: str) -> Any:
    for part in parts:
        [rows] = compute(part)
        if len(rows):
            return rows
    raise InputError(f"{name} is empty: it has no rows")


def _settled(table: Table, like: Schema | None, whole: bool) -> ColumnRoles:
    """Where a column has no value in `table`, its type says what later partitions will hold."""
    columns = ColumnRoles.of(table, like)
    for cells in table.batches():
        columns = columns.settled(cells)
        if "empty" not in columns.kinds.values():
            return columns
    if whole:
        return columns
    kinds = dict(columns.kinds)
    for name in (name for name, kind in columns.kinds.items() if kind == "empty"):
        held = cells[name].type
        kinds[name] = (
            "dates" if pa.types.is_temporal(held) else "numbers" if is_number(held) else "text"
        )
    return replace(columns, kinds=kinds)


def _survey(frame: Any, columns: ColumnRoles) -> tuple[int, dict[str, list[Any]]]:
    """The number of rows, and the values of each text column."""
    found = {name: Vocabulary() for name, kind in columns.kinds.items() if kind == "text"}
    for cells in open_frame(frame, columns.owner, ReadOptions()).batches() if found else ():
        for name, vocabulary in found.items():
            if len(vocabulary) <= MOST_CATEGORIES:
                vocabulary.codes(columns.cells.words(cells[name], name in columns.literal)[0])
    return len(frame), {name: list(vocabulary) for name, vocabulary in found.items()}


def _features(frame: Any, columns: ColumnRoles, vocabularies: dict[str, Vocabulary]) -> Any:
    X, start = None, 0
    for cells in open_frame(frame, columns.owner, ReadOptions()).batches():
        stop = start + len(cells)
        part = fill_codes(columns.convert(cells, np.arange(start, stop)), columns, vocabularies)
        X = np.empty((len(frame), part.shape[1]), part.dtype) if X is None else X
        X[start:stop], start = part, stop
    return X


def _lazy_features(
    parts: list[Any], sizes: list[int], columns: ColumnRoles, vocabularies: dict[str, Vocabulary]
) -> Any:
    import dask.array as da

    convert = delayed(_partition_features, pure=True)
    plan = delayed((columns, vocabularies), pure=True, traverse=False)
    return da.concatenate(
        [
            da.from_delayed(convert(part, plan), (n_rows, len(columns.features)), np.float64)
            for part, n_rows in zip(parts, sizes, strict=True)
            if n_rows
        ]
    )


def _partition_features(frame: Any, plan: tuple[ColumnRoles, dict[str, Vocabulary]]) -> Any:
    return _features(frame, *plan).astype(np.float64, copy=False)
