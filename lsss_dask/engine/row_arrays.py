"""A result's per-row arrays, wherever they are: in memory, in its output, or yet to be computed."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from dask.task_spec import TaskRef
from numpy.typing import NDArray

from lsss_dask.engine.graph import Graph, spans
from lsss_dask.errors import InputError
from lsss_dask.store.marker import require_marker
from lsss_dask.store.output import row_folder, stored_rows

#: Gives the array with a name, as NumPy or Dask.
RowArrays: TypeAlias = Callable[[str], Any]

LAZY_FROM_ROWS = 1_000_000


@dataclass(frozen=True)
class MemoryArrays:
    """Blocks in memory, joined on first use."""

    blocks: Sequence[dict[str, NDArray[Any]]]
    joined: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __call__(self, name: str) -> Any:
        if name not in self.joined:
            self.joined[name] = np.concatenate([block.pop(name) for block in self.blocks])
        return self.joined[name]


@dataclass(frozen=True)
class StoredArrays:
    location: str
    folder: str
    job: str  # that wrote them: a later result in the same place is not this one

    def __call__(self, name: str) -> Any:
        stored = stored_rows(self.location, self.folder, name)
        n_rows = stored.shape[0]
        if n_rows < LAZY_FROM_ROWS:
            return self.read(name, 0, n_rows)
        graph = Graph()
        ranges = spans(n_rows, stored.chunk_rows)
        parts = [graph.add(name, self.read, name, *span) for span in ranges]
        return _dask_array(graph, parts, ranges, stored.dtype)

    def read(self, name: str, start: int, stop: int) -> NDArray[Any]:
        if require_marker(self.location).job != self.job:
            raise InputError(f"the result in {self.location} has been replaced; open it again")
        return stored_rows(self.location, self.folder, name).read(start, stop)


@dataclass(frozen=True)
class StoredRange:
    """Rows of a stored array that any task can read. It slices and converts like an array."""

    arrays: StoredArrays
    name: str
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, span: slice) -> "StoredRange":
        return replace(self, rows=self.rows[span])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.arrays.read(self.name, self.rows.start, self.rows.stop)


def unread(arrays: RowArrays, name: str) -> Any:
    """Return `arrays(name)`, but for a stored array a `StoredRange` that tasks read later."""
    if not isinstance(arrays, StoredArrays):
        return arrays(name)
    n_rows = stored_rows(arrays.location, arrays.folder, name).shape[0]
    return StoredRange(arrays, name, range(n_rows))


def stored_arrays(location: str, n_inputs: int) -> list[StoredArrays]:
    """Return a reader of each input's per-row arrays in the output at `location`."""
    job = require_marker(location).job
    return [StoredArrays(location, row_folder(i, n_inputs), job) for i in range(n_inputs)]


@dataclass(frozen=True)
class ComputedArrays:
    """Blocks that a graph computes again on each use. Each is a mapping of names to arrays."""

    graph: Graph
    blocks: Sequence[TaskRef]
    ranges: Sequence[tuple[int, int]]
    dtypes: Mapping[str, str]
    arrays: dict[str, Any] = field(default_factory=dict)

    def __call__(self, name: str) -> Any:
        if name not in self.arrays:
            parts = [self.graph.add(name, operator.getitem, block, name) for block in self.blocks]
            self.arrays[name] = _dask_array(self.graph, parts, self.ranges, self.dtypes[name])
        return self.arrays[name]


def _dask_array(
    graph: Graph, parts: Sequence[Any], ranges: Sequence[tuple[int, int]], dtype: Any
) -> Any:
    import dask.array as da

    chunks = (tuple(stop - start for start, stop in ranges),)
    return da.Array(graph.tasks(), parts[0].key[0], chunks, meta=np.empty(0, dtype))
