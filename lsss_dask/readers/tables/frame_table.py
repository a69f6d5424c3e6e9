"""A pandas DataFrame as a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lsss_dask.data.options import ReadOptions
from lsss_dask.readers.tables.table import Table, named_columns, plain_batch


@dataclass(frozen=True, kw_only=True, eq=False)
class FrameTable(Table):
    frame: Any  # of pandas

    def batches(self) -> Iterator[Any]:
        for start in range(0, len(self.frame), self.batch_rows):
            rows = self.frame.iloc[start : start + self.batch_rows]
            yield plain_batch([_from_pandas(column) for _, column in rows.items()], self.names)


def _from_pandas(column: Any) -> Any:
    if hasattr(column, "sparse"):
        column = column.sparse.to_dense()
    if str(getattr(column.dtype, "categories", column).dtype).startswith(("interval", "period")):
        column = column.astype("string")
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of mixed type
        array = pa.array(column.astype("string"), from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def open_frame(frame: Any, name: str, options: ReadOptions) -> Table:
    unnamed = list(frame.columns) == list(range(frame.shape[1]))
    names = named_columns(["" if unnamed else str(column) for column in frame.columns])
    return FrameTable(name=name, names=names, options=options, frame=frame)
