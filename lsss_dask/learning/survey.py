"""Counting the sources' labels and groups before a job is planned, without reading features."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from lsss_dask import labels
from lsss_dask.arrays import Ints, Label
from lsss_dask.data import sampling
from lsss_dask.data.dask_arrays import DaskDataset
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.sampling import Sampler
from lsss_dask.data.sources import SourceInput, require_few
from lsss_dask.engine.graph import Graph, block_rows, spans
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.readers.loading.workers import Workers
from lsss_dask.tasks.inference import MOST_CLASSES, LabelCounts
from lsss_dask.tasks.task import Task

_BLOCKS_FOR_LABELS, _LAZY_BLOCKS_FOR_LABELS = 16, 2  # a lazy block brings its features along
_ROWS_FOR_LABELS = 1 << 15  # of a block
_STRIPE_BITS = 32


def label_counts(sources: Sequence[Dataset], client: Any) -> LabelCounts:
    """Count the labels at a few places spread over each source."""
    counts = Counter[Any]()
    for data in sources:
        is_lazy, ranges = isinstance(data, DaskDataset), spans(data.n_rows, block_rows(data))
        most = _LAZY_BLOCKS_FOR_LABELS if is_lazy else _BLOCKS_FOR_LABELS
        chosen = np.unique(np.linspace(0, len(ranges) - 1, most).round().astype(int)).tolist()
        for found in map_blocks(_count_labels, data, chosen, client):
            counts.update(found)
    return counts


@dataclass(frozen=True)
class Survey:
    """One input's row counts. For each of its sources: (all, seen, fullest stripe) x stratum."""

    cells: dict[Label, Ints]

    @classmethod
    def of(
        cls, data: Dataset, source: SourceInput, task: Task, sampler: Sampler, client: Any
    ) -> Self:
        """Count the input's rows. Those in the `sampler`'s stripes count as seen."""
        every_block = range(len(spans(data.n_rows, block_rows(data))))
        count, cells = partial(_count_cells, source, task, sampler), dict[Label, Ints]()
        for found in map_blocks(count, data, every_block, client):
            _add_cells(cells, found)
        return cls(cells)

    @property
    def totals(self) -> dict[Label, Ints]:
        return {source: cells[0] for source, cells in self.cells.items()}

    def stripes_needed(self, floor: int) -> tuple[int, ...]:
        """Return the fullest stripe for each source's stratum with under `floor` rows seen."""
        total, seen, fullest = np.stack(list(self.cells.values()), axis=1)
        needed = (seen < np.minimum(total, floor)) & (fullest >> _STRIPE_BITS > seen)
        return tuple(np.unique(fullest[needed] % (1 << _STRIPE_BITS)).tolist())


def map_blocks(
    function: Callable[[Block], Any], data: Dataset, numbers: Sequence[int], client: Any
) -> Iterator[Any]:
    """Return `function(block)` for the blocks with these numbers, computed on the workers."""
    graph = Graph()
    blocks = graph.blocks(data, block_rows(data))
    chosen = [blocks[number] for number in numbers]
    if isinstance(data, DaskDataset):
        tasks = [graph.add("counting labels", function, block) for block in chosen]
        return run(Plan(graph, graph.add("merging", list, tasks), iter), client, progress=False)
    workers = Workers(client, local=data.location is None)
    return workers.map(function, chosen, *filter(None, [data.location]))


def _count_labels(block: Block) -> Counter[Any]:
    """Count the labels at the block's start, or at its end if it is the input's last."""
    start, counts = block.start, Counter[Any]()
    if block.stop == block.data.n_rows:
        start = max(block.stop - _ROWS_FOR_LABELS, start)
    part = Block(block.data, start, min(start + _ROWS_FOR_LABELS, block.stop))
    for rows in part.labels_and_groups():
        if isinstance(rows.y, np.ndarray) and rows.y.dtype.kind in "iuf":
            values, sizes = np.unique(rows.y[np.isfinite(rows.y)], return_counts=True)
            some = slice(None, None, len(values) // (2 * MOST_CLASSES) or 1)
            found = [int(v) if v % 1 == 0 else v for v in values[some].tolist()], sizes[some]
        else:
            names, places = labels.factorise(rows.y, block.data.name)
            found = names, np.bincount(places)
        for label, size in zip(*found, strict=True):
            counts[label] += int(size)
    return counts


def _count_cells(
    source: SourceInput, task: Task, sampler: Sampler, block: Block
) -> dict[Label, Ints]:
    cells, n_strata, height = dict[Label, Ints](), len(task.strata) + 1, sampling.STRIPE_ROWS
    for piece in block.labels_and_groups():
        for stripe in range(piece.start // height, (piece.stop - 1) // height + 1):
            start = stripe * height - piece.start
            rows = task.encoded(piece[max(start, 0) : start + height], source.name)
            names, places = source.sources_of(rows)
            sizes = np.bincount(
                places * n_strata + rows.extra["stratum"], minlength=len(names) * n_strata
            ).reshape(-1, n_strata)
            seen = sizes * any(sampler.spans(block.data, rows.start, rows.stop))
            found = np.stack([sizes, seen, (sizes << _STRIPE_BITS) + stripe], axis=1)
            _add_cells(cells, dict(zip(names, found, strict=True)))
    return cells


def _add_cells(cells: dict[Label, Ints], more: dict[Label, Ints]) -> None:
    for name, found in more.items():
        if (known := cells.setdefault(name, found)) is not found:
            known[:2] += found[:2]
            known[2] = np.maximum(known[2], found[2])
    require_few(list(cells))
