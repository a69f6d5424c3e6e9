"""New data of any size and kind, read through a model's frozen encoder."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.data.options import ReadOptions
from lsss_dask.data.rows import Rows
from lsss_dask.encoding.arrow import column_of
from lsss_dask.encoding.encoder import Encoder
from lsss_dask.engine.graph import Graph, block_rows
from lsss_dask.engine.plan import Plan
from lsss_dask.engine.running import run
from lsss_dask.errors import InputError
from lsss_dask.fitting.few_rows import records_in
from lsss_dask.fitting.oddities import Oddities, OddityCounter
from lsss_dask.names import is_numbered
from lsss_dask.readers import formats, inputs
from lsss_dask.store import files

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
    name = inputs.name_of(data, "the new data")
    if records := records_in(encoder, data):
        data = _table_of(records)
    if inputs.is_path(data):
        options = _options_for_file(options, encoder, name, files.locate(data))
    return inputs.open_inputs(
        [(name, data)], options, scratch, like=encoder, every_row=True, **how
    )[0]


def _table_of(records: Sequence[Mapping[Any, Any]]) -> Any:
    labels = dict.fromkeys(label for record in records for label in record)
    return pa.table({str(label): column_of([r.get(label) for r in records]) for label in labels})


def _options_for_file(
    options: ReadOptions, encoder: Encoder, name: str, location: str
) -> ReadOptions:
    """Return the options, given what the model knows and this file has."""
    kind, nameless = formats.format_of(location, name), all(map(is_numbered, encoder.names))
    if options.group and kind in ("zarr", "npz", "svmlight"):  # whose readers insist on it
        try:
            inputs.open_unread([(name, location)], [options])
        except InputError:
            return replace(options, group=None)
    if nameless and encoder.width > 1 and kind == "csv" and options.header_line is None:
        with formats.open_text(location, name, options.for_file(location).encoding) as text:
            cells = re.split(r"[,;|\s]", text.readline(8 * encoder.width + 99).strip())
        if sorted(filter(str.isdecimal, cells)) == sorted(map(str, range(encoder.width))):
            raise InputError(
                f"the first line of {name} could be a row, or a header that numbers the columns; "
                "say which with --header-line 0 or 1 (header_line)"
            )
    return options


def answers_by_block(data: Dataset, answer: Answer, oddity_counter: OddityCounter) -> Answered:
    """Return the answers for all rows, in order, and what is odd in the rows."""
    rows = block_rows(data)
    if data.n_rows <= rows:
        return _of_block(Block(data, 0, data.n_rows), answer, oddity_counter)
    graph = Graph()
    shared, blocks = (
        (graph.constant(answer), graph.constant(oddity_counter)),
        graph.blocks(data, rows),
    )
    tasks = [graph.add("predicting", _of_block, block, *shared) for block in blocks]
    return run(Plan(graph, graph.add("joining", list, tasks), _joined))


def _of_block(block: Block, answer: Answer, oddity_counter: OddityCounter) -> Answered:
    return _joined(
        [(answer(rows), oddity_counter.count(rows, block.data.n_rows)) for rows in block]
    )


def _joined(parts: Sequence[Answered]) -> Answered:
    answers, oddities = zip(*parts, strict=True)
    return np.concatenate(answers), reduce(add, oddities)
