"""pandas and Dask DataFrames as data sets. No row is left out, so results line up with them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from dask.base import compute, is_dask_collection
from dask.delayed import delayed
from dask.tokenize import tokenize

from lsss_dask.data.dask_arrays import DaskDataset, of_known_shape, require_one_order
from lsss_dask.data.dataset import Dataset, check_shapes, in_memory, one_column, read_step
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.data.schema import Schema
from lsss_dask.errors import InputError
from lsss_dask.internals.dask_parts import chunk_like
from lsss_dask.names import Names
from lsss_dask.readers.encoding.begun import BegunTable, roles_like, settled_by, surveyed_schema
from lsss_dask.readers.encoding.encoder import Encoder
from lsss_dask.readers.encoding.survey import Survey, Surveyor
from lsss_dask.readers.reading import Reading
from lsss_dask.readers.tables.cells import is_number
from lsss_dask.readers.tables.frame_table import FrameTable, open_frame
from lsss_dask.readers.tables.kinds import Kind
from lsss_dask.readers.tables.roles import ColumnRoles

_FEWEST_FIRST_ROWS = 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class BegunFrame(BegunTable):
    table: FrameTable  # of a Dask frame, its first partitions
    y: Any  # labels that were given apart

    @property
    def schema(self) -> Schema:
        return self._labelled(self.columns.schema({}))

    def read(self, how: Reading) -> Dataset:
        survey = self.surveyor(self.columns, how)(self.table)
        encoder = self.encoder(self.columns, survey, how)
        rows = encoder.frame_rows(self.table)
        data = in_memory(self.name, rows.X, rows.y if self.y is None else self.y)
        schema = self._labelled(surveyed_schema(encoder, survey, rows.frame))
        rows = replace(rows, y=data.rows.y)
        return replace(data, schema=schema, rows=rows, frame=self.table, checked=True)

    def _labelled(self, schema: Schema) -> Schema:
        own = self.table.select(list(schema.frame)).columns
        numbered = bool(schema.frame) and all(
            str(c) == n and not isinstance(c, str) and n.isdecimal()
            for c, n in zip(own, schema.frame, strict=True)
        )
        labelled = schema.labelled or self.y is not None
        return replace(schema, labelled=labelled, numbered_frame=numbered)


@dataclass(frozen=True, kw_only=True, eq=False)
class BegunDaskFrame(BegunFrame):
    partitions: tuple[Any, ...]
    paired: bool  # each partition has `y` as one more column

    def read(self, how: Reading) -> Dataset:
        surveyor = delayed(self.surveyor(self.columns, how), traverse=False)
        tasks = [delayed(_survey)(part, surveyor, self.paired) for part in self.partitions]
        survey = Survey.total(compute(*tasks))
        encoder = self.encoder(self.columns, survey, how)
        schema = surveyed_schema(encoder, survey, self.table.select(encoder.frame))
        starts = np.cumsum([0, *survey.counts]).tolist()
        shared = delayed(encoder, name=f"encoder-{tokenize(ascii(encoder))}", traverse=False)
        encoded = {
            start: delayed(_encoded, pure=True)(part, shared, self.paired, start, n_rows)
            for part, start, n_rows in zip(self.partitions, starts, survey.counts, strict=False)
            if n_rows
        }
        y = None if self.y is None or self.paired else one_column(of_known_shape(self.y))
        require_one_order(self.name, self.partitions[0], y, "labels")
        check_shapes(self.name, (starts[-1], schema.n_features), None if y is None else y.shape)
        return DaskDataset(
            name=self.name,
            n_rows=starts[-1],
            schema=self._labelled(schema),
            chunk_rows=read_step(starts[-1], 8 * schema.n_features),
            row_bytes=8 * schema.n_features,
            checked=True,
            arrays={} if y is None else {"y": y},
            partitions=tuple(encoded.values()),
            starts=tuple(encoded),
        )


def begin_frame(
    name: str, frame: Any, y: Any, options: ReadOptions, like: Schema | None
) -> BegunFrame:
    options = _for_frame(options, frame, y)
    if not is_dask_collection(frame):
        table = open_frame(_with_rows(frame, name), name, options)
        return BegunFrame(table=table, columns=settled_by(table, roles_like(table, like)), y=y)
    paired = hasattr(y, "to_dask_array") and y.divisions == frame.divisions
    if paired:  # in one collection, so that a shuffle that they share is computed once
        meta = _beside(chunk_like(frame), chunk_like(y), name)
        frame = frame.map_partitions(
            _beside, y, name, meta=meta, align_dataframes=False, enforce_metadata=False
        )
    partitions = tuple(frame.to_delayed())
    table = open_frame(_apart(_with_rows(_head(partitions), name), paired)[0], name, options)
    columns = settled_by(table, roles_like(table, like))
    if len(partitions) > 1:
        columns = _by_type(table, columns)
    return BegunDaskFrame(table=table, columns=columns, y=y, partitions=partitions, paired=paired)


def _for_frame(options: ReadOptions, frame: Any, y: Any) -> ReadOptions:
    """Where labels are given apart, the label column is that of other inputs."""
    if y is None or options.label is None:
        return options
    own = Names(list(map(str, frame.columns)), "X").match(options.label)
    return replace(options, label=None, drop=(*options.drop, *filter(None, [own])))


def _head(partitions: tuple[Any, ...]) -> Any:
    """Enough rows to judge the columns by, in few computations."""
    import pandas as pd

    frames: list[Any] = []
    while len(frames) < len(partitions) and sum(map(len, frames)) < _FEWEST_FIRST_ROWS:
        frames += compute(*partitions[len(frames) : 4 * len(frames) + 1])
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    declared = {name: "category" for name, kind in frames[0].dtypes.items() if kind == "category"}
    return frames[0] if len(frames) == 1 else pd.concat(frames).astype(declared)


def _with_rows(frame: Any, name: str) -> Any:
    if not len(frame):
        raise InputError(f"{name} is empty: it has no rows")
    return frame


def _by_type(table: FrameTable, columns: ColumnRoles) -> ColumnRoles:
    """Where a column has no value in `table`, its type says what later partitions will hold."""
    kinds: dict[str, Kind] = {}
    for name in columns.of_kind("empty"):
        held = next(table.read([name]))[name].type
        kinds[name] = (
            "dates" if pa.types.is_temporal(held) else "numbers" if is_number(held) else "text"
        )
    return columns.with_kinds(kinds)


def _beside(frame: Any, y: Any, name: str) -> Any:
    if len(frame) != len(y) or y.shape[1:] not in ((), (1,)):
        raise InputError(
            f"the labels of {name} are not one column partitioned like its rows; "
            "make them a column of the frame, and name it with label="
        )
    labels = y if y.ndim == 1 else y.iloc[:, 0]
    return frame.assign(**{"(label given apart)": labels.array})


def _apart(frame: Any, paired: bool) -> tuple[Any, Any]:
    return (frame.iloc[:, :-1], np.asarray(frame.iloc[:, -1])) if paired else (frame, None)


def _survey(frame: Any, surveyor: Surveyor, paired: bool) -> Survey:
    return surveyor(open_frame(_apart(frame, paired)[0], surveyor.columns.owner, ReadOptions()))


def _encoded(frame: Any, encoder: Encoder, paired: bool, start: int, n_rows: int) -> Rows:
    if len(frame) != n_rows:
        raise InputError(
            f"a partition of {encoder.columns.owner} had {n_rows:,} rows and now has "
            f"{len(frame):,}; persist the frame or store it, so that it stays the same"
        )
    frame, y = _apart(frame, paired)
    rows = encoder.frame_rows(open_frame(frame, encoder.columns.owner, ReadOptions()), start)
    return replace(rows, y=y) if paired else rows
