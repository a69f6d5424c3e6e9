"""The graph of `predict`: each block writes a part of the file, and then the parts are joined."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from lsss_dask.data.dataset import Block, Dataset
from lsss_dask.engine.graph import Graph, block_rows
from lsss_dask.engine.plan import Plan
from lsss_dask.errors import InputError
from lsss_dask.export.writing.destination import Destination
from lsss_dask.export.writing.encoding import WrittenPart
from lsss_dask.prediction.blocks import Predicting
from lsss_dask.prediction.result import Predictions
from lsss_dask.store.output import Output


@dataclass(frozen=True)
class _Written:
    part: WrittenPart
    schema: Any  # of Arrow
    counts: Any  # of values outside the model's ranges


def build(
    predicting: Predicting, data: Dataset, destination: Destination, output: Output | None
) -> Plan[Predictions]:
    graph = Graph()
    ready = graph.add("preparing the output", _prepare, predicting, destination)
    blocks = graph.blocks(data, block_rows(data))
    parts = [graph.add("predicting", _write, ready, block, destination, output) for block in blocks]
    last = graph.add("joining", _finish, ready, parts, destination, output)
    stored = tuple(filter(None, [data.location]))
    return Plan(graph, last, lambda result: result, output, stored)


def _prepare(predicting: Predicting, destination: Destination) -> Predicting:
    destination.prepare()
    return predicting


def _write(
    predicting: Predicting, block: Block, destination: Destination, output: Output | None
) -> _Written:
    if output:
        output.journal.require_permission()
    counts = []

    def batches() -> Iterator[Any]:
        for rows in block:
            counts.append(predicting.predictor.look_at(rows, block.data.n_rows))
            yield predicting.batch(block.data, rows)

    first = next(rest := batches())
    part = destination.write_part(destination.encoding_for(first.schema), chain([first], rest))
    return _Written(part, first.schema, sum(counts))


def _finish(
    predicting: Predicting,
    parts: Sequence[_Written],
    destination: Destination,
    output: Output | None,
) -> Predictions:
    schema = parts[0].schema
    for each in parts:
        if not each.schema.equals(schema):
            changed = next(f.name for f, g in zip(schema, each.schema, strict=False) if f != g)
            raise InputError(
                f"column {changed!r} has different types in different parts of the data"
            )
    n_rows = destination.join(destination.encoding_for(schema), [each.part for each in parts])
    notes = predicting.predictor.notes(sum(each.counts for each in parts))
    result = Predictions(destination.location, n_rows, tuple(schema.names), notes)
    if output:
        output.lay_out("predict", ())
        output.finish(result)
        destination.clean_up()
    return result
