"""Export as a job: find the inputs, survey their blocks, and then write each block's kept rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from lsss_dask.engine.graph import Graph
from lsss_dask.errors import InputError
from lsss_dask.export import format_1
from lsss_dask.export.columns import Columns
from lsss_dask.export.finding import found_again, places_of, require_unchanged
from lsss_dask.export.inputs import ExportedInput
from lsss_dask.export.originals import Original, opened, surveyed
from lsss_dask.export.writing.destination import FOLDER, Destination
from lsss_dask.export.writing.encoding import Written
from lsss_dask.store.files import PathLike
from lsss_dask.store.replacing import require_apart


def kept_rows(inputs: Sequence[ExportedInput], out: str | None, with_target: bool) -> Any:
    originals = _originals(inputs, out, with_target, True, None, None)
    columns = Columns.of(originals, for_text=False)
    tasks = _tasks(originals, None)
    batches = (batch for task in tasks for batch in columns.kept(*task))
    return pa.RecordBatchReader.from_batches(columns.schema, batches)


def write_rows(
    inputs: Sequence[ExportedInput],
    out: str | None,
    with_target: bool,
    to: PathLike,
    overwrite: bool,
    client: Any,
    progress: bool | None,
) -> Written:
    destination = Destination.at(to, _untouchable(inputs, out), overwrite)
    as_table = destination.suffix != ".zarr"
    originals = _originals(inputs, out, with_target, as_table, client, progress)
    seen = [place for each in originals for place in each.locations]
    require_apart(destination.location, seen)
    how: Any
    if as_table:
        how = Columns.of(originals, for_text=destination.suffix not in (".parquet", FOLDER))
        encoding = destination.encoding_for(how.schema)
    else:
        from lsss_dask.export.rows_store import RowsStore

        how = encoding = RowsStore.of(originals)
    graph = Graph()
    shared = graph.constant(how)
    blocks = [(shared, *task) for task in _tasks(originals, graph)]
    check = partial(require_unchanged, {each.given.origin for each in originals})
    return destination.write(graph, encoding, type(how).kept, blocks, client, progress, seen, check)


def _tasks(originals: Sequence[Original], graph: Graph | None) -> list[tuple[Any, ...]]:
    return [(i, *task) for i, each in enumerate(originals) for task in each.tasks(graph)]


def _untouchable(inputs: Sequence[ExportedInput], out: str | None) -> list[str]:
    """The result and its inputs, where they were and where they seem to be."""
    places = [out, *(each.data.location for each in inputs if each.data and not each.origin)]
    for origin in {replace(each.origin, group=None) for each in inputs if each.origin}:
        places += [origin.location, next(places_of(origin, out), None)]
    return list(filter(None, places))


def _originals(
    inputs: Sequence[ExportedInput],
    out: str | None,
    with_target: bool,
    tables: bool,
    client: Any,
    progress: bool | None,
) -> list[Original]:
    target = [each for each in inputs if each.mask is None]
    if with_target and not target:
        raise InputError("this result has no target to export")
    wanted = [each for each in inputs if with_target or each.mask is not None]
    if any(each.origin and each.origin.format == 1 for each in inputs):
        originals = format_1.opened(wanted, target, out, tables, client)
    else:
        originals = opened(found_again(wanted, out, client, progress), tables, client)
    return surveyed(originals, client, progress)
