"""New data of any size and kind, read through a model's frozen encoder."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.engine.graph import Graph, block_rows
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.fitting.oddities import Lookout, Oddities
from lsss_dask.readers import inputs

Answer: TypeAlias = Callable[[Rows], NDArray[Any]]
Answered: TypeAlias = tuple[NDArray[Any], Oddities]

_OWN_OPTIONS = ("interval", "threshold", "reasons", "metric", "to", "out", "overwrite")


def open_new(
    encoder: Encoder,
    data: Any,
    reading: Mapping[str, Any],
    scratch: Callable[[], str] | None = None,
    **how: Any,
) -> Dataset:
    """Open data with the model's columns. No row is left out, and the group may be absent."""
    options = ReadOptions.of(reading, _OWN_OPTIONS)
    named = [(inputs.name_of(data, "the new data"), data)]
    return inputs.open_inputs(named, options, scratch, like=encoder, every_row=True, **how)[0]


def answers_by_block(data: Dataset, answer: Answer, lookout: Lookout) -> Answered:
    """Return the answers for all rows, in order, and what is odd in the rows."""
    rows = block_rows(data)
    if data.n_rows <= rows:
        return _of_block(Block(data, 0, data.n_rows), answer, lookout)
    graph = Graph()
    shared, blocks = (graph.constant(answer), graph.constant(lookout)), graph.blocks(data, rows)
    tasks = [graph.add("predicting", _of_block, block, *shared) for block in blocks]
    return run(Plan(graph, graph.add("joining", list, tasks), _joined))


def _of_block(block: Block, answer: Answer, lookout: Lookout) -> Answered:
    return _joined([(answer(rows), lookout.count(rows, block.data.n_rows)) for rows in block])


def _joined(parts: Sequence[Answered]) -> Answered:
    answers, oddities = zip(*parts, strict=True)
    return np.concatenate(answers), reduce(add, oddities)
