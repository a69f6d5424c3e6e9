"""Bring a source's rows into memory for training: all of them, or a share of each class."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lsss_dask import labels
from lsss_dask.arrays import Floats, Ints, Label, Matrix, stack_rows
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.engine.graph import Graph, block_rows
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.readers import inputs
from lsss_dask.seeding import row_keys

MOST_BYTES = 1 << 28  # learners copy their input, some into several times the space


class TrainingRows(NamedTuple):
    X: Matrix
    codes: Ints
    weights: Floats


def share_that_fits(sources: Sequence[tuple[Dataset, int]], most_rows: float = np.inf) -> float:
    """The share to draw, where the pairs say how many rows of each source are wanted."""
    size = sum(data.row_bytes * n_rows for data, n_rows in sources)
    return min(1.0, MOST_BYTES / (size or 1), most_rows / (sum(n for _, n in sources) or 1))


def draw(
    data: Dataset,
    classes: Sequence[Label],
    shares: Floats | float,
    seed: int,
    weights: Any = None,
    client: Any = None,
) -> TrainingRows:
    """A random share of the rows of each of `classes`, in row order, leaving out any of weight 0.

    `weights` is a NumPy or Dask array, and 1 for every row by default.
    """
    graph, rows = Graph(), block_rows(data)
    blocks = graph.blocks(data, rows)
    weight_blocks = [None] * len(blocks)
    if weights is not None:
        [column] = inputs.open_inputs([("the weights", weights[:, None])], ReadOptions())
        weight_blocks = graph.blocks(column, rows)
    by_code = np.append(np.broadcast_to(shares, len(classes)), 0)
    parts = [
        graph.add("reading training rows", _draw_block, *pair, tuple(classes), by_code, seed)
        for pair in zip(blocks, weight_blocks, strict=True)
    ]
    stored = (data.location,) if data.location else ()
    last = graph.add("joining", joined, parts)
    drawn: TrainingRows = run(Plan(graph, last, lambda rows: rows, inputs=stored), client, False)
    return drawn


def joined(parts: Sequence[TrainingRows]) -> TrainingRows:
    X, codes, weights = zip(*parts, strict=True)
    return TrainingRows(stack_rows(X), np.concatenate(codes), np.concatenate(weights))


def _draw_block(
    block: Block, weights: Block | None, classes: Sequence[Label], shares: Floats, seed: int
) -> TrainingRows:
    in_block = weights.load().X.ravel() if weights else np.ones(block.stop - block.start)
    parts = []
    for rows in block:
        assert rows.y is not None
        codes = labels.encode(rows.y, classes, block.data.name)[0]
        own = in_block[rows.start - block.start : rows.stop - block.start]
        luck = (row_keys(rows.start, rows.stop, seed, "training") >> np.uint64(11)) / 2**53
        kept = np.flatnonzero((luck < shares[codes]) & (own > 0))
        parts.append(TrainingRows(rows.X[kept], codes[kept], own[kept].astype(np.float64)))
    return joined(parts)
