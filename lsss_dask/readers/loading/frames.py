"""The user's frames as tables. A Dask frame's partitions take the same path, each on a worker."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.base import compute, is_dask_collection
from dask.delayed import delayed
from dask.tokenize import tokenize

from lsss_dask.data.dask_arrays import DaskDataset, of_known_shape, require_one_order
from lsss_dask.data.dataset import Dataset, check_shapes, one_column, read_step
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.encoding.memory import library_of
from lsss_dask.errors import InputError
from lsss_dask.internals.dask_parts import chunk_like
from lsss_dask.names import Names
from lsss_dask.readers.loading.reader import RowReader
from lsss_dask.readers.loading.survey import Survey, Surveyor
from lsss_dask.readers.loading.table import OpenTable
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables.in_memory import open_frame
from lsss_dask.readers.tables.roles import ColumnRoles

_FEWEST_FIRST_ROWS = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class OpenDaskFrame(OpenTable):
    """An open Dask frame. `table` holds its first partitions, from which any sample comes."""

    partitions: tuple[Any, ...]
    paired: bool  # each partition has `y` as one more column
    first_labels: Any  # of `table`, if it is paired

    def _labels_apart(self, rows: Any) -> Any:
        if self.paired:
            return self.first_labels[rows]
        return one_column(of_known_shape(self.y))[rows].compute()

    def _survey(self, surveyor: Surveyor, how: Reading) -> Survey:
        shared = delayed(surveyor, traverse=False)
        tasks = [delayed(_survey)(part, shared, self.paired) for part in self.partitions]
        return Survey.total(compute(*tasks))

    def _dataset(self, reader: RowReader) -> Dataset:
        counts, width = self.survey.counts, reader.encoder.width
        starts = np.cumsum([0, *counts]).tolist()
        read_as = ascii((reader.stamp, reader.roles, reader.frames.names, reader.identifiers))
        shared = delayed(reader, name=f"reader-{tokenize(read_as)}", traverse=False)
        encoded = {
            start: delayed(_encoded, pure=True)(part, shared, self.paired, start, n_rows)
            for part, start, n_rows in zip(self.partitions, starts, counts, strict=False)
            if n_rows
        }
        y = None if self.y is None or self.paired else one_column(of_known_shape(self.y))
        require_one_order(self.name, self.partitions[0], y, "labels")
        check_shapes(self.name, (starts[-1], width), None if y is None else y.shape)
        return DaskDataset(
            name=self.name,
            n_rows=starts[-1],
            schema=reader.encoder.schema,
            chunk_rows=read_step(starts[-1], 8 * width),
            row_bytes=8 * width,
            arrays={} if y is None else {"y": y},
            partitions=tuple(encoded.values()),
            starts=tuple(encoded),
        )


def open_frame_table(
    name: str, frame: Any, y: Any, options: ReadOptions, every_row: bool
) -> OpenTable:
    options = _for_frame(options, frame, y)
    if not is_dask_collection(frame):
        table = open_frame(_nonempty(frame, name), name, options)
        return OpenTable(table=table, stored=table, roles=ColumnRoles.of(table, every_row), y=y)
    paired = hasattr(y, "to_dask_array") and y.divisions == frame.divisions
    if paired:  # in one collection, so that a shuffle that they share is computed once
        meta = _with_label_column(chunk_like(frame), chunk_like(y), name)
        frame = frame.map_partitions(
            _with_label_column, y, name, meta=meta, align_dataframes=False, enforce_metadata=False
        )
    partitions = tuple(frame.to_delayed())
    head, labels = _split_labels(_nonempty(_head(partitions), name), paired)
    table = open_frame(head, name, options)
    return OpenDaskFrame(
        table=table,
        stored=table,
        roles=ColumnRoles.of(table, every_row),
        y=y,
        partitions=partitions,
        paired=paired,
        first_labels=labels,
    )


def _for_frame(options: ReadOptions, frame: Any, y: Any) -> ReadOptions:
    """The frame's options. If `y` is given apart, any column with the label's name is dropped."""
    if y is None or options.label is None:
        return options
    columns = frame.column_names if library_of(frame) == "pyarrow" else frame.columns
    own = Names(list(map(str, columns)), "X").match(options.label)
    return replace(options, label=None, drop=(*options.drop, *filter(None, [own])))


def _head(partitions: tuple[Any, ...]) -> Any:
    """Compute enough first partitions to judge the columns by, in few computations."""
    import pandas as pd

    frames: list[Any] = []
    while len(frames) < len(partitions) and sum(map(len, frames)) < _FEWEST_FIRST_ROWS:
        frames += compute(*partitions[len(frames) : 4 * len(frames) + 1])
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    declared = {name: "category" for name, kind in frames[0].dtypes.items() if kind == "category"}
    return frames[0] if len(frames) == 1 else pd.concat(frames).astype(declared)


def _nonempty(frame: Any, name: str) -> Any:
    if not len(frame):
        raise InputError(f"{name} is empty: it has no rows")
    return frame


def _with_label_column(frame: Any, y: Any, name: str) -> Any:
    if len(frame) != len(y) or y.shape[1:] not in ((), (1,)):
        raise InputError(
            f"the labels of {name} are not one column partitioned like its rows; "
            "make them a column of the frame, and name it with label="
        )
    labels = y if y.ndim == 1 else y.iloc[:, 0]
    return frame.assign(**{"(label given apart)": labels.array})


def _split_labels(frame: Any, paired: bool) -> tuple[Any, Any]:
    return (frame.iloc[:, :-1], np.asarray(frame.iloc[:, -1])) if paired else (frame, None)


def _survey(frame: Any, surveyor: Surveyor, paired: bool) -> Survey:
    return surveyor(
        open_frame(_split_labels(frame, paired)[0], surveyor.roles.owner, ReadOptions())
    )


def _encoded(frame: Any, reader: RowReader, paired: bool, start: int, n_rows: int) -> Rows:
    if len(frame) != n_rows:
        raise InputError(
            f"a partition of {reader.roles.owner} had {n_rows:,} rows and now has "
            f"{len(frame):,}; persist the frame or store it, so that it stays the same"
        )
    frame, y = _split_labels(frame, paired)
    rows = reader.all_rows(open_frame(frame, reader.roles.owner, ReadOptions()), start)
    return replace(rows, y=y) if paired else rows
