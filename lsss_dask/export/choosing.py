"""Walks through a job's per-row arrays beside an input's rows, and says which to keep."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from dask.base import compute, is_dask_collection
from dask.task_spec import List, Task
from numpy.typing import NDArray

from lsss_dask.arrays import Floats, Ints, Label
from lsss_dask.data.spelling import folded
from lsss_dask.engine.graph import Graph
from lsss_dask.export.finding import changed
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.labels import Coded

#: For each of an input's owners, a block's share of its arrays by name.
Marks: TypeAlias = Sequence[Mapping[str, Any]]

_ARRAYS = ("mask", "scores", "weights", "sources")
_ROWS_AT_ONCE = 1 << 20


class Chosen(NamedTuple):
    rows: Ints  # in the batch
    score: Floats
    weight: Floats
    source: Coded


@dataclass(frozen=True)
class Chooser:
    """For one input. Its arrays have one owner, except that format 1 kept each group's apart."""

    names: tuple[str, ...]  # of the sources
    only: int | None
    owners: Mapping[str, int]  # by the spellings of their groups, if there are several

    @classmethod
    def of(cls, owners: Sequence[ExportedInput]) -> "Chooser":
        first = owners[0]
        names = tuple("target" if each.mask is None else each.name for each in owners)
        groups = [each.own_group for each in owners if each.own_group is not None]
        places = {spell(g): i for spell in (folded, str) for i, g in enumerate(groups)}
        return cls(first.names if first.grouped else names, first.only, places)

    def owners_of(self, n_rows: int, groups: Coded | None) -> Ints:
        """-1 for the rows of a group that is not being exported."""
        if not self.owners or groups is None:
            return np.zeros(n_rows, np.intp)
        return np.array(list(map(self._owner, groups.values)))[groups.places]

    def count(self, n_rows: int, groups: Coded | None) -> Counter[int]:
        counts = np.bincount(self.owners_of(n_rows, groups) + 1).tolist()
        return Counter(dict(enumerate(counts[1:])))

    def choose(
        self, cursors: Sequence["Cursor"], n_rows: int, groups: Coded | None, weights: Any
    ) -> Chosen:
        """`weights` are the user's own, which are the target's weights if there are any."""
        sources = self.owners_of(n_rows, groups)
        marks = {
            "mask": sources >= 0,
            "scores": np.full(n_rows, np.nan),
            "weights": np.ones(n_rows) if weights is None else np.array(weights, np.float64),
            "sources": sources.copy(),
        }
        for owner in np.unique(sources[sources >= 0]) if self.owners else (0,):
            rows = np.flatnonzero(sources == owner) if self.owners else np.s_[:]
            for name, values in cursors[owner].take(len(sources[rows])).items():
                marks[name][rows] = values
        wanted = marks["sources"] >= 0 if self.only is None else marks["sources"] == self.only
        kept = np.flatnonzero(marks["mask"] & wanted)
        source = Coded(self.names, marks["sources"][kept].clip(0))
        source = groups[kept] if groups and not self.names else source
        return Chosen(kept, marks["scores"][kept], marks["weights"][kept], source)

    def _owner(self, group: Label | None) -> int:
        return self.owners.get(str(group), self.owners.get(folded(group), -1))


class Cursor:
    """Gives arrays in order, holding a bounded number of their rows at a time."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.unread = arrays
        self.held: dict[str, NDArray[Any]] = {}

    def take(self, n_rows: int) -> dict[str, NDArray[Any]]:
        short = n_rows - min(map(len, self.held.values()), default=0)
        if short > 0:
            self._fetch(max(short, _ROWS_AT_ONCE))
        taken = {name: values[:n_rows] for name, values in self.held.items()}
        self.held = {name: values[n_rows:] for name, values in self.held.items()}
        return taken

    def _fetch(self, n_rows: int) -> None:
        [fetched] = compute({name: array[:n_rows] for name, array in self.unread.items()})
        for name, values in fetched.items():
            earlier = [self.held[name]] if name in self.held else []
            self.held[name] = np.concatenate([*earlier, np.asarray(values)])
        self.unread = {name: array[n_rows:] for name, array in self.unread.items()}


def marks_by_block(
    owners: Sequence[ExportedInput], counts: Sequence[Counter[int]], graph: Graph | None
) -> list[Any]:
    """The `Marks` of each block; with a graph, arguments that arrive as those."""
    shares = []
    for number, owner in enumerate(owners):
        sizes = [count[number] for count in counts]
        arrays = {n: array for n in _ARRAYS if (array := getattr(owner, n)) is not None}
        if any(len(array) != sum(sizes) for array in arrays.values()):
            raise changed(owner.origin.location if owner.origin else owner.name)
        cut = {name: _cut(array, sizes, graph) for name, array in arrays.items()}
        shares.append([{name: cut[name][i] for name in cut} for i in range(len(sizes))])
    if graph is None:
        return list(zip(*shares, strict=True))
    return [List(*(Task(None, dict, **s) for s in block)) for block in zip(*shares, strict=True)]


def _cut(array: Any, sizes: Sequence[int], graph: Graph | None) -> list[Any]:
    if graph is None or not is_dask_collection(array):
        return [array[start:stop] for start, stop in pairwise(np.cumsum([0, *sizes]).tolist())]
    chunks = iter(graph.borrow(array.rechunk((tuple(filter(None, sizes)),), method="tasks")))
    return [next(chunks) if size else np.empty(0, array.dtype) for size in sizes]
