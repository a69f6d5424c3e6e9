"""Bring sources' rows into memory for training: all that are wanted, or a sample of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from dask.task_spec import TaskRef

from lsss_dask.arrays import Label
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.data.sampling import Sample, Sampler
from lsss_dask.data.sources import SourceInput, places_in
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.engine.sampling import shared_block_rows
from lsss_dask.learning.inputs import TransferInputs
from lsss_dask.readers import inputs
from lsss_dask.tasks.task import Task

MOST_BYTES = 1 << 28  # learners copy their input, some into several times the space
STAGE = "reading training rows"


def sampler_for(
    sources: Sequence[Dataset], n_rows: int, seed: int, most_rows: float = math.inf, floor: int = 0
) -> Sampler:
    """For `n_rows` wanted rows of the sources: all of them, or as many as fit."""
    row_bytes = max(data.row_bytes for data in sources)
    share = min(MOST_BYTES / max(row_bytes, 1), most_rows) / max(n_rows, 1)
    return Sampler(seed=seed, purpose="training", share=min(share, 1.0), floor=floor)


def add_drawing(
    graph: Graph, given: TransferInputs, sampler: Sampler, weights: Sequence[Any] | None = None
) -> TaskRef:
    """The task that gives a `Sample` of the rows that may be trained on, each with a weight.

    `weights` has a NumPy or Dask array for each input, and replaces the user's own.
    """
    parts, heights = [], shared_block_rows(given.sources)
    for data, source, rows in zip(
        given.sources, SourceInput.of_each(given.sources), heights, strict=True
    ):
        blocks = graph.blocks(data, rows)
        columns = [None] * len(blocks)
        if weights is not None:
            named = [("the weights", weights[source.number][:, None])]
            columns = graph.blocks(inputs.open_inputs(named, ReadOptions())[0], rows)
        for pair in zip(blocks, columns, strict=True):
            parts.append(graph.add(STAGE, _draw, sampler, given.task, source, given.skipped, *pair))
    return graph.reduce("merging", sampler.merge, parts)


def draw(given: TransferInputs, sampler: Sampler, weights: Sequence[Any] | None = None) -> Sample:
    graph = Graph()
    last = add_drawing(graph, given, sampler, weights)
    sample: Sample = run(Plan(graph, last, lambda s: s, inputs=locations(given)), None, False)
    return sample


def locations(given: TransferInputs) -> tuple[str, ...]:
    return tuple(data.location for data in given.sources if data.location)


def in_source_order(rows: Rows) -> Rows:
    return rows[np.argsort(rows.extra["row"])]


def pooled(target: Rows, source: Rows) -> Rows:
    """The target's rows and then the source's, each with a weight."""
    return Rows.stack([_weighted(target), _weighted(source)] if len(source) else [target])


def _weighted(rows: Rows) -> Rows:
    return rows.assign(weight=np.ones(len(rows))) if rows.weights is None else rows


def _draw(
    sampler: Sampler,
    task: Task,
    source: SourceInput,
    skipped: tuple[Label, ...],
    block: Block,
    column: Block | None,
) -> Sample:
    weights = column.load().X.ravel().astype(np.float64) if column else None
    parts, unwanted = [], len(task.strata)  # the stratum of the classes that the target lacks
    for read in block:
        rows, strata = task.stratify(read, source.name)
        if weights is not None:
            rows = rows.assign(weight=weights[rows.start - block.start : rows.stop - block.start])
        rows, (sources, places) = _weighted(rows), source.sources_of(rows)
        wanted = (rows.weights > 0) & (places_in(skipped, sources) < 0)[places]
        rows = rows.assign(stratum=np.where(wanted, rows.extra["stratum"], unwanted))
        part = sampler.take(source, rows, strata)
        part.sizes[:, unwanted] = 0
        parts.append(replace(part, rows=part.rows[part.rows.extra["stratum"] != unwanted]))
    return sampler.merge(parts)
