"""A static Dask graph, built from named stages so that progress can be told in words."""

import math
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, List, Task, TaskRef

from lsss_dask.data.dask_arrays import DaskDataset, joined
from lsss_dask.data.dataset import Block, Dataset, MemoryDataset

MOST_TASKS = 10_000  # in a stage: a scheduler handles only a few hundred a second
FAN_IN = 8

_BLOCK_ROWS = 1 << 19
_BLOCK_BYTES = 1 << 27


def block_rows(data: Dataset, most_tasks: int = MOST_TASKS) -> int:
    """The rows in one task. Workers play no part in it, so any cluster can resume any job."""
    wanted = min(_BLOCK_ROWS, _BLOCK_BYTES // max(data.row_bytes, 1), data.n_rows // 16)
    needed = math.ceil(data.n_rows / most_tasks / data.chunk_rows)
    return max(wanted // data.chunk_rows, needed) * data.chunk_rows


def spans(n_rows: int, rows: int) -> list[tuple[int, int]]:
    """Split `n_rows` into (start, stop) ranges of at most `rows` rows."""
    return [(start, min(start + rows, n_rows)) for start in range(0, n_rows, rows)]


def batches(items: Sequence[Any]) -> list[list[Any]]:
    return [list(items[first : first + FAN_IN]) for first in range(0, len(items), FAN_IN)]


class Graph:
    def __init__(self) -> None:
        self.token = uuid.uuid4().hex
        self.stages: Counter[str] = Counter()  # tasks in each, in the order that they run
        self.own: dict[Any, Any] = {}
        self.borrowed: dict[Any, Any] = {}  # the graphs of Dask inputs

    def group(self, stage: str) -> str:
        """What Dask calls a stage."""
        return f"{stage.replace(' ', '_')}-{self.token}"

    def add(self, stage: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
        """Add a task. Arguments that are references, or lists of them, arrive as their results."""
        key = (self.group(stage), self.stages[stage])
        self.stages[stage] += 1
        listed = (List(*each) if type(each) is list else each for each in arguments)
        self.own[key] = Task(key, function, *listed)
        return TaskRef(key)

    def constant(self, value: object) -> TaskRef:
        """Add a value that many tasks need, so that it is sent to each worker once."""
        key = (self.group("constant"), len(self.own))
        self.own[key] = DataNode(key, value)
        return TaskRef(key)

    def reduce(
        self, stage: str, merge: Callable[[list[Any]], Any], parts: Sequence[TaskRef]
    ) -> TaskRef:
        """Merge the parts in a tree, in order. `merge` takes a list of them."""
        while len(parts) > 1:
            parts = [self.add(stage, merge, batch) for batch in batches(parts)]
        return parts[0]

    def blocks(self, data: Dataset, rows: int) -> list[Any]:
        """Arguments that arrive as the `Block`s of `data`, each of `rows` rows."""
        ranges = spans(data.n_rows, rows)
        if not isinstance(data, DaskDataset):
            return [Block(data.part(*span), *span) for span in ranges]
        described = DataNode(None, {f.name: getattr(data, f.name) for f in fields(Dataset)})
        columns = {role: self._chunks(array, rows) for role, array in data.arrays.items()}
        parts = self.borrow(*data.partitions)
        return [
            Task(
                None,
                _computed_block,
                described,
                *span,
                DataNode(None, tuple(columns)),
                List(*(chunks[i] for chunks in columns.values())),
                List(*(parts[number] for number in data.partitions_of(*span))),
            )
            for i, span in enumerate(ranges)
        ]

    def _chunks(self, array: Any, rows: int) -> list[TaskRef]:
        return self.borrow(array.rechunk((rows, *[-1] * (array.ndim - 1)), method="tasks"))

    def borrow(self, *collections: Any) -> list[TaskRef]:
        """Merge in the graphs of Dask arrays or delayed values, and return their chunks."""
        keys = list(flatten([each.__dask_keys__() for each in collections]))
        if keys:
            merged = HighLevelGraph.merge(*(each.__dask_graph__() for each in collections))
            self.borrowed.update(merged.cull(set(keys)))
        return [TaskRef(key) for key in keys]

    def tasks(self) -> Any:
        return self.borrowed | self.own


def _computed_block(
    described: dict[str, Any], start: int, stop: int, roles: Any, chunks: Any, parts: Any
) -> Block:
    rows = joined(start, stop, dict(zip(roles, chunks, strict=True)), parts)
    return Block(MemoryDataset(**described, rows=rows), start, stop)
