"""Walks through a job's per-row arrays beside an input's rows, and says which to keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from dask.base import compute, is_dask_collection
from dask.task_spec import Task
from numpy.typing import NDArray

from lsss_dask.arrays import Floats, Ints
from lsss_dask.engine.graph import Graph
from lsss_dask.export.finding import changed
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.labels import Coded

#: A block's share of an input's arrays, by name.
BlockArrays: TypeAlias = Mapping[str, Any]

_ARRAYS = ("mask", "scores", "weights", "sources")
_ROWS_AT_ONCE = 1 << 20


class Batch(NamedTuple):
    """Some rows of an input. Every field but `cells` covers only the rows that the job counted."""

    cells: Any  # an Arrow batch, or `Rows`
    places: Ints  # in `cells`
    row: Ints  # in the input's file, from 0
    y: Any
    groups: Coded | None
    weights: Any


class Chosen(NamedTuple):
    rows: Ints  # in the batch
    score: Floats
    weight: Floats
    source: Coded


@dataclass(frozen=True)
class Chooser:
    """What picks one input's kept rows."""

    names: tuple[str, ...]  # of the sources
    only: int | None
    unwanted: tuple[int, ...]

    @classmethod
    def of(cls, given: ExportedInput) -> "Chooser":
        name = "target" if given.mask is None else given.name
        return cls(given.names if given.grouped else (name,), given.only, given.unwanted)

    def choose(self, cursor: "Cursor", batch: Batch) -> Chosen:
        """Return the batch's kept rows. A target's have the user's own weights, or else 1."""
        n_rows, groups, weights = len(batch.row), batch.groups, batch.weights
        marks = {
            "mask": np.ones(n_rows, bool),
            "scores": np.full(n_rows, np.nan),
            "weights": np.ones(n_rows) if weights is None else np.array(weights, np.float64),
            "sources": np.zeros(n_rows, np.intp),
        }
        for name, values in cursor.take(n_rows).items():
            marks[name][:] = values
        wanted = marks["sources"] >= 0 if self.only is None else marks["sources"] == self.only
        kept = np.flatnonzero(marks["mask"] & wanted & ~np.isin(batch.row, self.unwanted))
        source = Coded(self.names, marks["sources"][kept].clip(0))
        source = groups[kept] if groups and not self.names else source
        return Chosen(kept, marks["scores"][kept], marks["weights"][kept], source)


class Cursor:
    """A reader of arrays in order, which buffers a bounded number of their rows."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.unread = arrays
        self.buffered: dict[str, NDArray[Any]] = {}

    def take(self, n_rows: int) -> dict[str, NDArray[Any]]:
        short = n_rows - min(map(len, self.buffered.values()), default=0)
        if short > 0:
            self._fetch(max(short, _ROWS_AT_ONCE))
        taken = {name: values[:n_rows] for name, values in self.buffered.items()}
        self.buffered = {name: values[n_rows:] for name, values in self.buffered.items()}
        return taken

    def _fetch(self, n_rows: int) -> None:
        [fetched] = compute({name: array[:n_rows] for name, array in self.unread.items()})
        for name, values in fetched.items():
            earlier = [self.buffered[name]] if name in self.buffered else []
            self.buffered[name] = np.concatenate([*earlier, np.asarray(values)])
        self.unread = {name: array[n_rows:] for name, array in self.unread.items()}


def arrays_by_block(given: ExportedInput, sizes: Sequence[int], graph: Graph | None) -> list[Any]:
    """The `BlockArrays` of each block; with a graph, arguments that arrive as those."""
    arrays = {name: array for name in _ARRAYS if (array := getattr(given, name)) is not None}
    if any(len(array) != sum(sizes) for array in arrays.values()):
        raise changed(given.origin.location if given.origin else given.name)
    cut = {name: _cut(array, sizes, graph) for name, array in arrays.items()}
    shares = [{name: cut[name][i] for name in cut} for i in range(len(sizes))]
    return shares if graph is None else [Task(None, dict, **share) for share in shares]


def _cut(array: Any, sizes: Sequence[int], graph: Graph | None) -> list[Any]:
    if graph is None or not is_dask_collection(array):
        return [array[start:stop] for start, stop in pairwise(np.cumsum([0, *sizes]).tolist())]
    chunks = iter(graph.borrow(array.rechunk((tuple(filter(None, sizes)),), method="tasks")))
    return [next(chunks) if size else np.empty(0, array.dtype) for size in sizes]
