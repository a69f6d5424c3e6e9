"""The pass that collects a sample of a job's sources."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TypeAlias

from dask.task_spec import TaskRef
from dask.tokenize import tokenize

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.data.sources import SourceInput
from lsss_dask.engine.graph import FAN_IN, MOST_TASKS, Graph, block_rows
from lsss_dask.engine.plan import block_stamp, checkpointed
from lsss_dask.store.output import Output

#: (rows, their input's name) -> the rows with an extra column "stratum", and the strata
Stratify: TypeAlias = Callable[[Rows, str], tuple[Rows, Sequence[Label]]]


def shared_block_rows(datasets: Sequence[Dataset], most_tasks: int = MOST_TASKS) -> list[int]:
    """The rows in a block of each input, where they share a limit on a stage's tasks."""
    n_rows = sum(data.n_rows for data in datasets)
    return [block_rows(data, max(most_tasks * data.n_rows // n_rows, 1)) for data in datasets]


def add_sample(
    graph: Graph,
    sampler: Sampler,
    stratify: Stratify,
    datasets: Sequence[Dataset],
    output: Output | None,
    weights: Sequence[Dataset] | None = None,
) -> TaskRef:
    """Add the tasks that give the `Sample`. With an output, each block's share is a checkpoint.

    `weights` has one column for each input, to replace its rows' own. They are never checkpointed.
    """
    add, parts = partial(graph.add, "sampling"), []
    name = f"sample.{tokenize(sampler)[:8]}"  # a job may take several
    heights = shared_block_rows(datasets)
    for data, rows, source in zip(datasets, heights, SourceInput.of_each(datasets), strict=True):
        weight_blocks = graph.blocks(weights[source.number], rows) if weights else None
        for i, block in enumerate(graph.blocks(data, rows)):
            if any(sampler.spans(data, i * rows, min((i + 1) * rows, data.n_rows))):
                given = (sampler, stratify, source, block)
                if weight_blocks:
                    parts.append(add(draw, *given, weight_blocks[i]))
                elif output:
                    parts.append(add(_draw_and_save, *given, output, f"{name}.{source.number}.{i}"))
                else:
                    parts.append(add(draw, *given))
    return graph.reduce("sampling", sampler.merge, parts)


def draw(
    sampler: Sampler,
    stratify: Stratify,
    source: SourceInput,
    block: Block,
    weights: Block | None = None,
) -> Sample:
    """Return one block's share of the sample."""
    parts: list[Sample] = []
    column = weights.load().X.ravel().astype(float) if weights else None
    for rows in _stripes(sampler, block):
        if column is not None:
            rows = rows.assign(weight=column[rows.start - block.start : rows.stop - block.start])
        parts.append(sampler.take(source, *stratify(rows, source.name)))
        if len(parts) > FAN_IN:
            parts = [sampler.merge(parts)]
    return sampler.merge(parts)


def _stripes(sampler: Sampler, block: Block) -> Iterator[Rows]:
    """Yield the rows of the block that the sampler looks at.

    Stripes that start in one chunk are read together, or each would decode all of it.
    """
    data, spans = block.data, sampler.spans(block.data, block.start, block.stop)
    for _, in_chunk in groupby(spans, lambda span: span[0] // data.chunk_rows):
        starts, stops = zip(*in_chunk, strict=True)
        for rows in Block(data, starts[0], stops[-1]):
            yield from sampler.seen_of(data, rows)


def _draw_and_save(
    sampler: Sampler, stratify: Stratify, source: SourceInput, block: Block, to: Output, name: str
) -> Sample:
    stamp = block_stamp(block, sampler, stratify, source)
    return checkpointed(to, name, stamp, Sample, lambda: draw(sampler, stratify, source, block))
