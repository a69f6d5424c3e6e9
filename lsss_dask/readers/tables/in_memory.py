"""Tables in memory: the user's frames, and small files once they have been read."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from lsss_dask.data.options import ReadOptions
from lsss_dask.encoding.arrow import from_pandas, plain
from lsss_dask.encoding.memory import library_of
from lsss_dask.names import frame_names
from lsss_dask.readers.tables.table import Table, categorical_in


@dataclass(frozen=True, kw_only=True, eq=False)
class MemoryTable(Table):
    frame: Any

    def batches(self) -> Iterator[Any]:
        return self.read(self.names)

    def read(self, columns: Sequence[str], coded: Collection[str] = ()) -> Iterator[Any]:
        place = {name: j for j, name in enumerate(self.names)}
        for start in range(0, len(self.frame), self.batch_rows):
            rows = self.rows(slice(start, start + self.batch_rows))
            yield pa.record_batch([rows.column(place[name]) for name in columns], columns)

    @abstractmethod
    def rows(self, index: Any) -> Self:
        """Return the table of the rows in a slice, or in an array of row numbers."""

    @abstractmethod
    def column(self, place: int) -> Any: ...


class ArrowTable(MemoryTable):
    def rows(self, index: Any) -> Self:
        if isinstance(index, slice):
            return replace(self, frame=self.frame[index])
        runs = np.split(index, np.flatnonzero(np.diff(index) != 1) + 1)  # take() fails on views
        return replace(self, frame=pa.concat_tables(self.frame[r[0] : r[-1] + 1] for r in runs))

    def column(self, place: int) -> Any:
        return plain(self.frame.column(place))


class PandasTable(MemoryTable):
    def rows(self, index: Any) -> Self:
        return replace(self, frame=self.frame.iloc[index])

    def column(self, place: int) -> Any:
        return from_pandas(self.frame.iloc[:, place])

    def select(self, columns: Sequence[str]) -> Any:
        """These columns, as the user has them."""
        place = {name: j for j, name in enumerate(self.names)}
        return self.frame.iloc[:, [place[name] for name in columns]]


def open_frame(frame: Any, name: str, options: ReadOptions) -> MemoryTable:
    """Open a pandas, Polars or Arrow frame as a table."""
    kind: type[MemoryTable]
    if library_of(frame) == "pandas":
        kind, names = PandasTable, frame_names(frame.columns.tolist())
        types = zip(names, frame.dtypes, strict=True)
        declared = frozenset(name for name, dtype in types if dtype.name == "category")
    else:
        kind, frame = ArrowTable, pa.table(frame)
        names, declared = frame_names(frame.column_names), categorical_in(frame.schema)
    return kind(name=name, names=names, options=options, categorical=declared, frame=frame)
