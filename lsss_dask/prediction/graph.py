"""The graph of `predict`: each block writes a part of the output, and then the parts are joined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from lsss_dask.arrays import Ints
from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.engine.graph import Graph
from lsss_dask.engine.plan import Plan, after
from lsss_dask.errors import InputError
from lsss_dask.export.writing.destination import Destination
from lsss_dask.export.writing.file_format import WrittenPart
from lsss_dask.fitting.oddities import Oddities
from lsss_dask.prediction.blocks import Predicting
from lsss_dask.prediction.one_pass import add_pass
from lsss_dask.prediction.result import Predictions
from lsss_dask.store import checkpoints, files
from lsss_dask.store.summaries import pack, read_summary


@dataclass(frozen=True)
class _Part:
    written: WrittenPart
    file_stamp: str | None
    schema: Ints  # Arrow's, as bytes
    oddities: Oddities


def build(
    predicting: Predicting, data: Dataset, destination: Destination, keep_state: bool
) -> Plan[Predictions]:
    graph = Graph()
    ready = graph.add("preparing the output", _prepare, predicting, destination)
    stamp = graph.add("preparing the output", _stamp, ready, destination)
    parts, checked = add_pass(graph, "predicting", data, _part, ready, stamp, destination)
    last = graph.add("joining", after, checked, _finish, ready, parts, destination, keep_state)
    stored = tuple(filter(None, [data.location]))
    return Plan(graph, last, lambda result: result, destination.state, stored)


def _prepare(predicting: Predicting, destination: Destination) -> Predicting:
    destination.prepare()
    return predicting


def _stamp(predicting: Predicting, destination: Destination) -> str:
    return f"{pack(predicting).checksum} {destination.suffix}"


def _part(
    block: Block, read: str | None, predicting: Predicting, settings: str, destination: Destination
) -> _Part:
    """Write the block's part, unless an earlier run did so from the same rows and model."""
    receipt, stamp = f"{destination.parts}/{block.start}.receipt", f"{read} {settings}"
    part = checkpoints.load(receipt, stamp, _Part) if read else None
    if part is None or files.stamp(part.written.location) != part.file_stamp:
        part = _write(block, predicting, destination)
        if read:
            checkpoints.save(receipt, stamp, part)
    return part


def _write(block: Block, predicting: Predicting, destination: Destination) -> _Part:
    oddities, oddity_counter = [], predicting.predictor.oddity_counter

    def batches() -> Iterator[Any]:
        for rows in block:
            oddities.append(oddity_counter.count(rows, block.data.n_rows))
            yield predicting.batch(block.data, rows)

    first = next(rest := batches())
    written = destination.write_part(destination.format_for(first.schema), chain([first], rest))
    schema = np.frombuffer(first.schema.serialize(), np.uint8)
    return _Part(written, files.stamp(written.location), schema, reduce(add, oddities))


def _finish(
    predicting: Predicting, parts: Sequence[_Part], destination: Destination, keep_state: bool
) -> Predictions:
    state = destination.state
    if state.journal.status().state == "done":  # this task has run before, and the parts are gone
        return read_summary(state.location, Predictions)
    schema = _common_schema(parts)
    written = destination.join(destination.format_for(schema), [each.written for each in parts])
    oddities = reduce(add, (each.oddities for each in parts))
    notes = (*predicting.predictor.oddity_counter.notes(oddities), *written.notes)
    result = Predictions(destination.location, written.n_rows, tuple(schema.names), notes)
    if keep_state:
        state.lay_out("predict", ())
        state.finish(result)
        destination.clean_up(keep_state=True)
    return result


def _common_schema(parts: Sequence[_Part]) -> Any:
    first, *others = (pa.ipc.read_schema(pa.py_buffer(each.schema)) for each in parts)
    for schema in others:
        if not schema.equals(first):
            changed = next(f.name for f, g in zip(first, schema, strict=False) if f != g)
            raise InputError(
                f"column {changed!r} has different types in different parts of the data"
            )
    return first
