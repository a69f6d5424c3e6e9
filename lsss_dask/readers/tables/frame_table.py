"""A pandas DataFrame as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lsss_dask.data.options import ReadOptions
from lsss_dask.names import numbered
from lsss_dask.readers.tables.table import Table, plain_batch


@dataclass(frozen=True, kw_only=True, eq=False)
class FrameTable(Table):
    frame: Any  # of pandas

    def batches(self) -> Iterator[Any]:
        return self.read(self.names)

    def read(self, columns: Sequence[str]) -> Iterator[Any]:
        frame = self.select(columns)
        for start in range(0, len(frame), self.batch_rows):
            rows = frame.iloc[start : start + self.batch_rows]
            yield plain_batch([_from_pandas(column) for _, column in rows.items()], columns)

    def select(self, columns: Sequence[str]) -> Any:
        position = {name: j for j, name in enumerate(self.names)}
        return self.frame.iloc[:, [position[name] for name in columns]]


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


def open_frame(frame: Any, name: str, options: ReadOptions) -> FrameTable:
    names = numbered(frame.shape[1])
    if list(frame.columns) != list(range(len(names))):
        own = zip(map(str, frame.columns), names, strict=True)
        names = tuple(column if column.strip() else number for column, number in own)
    declared = (n for n, kind in zip(names, frame.dtypes, strict=True) if kind.name == "category")
    return FrameTable(
        name=name, names=names, options=options, categorical=frozenset(declared), frame=frame
    )
